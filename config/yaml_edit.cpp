// yaml-cpp drops comments, and says only where a node begins. So edits are made in the text, then checked by parsing.
#include "sluice/config/yaml_edit.hpp"

#include <yaml-cpp/yaml.h>

#include "sluice/config/yaml.hpp"
#include "sluice/pipeline/settings/words.hpp"

namespace sluice {
namespace {

constexpr size_t kNowhere = std::string::npos;

void emit(YAML::Emitter& out, const Value& value) {
  if (value.kind == Value::Kind::nothing) out << YAML::Null;
  if (value.kind == Value::Kind::text) out << value.text;
  if (value.kind == Value::Kind::nothing || value.kind == Value::Kind::text) return;
  const bool is_map = value.kind == Value::Kind::map;
  out << YAML::Flow << (is_map ? YAML::BeginMap : YAML::BeginSeq);
  for (const Value& item : value.items) {
    if (is_map) out << item.key;
    emit(out, item);
  }
  out << (is_map ? YAML::EndMap : YAML::EndSeq);
}

// Quoted as it must be inside brackets, so that it can stand anywhere.
std::string on_one_line(const Value& value) {
  YAML::Emitter out;
  emit(out, {.kind = Value::Kind::list, .items = {value}});
  return std::string(out.c_str()).substr(1, out.size() - 2);
}

// The text may have a key in another letter case than the document that was read from it.
const Value* member_like(const Value& map, std::string_view key) {
  const auto found = find_word(map.items, key, &Value::key);
  return found == map.items.end() ? nullptr : &*found;
}

bool holds_the_same(const Value& a, const Value& b) {
  if (a.kind != b.kind || a.text != b.text || a.items.size() != b.items.size()) return false;
  if (a.kind == Value::Kind::list) return std::ranges::equal(a.items, b.items, holds_the_same);
  return std::ranges::all_of(a.items, [&](const Value& member) {
    return member_like(b, member.key) != nullptr && holds_the_same(member, *member_like(b, member.key));
  });
}

Value parsed_yaml(const std::string& text) {
  Mistakes mistakes;
  Value value = parse_yaml(text, {}, mistakes);
  mistakes.throw_if_any();
  return value;
}

// Makes the first edit that is needed. Places in the text are stale after it.
class Editor {
 public:
  explicit Editor(std::string& text) : text_(text) {}

  bool edit(const YAML::Node& node, const Value& present, const Value& wanted, bool in_flow) {
    if (holds_the_same(present, wanted)) return false;
    const bool is_flow = in_flow || node.Style() == YAML::EmitterStyle::Flow;
    if (present.kind == wanted.kind && present.kind == Value::Kind::map && !present.items.empty())
      return edit_map(node, present, wanted, is_flow);
    if (present.kind == wanted.kind && present.kind == Value::Kind::list &&
        present.items.size() == wanted.items.size()) {
      for (size_t index = 0; index < present.items.size(); ++index) {
        if (edit(node[index], present.items[index], wanted.items[index], is_flow)) return true;
      }
    }
    text_.replace(start_of(node), end_of(node, in_flow) - start_of(node), on_one_line(wanted));
    return true;
  }

 private:
  static size_t start_of(const YAML::Node& node) { return static_cast<size_t>(node.Mark().pos); }

  bool edit_map(const YAML::Node& node, const Value& present, const Value& wanted, bool is_flow) {
    YAML::Node last;
    for (const auto& entry : node) {
      const Value* member = member_like(wanted, entry.first.Scalar());
      if (member == nullptr) return remove(start_of(entry.first), end_of(entry.second, is_flow), is_flow);
      if (edit(entry.second, *member_like(present, member->key), *member, is_flow)) return true;
      last.reset(entry.second);
    }
    const Value& added = *std::ranges::find_if(
        wanted.items, [&](const Value& member) { return member_like(present, member.key) == nullptr; });
    const size_t end = end_of(last, is_flow);
    if (is_flow) {
      text_.insert(end, ", " + write_member(added));
    } else {
      const std::string indent(static_cast<size_t>(node.begin()->first.Mark().column), ' ');
      text_.insert(std::min(text_.find_first_of("\r\n", end), text_.size()),
                   (text_.find("\r\n") != kNowhere ? "\r\n" : "\n") + indent + write_member(added));
    }
    return true;
  }

  bool remove(size_t start, size_t end, bool is_flow) {
    if (const size_t next = text_.find_first_not_of(' ', end); is_flow && next != kNowhere && text_[next] == ',')
      end = text_.find_first_not_of(' ', next + 1);
    text_.erase(start, end - start);
    return true;
  }

  [[nodiscard]] size_t end_of_quoted(size_t start) const {
    const char quote = text_[start];
    for (size_t at = start + 1; at < text_.size(); ++at) {
      if (quote == '"' ? text_[at] == '\\' : text_.compare(at, 2, "''") == 0) {
        ++at;
      } else if (text_[at] == quote) {
        return at + 1;
      }
    }
    return text_.size();
  }

  [[nodiscard]] size_t end_of(const YAML::Node& node, bool in_flow) const {
    const size_t start = start_of(node);
    if (node.IsMap() || node.IsSequence()) {
      const bool is_flow = node.Style() == YAML::EmitterStyle::Flow;
      size_t end = start + 1;
      for (const auto& item : node)
        end = end_of(node.IsMap() ? item.second : static_cast<const YAML::Node&>(item), is_flow || in_flow);
      while (is_flow && (end = text_.find_first_of("]}#", end)) != kNowhere && text_[end] == '#')
        end = text_.find('\n', end);
      return is_flow ? end + 1 : end;
    }
    if (text_.at(start) == '"' || text_[start] == '\'') return end_of_quoted(start);
    const std::string plain = with_variables_hidden(text_);
    const size_t end =
        std::min({plain.find_first_of(in_flow ? "\r\n,]}" : "\r\n", start), text_.find(" #", start), text_.size()});
    return text_.find_last_not_of(" \t", end - 1) + 1;
  }

  std::string& text_;
};

}  // namespace

std::optional<std::string> edit_yaml(const std::string& text, const Value& wanted) {
  constexpr int kMostEdits = 2000;
  std::string edited = text;
  try {
    for (int edits = 0; edits < kMostEdits; ++edits) {
      if (!Editor(edited).edit(YAML::Load(with_variables_hidden(edited)), parsed_yaml(edited), wanted, false))
        return edited;
    }
  } catch (const std::exception&) {  // an edit left it unreadable
    return std::nullopt;
  }
  return std::nullopt;
}

std::string write_member(const Value& member) {
  return on_one_line(Value::of_text("", member.key, {})) + ": " + on_one_line(member);
}

std::string write_yaml(const Value& document) {
  std::string text;
  for (const Value& section : document.items) {
    if (section.kind != Value::Kind::list || section.items.empty()) {
      text += write_member(section) + "\n";
      continue;
    }
    text += section.key + ":\n";
    for (const Value& item : section.items) text += "  - " + on_one_line(item) + "\n";
  }
  return text;
}

}  // namespace sluice
