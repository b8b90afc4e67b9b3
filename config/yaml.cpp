// Builds Values from yaml-cpp's events. Its own node tree accepts repeated keys and cyclic aliases, and hides a
// second document.
#include "sluice/config/yaml.hpp"

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <map>
#include <optional>
#include <sstream>
#include <utility>

#include "sluice/pipeline/text/text_file.hpp"

namespace sluice {
namespace {

constexpr size_t kDeepest = 32;
constexpr size_t kMostValues = 1'000'000;

// Inside brackets, YAML would take the braces of ${rank} for a map's. These stand for them while it parses.
constexpr char kHiddenOpening = '\x01';
constexpr char kHiddenClosing = '\x02';

std::string with_variables_shown(std::string text) {
  const std::string opening{'$', kHiddenOpening};
  for (size_t at = text.find(opening); at != std::string::npos; at = text.find(opening, at + 1)) {
    text[at + 1] = '{';
    if (const size_t end = text.find(kHiddenClosing, at); end != std::string::npos) text[end] = '}';
  }
  return text;
}

Origin origin_at(const Origin& whole, const YAML::Mark& mark) {
  return {whole.name, whole.is_file() ? std::max(mark.line, 0) + 1 : 0};
}

class ValueBuilder final : public YAML::EventHandler {
 public:
  ValueBuilder(const Origin& origin, std::string_view source, Mistakes& mistakes)
      : origin_(origin), source_(source), mistakes_(mistakes), root_{.origin = origin} {}

