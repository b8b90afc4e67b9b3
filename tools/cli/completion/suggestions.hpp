// What may come next on a command line, from the declarations of commands and stages.
#pragma once

#include <utility>

#include "sluice/pipeline/text/lists.hpp"
#include "sluice/pipeline/text/printable.hpp"
#include "sluice/tools/cli/command.hpp"

namespace sluice::completion {

using Words = std::vector<std::string>;
using Suggestions = std::vector<std::pair<std::string, std::string>>;  // each a word and its help

// Stands for the names of files, which the shell knows best how to offer.
inline constexpr const char* kFiles = ":files";

// As a shell would part them. The last is empty after a space.
inline Words split_line(std::string_view line) {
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

inline void add_keys(Suggestions& found, const std::string& prefix, const Parameters& keys) {
  for (const Parameter& key : keys.list()) found.emplace_back(prefix + key.name + "=", key.help);
}

inline void add_keys_of_type(Suggestions& found, const std::string& prefix, Role role, std::string_view name) {
  for (const ComponentType& type : component_types()) {
    if (type.role == role && type.name == name) add_keys(found, prefix, declared_by(*type.create()));
  }
}

// No plug-in is loaded, since a key press must not run a stranger's code. Nor is a pipe emptied.
inline Value read_quietly(const std::string& pipeline) {
  try {
    const std::filesystem::path path = find_pipeline(pipeline);
    Mistakes mistakes;
    if (std::filesystem::is_regular_file(path)) return parse_document(read_pipeline_text(path), path, mistakes);
  } catch (const std::runtime_error&) {
    return {};
  }
  return {};
}

// Follows the words of one command, to know which option or value comes next.
class CommandWords {
 public:
  // The command is started, and stopped once it has declared its options.
  CommandWords(const Command& command, Program& program) {
    struct Declared {};
    CommandLine line(program, [&](const std::vector<Option>& options) {
      options_ = options;
      throw Declared();
    });
    try {
      command.run(line);
    } catch (const Declared&) {  // NOLINT(bugprone-empty-catch)
    }
  }

  void take(const std::string& word) {
    if (std::exchange(awaiting_value_, nullptr) != nullptr) return;
    if (word.size() > 1 && word.starts_with('-')) {
      has_input_ = has_input_ || word.starts_with("--input");
      const Option* option = named(word);
      if (option != nullptr && option->takes != Option::Takes::nothing) awaiting_value_ = option;
    } else if (const Option* option = next_by_position()) {
      if (option->name == "PIPELINE") pipeline_ = word;
      if (option->takes == Option::Takes::one) ++positions_taken_;
    }
  }

  [[nodiscard]] Suggestions suggest_for(const std::string& word) const {
    if (awaiting_value_ != nullptr) return values_of(*awaiting_value_);
    if (const size_t equals = word.find('='); word.starts_with('-') && equals != std::string::npos) {
      const Option* option = named(word.substr(0, equals));
      Suggestions found = option != nullptr ? values_of(*option) : Suggestions{};
      for (auto& [value, help] : found) {
        if (value != kFiles) value.insert(0, word, 0, equals + 1);
      }
      return found;
    }
    const Option* next = next_by_position();
    return word.starts_with('-') || next == nullptr ? option_names() : values_of(*next);
  }

 private:
  [[nodiscard]] const Option* named(const std::string& name) const {
    const auto found = std::ranges::find_if(
        options_, [&](const Option& option) { return std::ranges::count(split_text(option.name, ","), name) != 0; });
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
    Suggestions found{{"--help", "Print this command's help"}};
    for (const Option& option : options_) {
      if (option.goes_by_position() || option.help.empty()) continue;
      for (const std::string& name : split_text(option.name, ",")) found.emplace_back(name, option.help);
    }
    return found;
  }

  [[nodiscard]] Suggestions values_of(const Option& option) const {
    const Words files{"", "FILE", "PATH", "DIR", "FOLDER"};
    Suggestions found;
    for (const std::string& part : split_text(option.type_name, "|")) {
      if (std::ranges::count(files, part) != 0) {
        found.emplace_back(kFiles, "");
      } else if (part.starts_with("NAME.KEY=")) {
        add_pipeline_keys(found);
      } else if (part.starts_with("run.KEY=")) {
        add_keys(found, "run.", declared_by(RunSettings{}));
      } else if (part.starts_with("KEY=")) {
        add_keys_of_type(found, "", Role::source, "file");
      } else if (std::ranges::all_of(part, [](char letter) { return letter >= 'a' && letter <= 'z'; })) {
        found.emplace_back(part, "");
      }
    }
    for (const std::string& word : option.suggest != nullptr ? option.suggest() : Words{}) found.emplace_back(word, "");
    return found;
  }

  void add_pipeline_keys(Suggestions& found) const {
    const Value document = read_quietly(pipeline_);
    const std::string source = has_input_ ? "file" : member_of(member_of(document, "source"), "type").text;
    add_keys(found, "run.", declared_by(RunSettings{}));
    add_keys(found, "source.", declared_by(SourceSettings{}));
    add_keys_of_type(found, "source.", Role::source, source);
    for (const Value& stage : member_of(document, "stages").items) {
      add_keys(found, stage_name(stage) + ".", declared_by(StageSettings{}));
      add_keys_of_type(found, stage_name(stage) + ".", Role::stage, member_of(stage, "type").text);
    }
  }

  std::vector<Option> options_;
  const Option* awaiting_value_ = nullptr;
  size_t positions_taken_ = 0;
  std::string pipeline_;
  bool has_input_ = false;
};

// `line` runs from the program's name to the cursor. Gives a line for each word that may replace its last, with a tab
// before the word's help.
inline std::string suggest(std::string_view line, Program& program) {
  const Words words = split_line(line);
  Suggestions found;
  if (words.size() == 2 && words[1].starts_with('-')) {
    found = {{"--help", "List the commands"}, {"--version", "Print the version"}};
  } else if (words.size() == 2) {
    for (const auto& [name, command] : commands()) found.emplace_back(name, command.help);
  } else if (words.size() > 2 && commands().contains(words[1])) {
    CommandWords command(commands().at(words[1]), program);
    for (size_t at = 2; at + 1 < words.size(); ++at) command.take(words[at]);
    found = command.suggest_for(words.back());
  }
  std::string lines;
  for (const auto& [word, help] : found) {
    if (word == kFiles) {
      lines += word + "\n";
    } else if (word.starts_with(words.back()) && printable_line(word) == word) {
      lines += fmt::format("{}\t{}\n", word, help);
    }
  }
  return lines;
}

}  // namespace sluice::completion
