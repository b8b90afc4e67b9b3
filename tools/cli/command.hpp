// A subcommand. Each is in a file of its own, which need not include the argument parser.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace sluice {

class Program;

inline constexpr int kExitDone = 0;
inline constexpr int kExitFailure = 1;
inline constexpr int kExitBadInput = 2;
inline constexpr int kExitBudgetBroken = 3;

class Command {
 public:
  struct Option {
    std::string name;  // as in "--rate", or "FILE" for one that goes by position
    std::variant<std::string*, std::optional<std::string>*, std::vector<std::string>*, double*, bool*> target;
    std::string help;
    // Shell completion reads it too: it offers the lower-case words of "auto|cpu", and files for FILE, PATH, DIR,
    // FOLDER or none.
    std::string type_name{};
    bool required = false;
    std::vector<std::string> (*suggest)() = nullptr;  // more for it to offer
    std::string needs{};                              // an earlier option, without which this one is refused
    bool takes_several = false;                       // values after one mention of its name
    bool hidden = false;

    [[nodiscard]] bool goes_by_position() const { return !name.starts_with('-'); }
  };

  virtual ~Command() = default;
  virtual std::vector<Option> options() = 0;
  // Returns the exit status. An InputError gives kExitBadInput, and any other exception kExitFailure.
  virtual int run() = 0;

  Program* program = nullptr;  // set before it runs
};

struct CommandType {
  std::string name;
  std::string help;
  std::function<std::unique_ptr<Command>()> create;
};

// In alphabetical order.
inline std::vector<CommandType>& command_types() {
  static std::vector<CommandType> types;
  return types;
}

template <class T>
struct CommandRegistration {
  CommandRegistration(const char* name, const char* help) noexcept {
    std::vector<CommandType>& types = command_types();
    types.insert(std::ranges::upper_bound(types, std::string(name), {}, &CommandType::name),
                 {name, help, [] { return std::make_unique<T>(); }});
  }
};

}  // namespace sluice
