#include "sluice/pipeline/settings/checker.hpp"

namespace sluice {

bool Checker::faulty(std::string_view key) const {
  return std::ranges::find(typed_.faulty, key) != typed_.faulty.end();
}

void Checker::refuse(const std::string& key, const InputError& error) {
  if (std::ranges::find(faulty_at_start_, key) != faulty_at_start_.end()) return;
  // An option such as --input already says what it set.
  findings_.mistakes.add(error, origin(key), origin(key).is_file() ? key + ": " : "");
  typed_.faulty.push_back(key);
}

void Checker::refuse_if_typed(const std::string& key, const std::string& cause) {
  if (given(key) && !inherited(key)) refuse(key, cause);
}

void Checker::warn(const std::string& key, const std::string& message) {
  findings_.warnings.push_back(origin(key).is_file() ? origin(key).describe() + ": " + message : message);
}

}  // namespace sluice
