// Errors in what a user typed or gave, with the place where each was made.
#pragma once

#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace sluice {

// Where a setting was typed: a file and line, or a command-line option (line 0).
struct Origin {
  std::string name;
  int line = 0;

  [[nodiscard]] bool is_file() const { return line > 0; }
  [[nodiscard]] std::string describe() const;
};

struct Mistake {
  Origin origin;
  std::string cause;
};

// A pipeline, option or input that cannot be used, as opposed to a failure while running.
class InputError : public std::runtime_error {
 public:
  explicit InputError(const std::string& cause) : InputError(Origin{}, cause) {}
  InputError(const Origin& origin, const std::string& cause) : InputError(std::vector<Mistake>{{origin, cause}}) {}
  explicit InputError(std::vector<Mistake> mistakes);

  [[nodiscard]] const std::vector<Mistake>& mistakes() const { return mistakes_; }

 private:
  std::vector<Mistake> mistakes_;
};

// Collects mistakes, so that all are reported at once.
class Mistakes {
 public:
  void add(const Origin& origin, std::string cause) { list_.push_back({origin, std::move(cause)}); }

  // Those of the error's mistakes that have no origin get `fallback`.
  void add(const InputError& error, const Origin& fallback, std::string_view prefix = "") {
    for (const Mistake& mistake : error.mistakes()) {
      add(mistake.origin.name.empty() ? fallback : mistake.origin, std::string(prefix) + mistake.cause);
    }
  }

  [[nodiscard]] size_t size() const { return list_.size(); }
  // Throws them in the order of their lines.
  void throw_if_any() const;

 private:
  std::vector<Mistake> list_;
};

// "unknown WHAT 'NAME'", then the nearest valid name and the rest.
std::string unknown_name(std::string_view what, std::string_view name, std::span<const std::string> valid);

}  // namespace sluice
