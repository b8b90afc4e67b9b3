#include <fmt/format.h>

#include "sluice/pipeline/planning/steps.hpp"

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

void check_file_uses(Findings& findings) {
  for (const FileUse& output : findings.files) {
    if (!output.written) continue;
    for (const FileUse& other : findings.files) {
      if ((other.written && &other >= &output) || !same_file(output, other)) continue;
      findings.mistakes.add(output.origin,
                            fmt::format("writing '{}' would destroy {}{}", output.path.string(),
                                        other.written ? "another output" : "an input",
                                        other.origin.name.empty() ? "" : " (" + other.origin.describe() + ")"));
      break;
    }
  }
}

}  // namespace sluice
