// Collects what a component finds wrong with its settings, and which files it uses.
#pragma once

#include <filesystem>
#include <functional>

#include "sluice/pipeline/settings/value.hpp"

namespace sluice {

struct FileUse {
  std::filesystem::path path;
  Origin origin;
  bool written = false;
  bool holds_settings = false;  // it is the pipeline, whose comments and layout do not matter
};

// All that checking a pipeline finds out, beside its plan.
struct Findings {
  Mistakes mistakes;
  std::vector<std::string> warnings;
  std::vector<FileUse> files;
  std::function<void(const std::string&)> warn_now;  // may be empty

  // Adds a mistake for each file that would be written twice, or written and read.
  void check_file_uses();
};

// A component's settings as typed, and the keys among them that are already known to be wrong.
struct Typed {
  Value map;
  std::vector<std::string> faulty;

  [[nodiscard]] const Origin& origin_of(std::string_view key) const {
    return map.find(key) != nullptr ? map.find(key)->origin : map.origin;
  }
};

// Lets one component object to its settings. It supplies the file and line, and keeps quiet about a key that
// is already wrong, so that one slip gives one message.
class Checker {
 public:
  Checker(Typed& typed, Findings& findings) : typed_(typed), findings_(findings) {}

  [[nodiscard]] bool given(std::string_view key) const { return typed_.map.find(key) != nullptr; }
  [[nodiscard]] bool inherited(std::string_view key) const { return given(key) && typed_.map.find(key)->inherited; }
  // See Value::simulated_shape.
  [[nodiscard]] std::optional<std::string> simulated_shape(std::string_view key) const {
    return given(key) ? typed_.map.find(key)->simulated_shape : std::nullopt;
  }
  [[nodiscard]] bool faulty(std::string_view key) const;
  [[nodiscard]] bool clean() const { return typed_.faulty.empty(); }
  [[nodiscard]] const Origin& origin(std::string_view key) const { return typed_.origin_of(key); }

  void refuse(const std::string& key, const std::string& cause) { refuse(key, InputError(cause)); }
  void refuse(const std::string& key, const InputError& error);
  // For a key that would have no effect. One that is absent or inherited passes.
  void refuse_if_typed(const std::string& key, const std::string& cause);
  void warn(const std::string& key, const std::string& message);
  // For a component that is about to wait. Other warnings are held until the planning is over.
  void warn_now(const std::string& message) const {
    if (findings_.warn_now) findings_.warn_now(message);
  }

  // Runs `step`, and blames `key` for an InputError from it. Returns whether it went well.
  template <class Step>
  bool attempt(const std::string& key, const Step& step) {
    try {
      step();
      return true;
    } catch (const InputError& error) {
      refuse(key, error);
      return false;
    }
  }

  // The planner refuses a pipeline that would write a file twice, or write one that it reads.
  void reads(std::string_view key, const std::filesystem::path& path) {
    findings_.files.push_back({path, origin(key), false});
  }
  void writes(std::string_view key, const std::filesystem::path& path) {
    findings_.files.push_back({path, origin(key), true});
  }

 private:
  Typed& typed_;
  Findings& findings_;
  std::vector<std::string> faulty_at_start_ = typed_.faulty;
};

}  // namespace sluice
