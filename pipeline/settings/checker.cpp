#include "sluice/pipeline/settings/checker.hpp"

#include <fmt/format.h>

namespace sluice {
namespace {

namespace fs = std::filesystem;

bool same_file(const FileUse& a, const FileUse& b) {
  if (a.path == "-" || b.path == "-") return a.path == b.path && a.written == b.written;
  std::error_code ignored;
  if (fs::exists(a.path, ignored))
    return fs::is_regular_file(a.path, ignored) && fs::equivalent(a.path, b.path, ignored);
  return fs::weakly_canonical(fs::absolute(a.path, ignored), ignored) ==
         fs::weakly_canonical(fs::absolute(b.path, ignored), ignored);
}

}  // namespace

void Findings::check_file_uses() {
  for (const FileUse& output : files) {
    if (!output.written) continue;
    for (const FileUse& other : files) {
      if ((other.written && &other >= &output) || !same_file(output, other)) continue;
      mistakes.add(output.origin, fmt::format("writing '{}' would destroy {}{}", output.path.string(),
                                              other.written ? "another output" : "an input",
                                              other.origin.name.empty() ? "" : " (" + other.origin.describe() + ")"));
      break;
    }
  }
}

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
