#include "sluice/tools/cli/completion/suggestions.hpp"

#include <utility>

#include "sluice/config/load.hpp"
#include "sluice/config/ready_made.hpp"
#include "sluice/pipeline/text/printable.hpp"
#include "sluice/tools/cli/command.hpp"

namespace sluice::completion {
namespace {

using Option = Command::Option;
using Words = std::vector<std::string>;

// As a shell would part them. The last is empty after a space.
Words split_line(std::string_view line) {
  Words words(1);
  char quote = 0;
  bool escaped = false;
  for (const char letter : line) {
    const bool is_plain = std::exchange(escaped, false);
    if (!is_plain && letter == '\\' && quote != '\'') {
      escaped = true;
    } else if (!is_plain && (quote == 0 ? letter == '\'' || letter == '"' : letter == quote)) {
      quote = quote == 0 ? letter : '\0';
    } else if (is_plain || quote != 0 || std::isspace(static_cast<unsigned char>(letter)) == 0) {
      words.back() += letter;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  return words;
}

Words split_at(char mark, std::string_view text) {
  Words parts(1);
  for (const char letter : text) {
    if (letter == mark) {
      parts.emplace_back();
    } else {
      parts.back() += letter;
    }
  }
  return parts;
}

template <class Declarer>
void add_keys(Suggestions& found, const std::string& prefix, Declarer&& declarer) {
  Parameters parameters;
  std::forward<Declarer>(declarer).declare(parameters);
  for (const Parameter& parameter : parameters.list())
    found.words.push_back({prefix + parameter.name + "=", parameter.help});
}

void add_keys_of_type(Suggestions& found, const std::string& prefix, Role role, std::string_view name) {
  for (const ComponentType& type : component_types()) {
    if (type.role == role && type.name == name) add_keys(found, prefix, *type.create());
  }
}

// No plug-in is loaded, since a key press must not run a stranger's code. Nor is a pipe emptied.
Value read_quietly(const std::string& pipeline) {
  try {
    const std::filesystem::path path = find_pipeline(pipeline);
    Mistakes mistakes;
    if (std::filesystem::is_regular_file(path)) return parse_document(read_pipeline_text(path), path, mistakes);
  } catch (const std::runtime_error&) {
    return {};
  }
  return {};
}

std::string text_under(const Value* map, std::string_view key, const std::string& otherwise = "") {
  return map != nullptr && map->find(key) != nullptr ? map->find(key)->text : otherwise;
}

// Where a command's words have got to.
class CommandWords {
 public:
  explicit CommandWords(const CommandType& type) : command_(type.create()), options_(command_->options()) {}

  void take(const std::string& word) {
    if (std::exchange(awaiting_value_, nullptr) != nullptr) return;
    if (word.size() > 1 && word.starts_with('-')) {
      has_input_ = has_input_ || word.starts_with("--input");
      const Option* option = named(word);
      if (option != nullptr && !std::holds_alternative<bool*>(option->target)) awaiting_value_ = option;
    } else if (const Option* option = next_by_position()) {
      if (option->name == "PIPELINE") pipeline_ = word;
      if (!std::holds_alternative<Words*>(option->target)) ++positions_taken_;
    }
  }

  [[nodiscard]] Suggestions suggest_for(const std::string& word) const {
    if (awaiting_value_ != nullptr) return values_of(*awaiting_value_);
    if (const size_t equals = word.find('='); word.starts_with('-') && equals != std::string::npos) {
      const Option* option = named(word.substr(0, equals));
      Suggestions found = option != nullptr ? values_of(*option) : Suggestions{};
      for (Suggestion& value : found.words) value.word.insert(0, word, 0, equals + 1);
      return found;
    }
    const Option* next = next_by_position();
    return word.starts_with('-') || next == nullptr ? option_names() : values_of(*next);
  }

 private:
  [[nodiscard]] const Option* named(const std::string& name) const {
    const auto found = std::ranges::find_if(
        options_, [&](const Option& option) { return std::ranges::count(split_at(',', option.name), name) != 0; });
    return found == options_.end() ? nullptr : &*found;
  }

  [[nodiscard]] const Option* next_by_position() const {
    size_t position = 0;
    for (const Option& option : options_) {
      if (option.goes_by_position() && position++ == positions_taken_) return &option;
    }
    return nullptr;
  }

  [[nodiscard]] Suggestions option_names() const {
    Suggestions found{{{"--help", "Print this command's help"}}};
    for (const Option& option : options_) {
      if (option.goes_by_position() || option.hidden) continue;
      for (const std::string& name : split_at(',', option.name)) found.words.push_back({name, option.help});
    }
    return found;
  }

  [[nodiscard]] Suggestions values_of(const Option& option) const {
    const Words files{"", "FILE", "PATH", "DIR", "FOLDER"};
    Suggestions found;
    for (const std::string& part : split_at('|', option.type_name)) {
      if (std::ranges::count(files, part) != 0) {
        found.files = true;
      } else if (part.starts_with("NAME.KEY=")) {
        add_pipeline_keys(found);
      } else if (part.starts_with("run.KEY=")) {
        add_keys(found, "run.", RunSettings{});
      } else if (part.starts_with("KEY=")) {
        add_keys_of_type(found, "", Role::source, "file");
      } else if (std::ranges::all_of(part, [](char letter) { return letter >= 'a' && letter <= 'z'; })) {
        found.words.push_back({part});
      }
    }
    for (const std::string& word : option.suggest != nullptr ? option.suggest() : Words{})
      found.words.push_back({word});
    return found;
  }

  void add_pipeline_keys(Suggestions& found) const {
    const Value document = read_quietly(pipeline_);
    add_keys(found, "run.", RunSettings{});
    add_keys(found, "source.", SourceSettings{});
    add_keys_of_type(found, "source.", Role::source, has_input_ ? "file" : text_under(document.find("source"), "type"));
    const Value* stages = document.find("stages");
    if (stages == nullptr) return;
    for (const Value& stage : stages->items) {
      const std::string type = text_under(&stage, "type");
      const std::string prefix = text_under(&stage, "name", type) + ".";
      add_keys(found, prefix, StageSettings{});
      add_keys_of_type(found, prefix, Role::stage, type);
    }
  }

  std::unique_ptr<Command> command_;  // which the options point into
  std::vector<Option> options_;
  const Option* awaiting_value_ = nullptr;
  size_t positions_taken_ = 0;
  std::string pipeline_;
  bool has_input_ = false;
};

Suggestions all_after(const Words& words) {
  Suggestions found;
  if (words.size() == 2 && words[1].starts_with('-'))
    return {{{"--help", "List the commands"}, {"--version", "Print the version"}}};
  for (const CommandType& type : command_types()) {
    if (words.size() == 2) found.words.push_back({type.name, type.help});
    if (words.size() <= 2 || type.name != words[1]) continue;
    CommandWords command(type);
    for (size_t at = 2; at + 1 < words.size(); ++at) command.take(words[at]);
    return command.suggest_for(words.back());
  }
  return found;
}

}  // namespace

Suggestions suggest(std::string_view line) {
  const Words words = split_line(line);
  Suggestions found = all_after(words);
  std::erase_if(found.words, [&](const Suggestion& next) {
    return !next.word.starts_with(words.back()) || printable_line(next.word) != next.word;
  });
  return found;
}

}  // namespace sluice::completion