  Value take() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override { ++documents_; }

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    refuse_tag_at(mark);
    if (documents_ == 0) add({.origin = origin_at(origin_, mark)}, anchor, count_++);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& text) override {
    const Origin here = begin_value(mark);
    refuse_tag_at(mark);
    // yaml-cpp lets an unclosed quote swallow the rest of the file.
    if (quote_is_open_at(mark)) throw InputError(here, "this quote is never closed");
    add(Value::of_text("", with_variables_shown(text), here), anchor, count_++);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const Origin here = begin_value(mark);
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw InputError(here, "this alias refers to something that contains it");
    count_ += found->second.size;
    add(found->second.value, YAML::NullAnchor, 0);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Value::Kind::list, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Value::Kind::map, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Container {
    Value value;
    YAML::anchor_t anchor;
    size_t count_before;
    std::optional<Value> key;  // whose value comes next
    std::map<std::string, int> key_lines;
  };

  struct Anchored {
    Value value;
    size_t size;
  };

  // YAML would drop the word as a tag, which turns `!near_gap` or `! (value > 8)` into its opposite.
  void refuse_tag_at(const YAML::Mark& mark) const {
    const std::string_view rest = source_.substr(std::min(static_cast<size_t>(mark.pos), source_.size()));
    if (rest.starts_with('!') && !rest.starts_with("!!"))
      throw InputError(origin_at(origin_, mark), "YAML takes a leading ! for a tag; write `not`, or quote the value");
  }

  [[nodiscard]] bool quote_is_open_at(const YAML::Mark& mark) const {
    const std::string_view rest = source_.substr(std::min(static_cast<size_t>(mark.pos), source_.size()));
    if (!rest.starts_with('"') && !rest.starts_with('\'')) return false;
    const std::string_view escape = rest[0] == '"' ? "\\" : "''";
    for (size_t at = 1; at < rest.size(); ++at) {
      if (rest.substr(at).starts_with(escape)) {
        ++at;
      } else if (rest[at] == rest[0]) {
        return false;
      }
    }
    return true;
  }

  Origin begin_value(const YAML::Mark& mark) {
    Origin here = origin_at(origin_, mark);
    if (documents_ > 0) throw InputError(here, "more follows the end of the YAML document; a pipeline is one document");
    if (count_ > kMostValues) throw InputError(here, "it holds, or its aliases expand to, more than a million values");
    return here;
  }

  void open(Value::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    const Origin here = begin_value(mark);
    if (open_.size() == kDeepest)
      throw InputError(here, fmt::format("lists and maps are nested more than {} deep", kDeepest));
    open_.push_back({{.kind = kind, .origin = here}, anchor, count_++});
  }

  void close() {
    Container closed = std::move(open_.back());
    open_.pop_back();
    add(std::move(closed.value), closed.anchor, closed.count_before);
  }

  void add(Value value, YAML::anchor_t anchor, size_t count_before) {
    if (anchor != YAML::NullAnchor) {
      anchors_[anchor] = {value, count_ - count_before};
      count_ += count_ - count_before;  // the copy takes memory too
    }
    if (open_.empty()) {
      root_ = std::move(value);
    } else if (Container& parent = open_.back(); parent.value.kind == Value::Kind::list) {
      parent.value.items.push_back(std::move(value));
    } else if (!parent.key) {
      if (value.kind != Value::Kind::text) throw InputError(value.origin, "expected a key, found " + value.describe());
      parent.key = std::move(value);
    } else {
      add_member(parent, *std::exchange(parent.key, std::nullopt), std::move(value));
    }
  }

  void add_member(Container& map, const Value& key, Value value) {
    if (const auto [first, is_new] = map.key_lines.emplace(key.text, key.origin.line); !is_new) {
      const std::string where = origin_.is_file() ? fmt::format("; it was first given on line {}", first->second) : "";
      mistakes_.add(key.origin, fmt::format("duplicate key: '{}' is repeated{}", key.text, where));
      return;
    }
    value.key = key.text;
    value.origin = key.origin;
    map.value.items.push_back(std::move(value));
  }

  const Origin& origin_;
  std::string_view source_;
  Mistakes& mistakes_;
  Value root_;
  std::vector<Container> open_;
  std::map<YAML::anchor_t, Anchored> anchors_;
  size_t count_ = 0;
  int documents_ = 0;
};

void refuse_binary(const std::string& text, const Origin& origin) {
  const size_t nul = text.find('\0');
  if (nul == std::string::npos) return;
  const auto line = static_cast<int>(std::ranges::count(std::string_view(text).substr(0, nul), '\n'));
  throw InputError(
      {origin.name, origin.line + line},
      "it holds a NUL byte: it is not YAML text, or is UTF-16 with no byte-order mark. Data goes after --input");
}

// yaml-cpp does not end a line at a lone CR, so a comment would swallow what follows it.
std::string with_plain_line_ends(std::string text) {
  for (size_t at = text.find('\r'); at != std::string::npos; at = text.find('\r', at + 1)) {
    if (text.compare(at, 2, "\r\n") != 0) text[at] = '\n';
  }
  return text;
}

// yaml-cpp's own words are no help where the cause cannot be seen.
std::string explain(const YAML::Exception& error, const std::string& text) {
  std::istringstream lines(text);
  std::string line;
  for (int at = 0; at <= error.mark.line; ++at) std::getline(lines, line);
  if (line.find('\t') < line.find_first_not_of(" \t")) return "indent with spaces, not tabs";
  if (text.find("\u00a0") != std::string::npos)
    return error.msg + "; the text holds a no-break space (U+00A0), which YAML does not take for a space";
  if (error.msg.find("escape") != std::string::npos || error.msg.find("hex number") != std::string::npos)
    return error.msg + "; a backslash stands for itself only within single quotes, or none";
  return error.msg;
}

}  // namespace

std::string with_variables_hidden(std::string text) {
  for (size_t at = text.find("${"); at != std::string::npos; at = text.find("${", at + 1)) {
    const size_t end = text.find_first_of("{}[],\"' \t\n", at + 2);
    if (end == std::string::npos || text[end] != '}') continue;
    text[at + 1] = kHiddenOpening;
    text[end] = kHiddenClosing;
  }
  return text;
}

Value parse_yaml(const std::string& text, const Origin& origin, Mistakes& mistakes) {
  const std::string plain = with_plain_line_ends(text);
  refuse_binary(plain, origin);
  if (plain.starts_with("```")) throw InputError(origin, "remove the ``` lines, which are Markdown and not YAML");
  std::istringstream stream(with_variables_hidden(plain));
  ValueBuilder builder(origin, plain, mistakes);
  try {
    YAML::Parser parser(stream);
    // A bounded look for more: on some input the parser finds empty documents for ever.
    for (int documents = 0; documents < 4 && parser.HandleNextDocument(builder);) ++documents;
  } catch (const YAML::Exception& error) {
    throw InputError(origin_at(origin, error.mark), "not valid YAML: " + explain(error, plain));
  }
  return builder.take();
}

}  // namespace sluice
