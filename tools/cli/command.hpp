// A subcommand is a function in a file of its own. It declares its options, has them parsed, and does its work.
#pragma once

#include "sluice/tools/cli/console.hpp"
#include "sluice/tools/cli/program.hpp"
#include "sluice/tools/common/settings.hpp"

namespace sluice {

struct Option {
  enum class Takes : std::uint8_t { nothing, one, one_each_time, several };

  std::string name;  // as in "--rate", or "FILE" for one that goes by position
  std::string help;  // with none, an option that goes by name is hidden
  // Shell completion reads it too: it offers the lower-case words of "auto|cpu", and files for FILE, PATH, DIR,
  // FOLDER or none.
  std::string type_name;
  std::function<void(const std::string&)> assign;
  Takes takes = Takes::one;
  bool is_required = false;
  std::vector<std::string> (*suggest)() = nullptr;  // more for completion to offer
  std::string needs{};                              // an earlier option, without which this one is refused

  [[nodiscard]] bool goes_by_position() const { return !name.starts_with('-'); }
};

class CommandLine {
 public:
  using Parser = std::function<void(const std::vector<Option>&)>;

  CommandLine(Program& owner, Parser parser) : program(owner), parser_(std::move(parser)) {}

  // Binds an option to a variable. A bool makes a flag, and a vector an option that may be repeated.
  template <class T>
  Option& add(const std::string& name, T& target, const std::string& help, const std::string& type_name = "") {
    Option option{name, help, type_name, [name, &target](const std::string& text) { assign(target, name, text); }};
    if (std::is_same_v<T, bool>) option.takes = Option::Takes::nothing;
    if (std::is_same_v<T, std::vector<std::string>>) option.takes = Option::Takes::one_each_time;
    return options_.emplace_back(std::move(option));
  }

  template <class T>
  Option& require(const std::string& name, T& target, const std::string& help, const std::string& type_name = "") {
    add(name, target, help, type_name).is_required = true;
    return options_.back();
  }

  // Adds `--plugin`, whose plug-ins parse() loads.
  void add_plugins() { add("--plugin", plugins.emplace(), "Load this plug-in first", "NAME|PATH"); }

  // Fills in the variables. It throws where the command is not to run: for a mistake, for help, or for completion.
  void parse() const;

  Program& program;
  int status = kExitDone;  // unless it throws: an InputError gives kExitBadInput, and anything else kExitFailure
  std::optional<std::vector<std::string>> plugins;

 private:
  using Text = const std::string&;
  static void assign(std::string& target, Text /*name*/, Text text) { target = text; }
  static void assign(std::vector<std::string>& target, Text /*name*/, Text text) { target.push_back(text); }
  template <class T>
  static void assign(std::optional<T>& target, Text name, Text text) {
    if (!text.empty()) assign(target.emplace(), name, text);
  }
  template <class T>
  static void assign(T& target, Text name, Text text) {
    target = read_typed<T>(name, text);
  }

  Parser parser_;
  std::vector<Option> options_;
};

struct Command {
  const char* help;
  void (*run)(CommandLine& line);
};

inline std::map<std::string, Command>& commands() {
  static std::map<std::string, Command> by_name;
  return by_name;
}

struct CommandRegistration {
  CommandRegistration(const char* name, const Command& command) noexcept { commands()[name] = command; }
};

// Begins the function of a command, which has its CommandLine as `line`.
// NOLINTBEGIN(misc-use-anonymous-namespace): the body follows, so none could be closed
#define SLUICE_COMMAND(name, help)                                                     \
  static void name##_command(CommandLine& line);                                       \
  static const CommandRegistration name##_registration(#name, {help, name##_command}); \
  static void name##_command(CommandLine& line)
// NOLINTEND(misc-use-anonymous-namespace)

}  // namespace sluice
