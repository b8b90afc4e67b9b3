// A subcommand in a file of its own, which need not include the argument parser.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace sluice {

class Venue;

class Command {
 public:
  struct Option {
    std::string name;  // as in "--rate", or "FILE" for one that goes by position
    std::variant<std::string*, std::optional<std::string>*, std::vector<std::string>*, bool*> target;
    std::string help;
    std::string type_name{};
    bool required = false;
  };

  virtual ~Command() = default;
  virtual std::vector<Option> options() = 0;
  // Returns the exit status.
  virtual int run() = 0;

  Venue* venue = nullptr;  // set before it runs
};

struct CommandType {
  std::string name;
  std::string help;
  std::function<std::unique_ptr<Command>()> create;
};

inline std::vector<CommandType>& command_types() {
  static std::vector<CommandType> types;
  return types;
}

template <class T>
struct CommandRegistration {
  CommandRegistration(const char* name, const char* help) noexcept {
    command_types().push_back({name, help, [] { return std::make_unique<T>(); }});
  }
};

}  // namespace sluice
