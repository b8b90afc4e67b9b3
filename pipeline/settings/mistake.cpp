#include "sluice/pipeline/settings/mistake.hpp"

#include <fmt/format.h>

#include <numeric>

#include "sluice/pipeline/settings/words.hpp"

namespace sluice {
namespace {

std::string describe_all(const std::vector<Mistake>& mistakes) {
  std::string text;
  for (const Mistake& mistake : mistakes) {
    if (!text.empty()) text += '\n';
    if (!mistake.origin.name.empty()) text += mistake.origin.describe() + ": ";
    text += mistake.cause;
  }
  return text;
}

// Levenshtein's, ignoring case.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t at = 1; at <= b.size(); ++at) {
      const size_t replaced = diagonal + (lower_case(letter) == lower_case(b[at - 1]) ? 0 : 1);
      diagonal = row[at];
      row[at] = std::min({replaced, row[at] + 1, row[at - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string Origin::describe() const {
  return is_file() ? fmt::format("{}:{}", name, line) : name;
}

InputError::InputError(std::vector<Mistake> mistakes)
    : std::runtime_error(describe_all(mistakes)), mistakes_(std::move(mistakes)) {}

void Mistakes::throw_if_any() const {
  if (list_.empty()) return;
  std::vector<Mistake> ordered = list_;
  std::ranges::stable_sort(ordered, {}, [](const Mistake& mistake) { return mistake.origin.line; });
  throw InputError(std::move(ordered));
}

std::string unknown_name(std::string_view what, std::string_view name, std::span<const std::string> valid) {
  constexpr size_t kMostListed = 24;
  if (valid.empty()) return fmt::format("unknown {} '{}'; there are none to choose from", what, name);
  const std::string& nearest =
      *std::ranges::min_element(valid, {}, [&](const std::string& option) { return edit_distance(name, option); });
  return fmt::format("unknown {} '{}'; did you mean '{}'? (valid: {}{})", what, name, nearest,
                     fmt::join(valid.first(std::min(valid.size(), kMostListed)), ", "),
                     valid.size() > kMostListed ? ", ..." : "");
}

}  // namespace sluice
