#include "sluice/config/variables.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cstdlib>
#include <optional>

namespace sluice {
namespace {

// Takes `mark` and the number after it from the front, if it is there.
std::optional<u64> take_number(std::string_view& text, std::string_view mark) {
  if (!text.starts_with(mark)) return std::nullopt;
  u32 number = 0;
  const auto [end, error] = std::from_chars(text.data() + mark.size(), text.data() + text.size(), number);
  if (error != std::errc{}) return std::nullopt;
  text.remove_prefix(end - text.data());
  return number;
}

std::string value_of(const std::string& typed, const Rank& rank) {
  constexpr u64 kMostDigits = 20;
  const auto is_in_name = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  const std::string name(typed.begin(), std::ranges::find_if_not(typed, is_in_name));
  std::string_view rest = std::string_view(typed).substr(name.size());
  if (name == "rank" || name == "ranks") {
    const u64 number = (name == "rank" ? rank.number : rank.count) + take_number(rest, "+").value_or(0);
    const u64 digits = take_number(rest, ":0").value_or(1);
    if (rest.empty() && digits <= kMostDigits) return fmt::format("{:0{}}", number, digits);
  } else if (!name.empty() && (rest.empty() || rest.starts_with(":-"))) {
    const char* set = std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): nothing sets any by now
    if (!rest.empty() && (set == nullptr || *set == '\0')) return std::string(rest.substr(2));
    if (set != nullptr) return set;
    throw InputError(fmt::format("the environment variable {0} is not set; set it, or write ${{{0}:-DEFAULT}}", name));
  }
  throw InputError(fmt::format(
      "'${{{}}}' is none of ${{rank}}, ${{rank+5000}}, ${{rank:03}}, ${{ranks}}, ${{NAME}} and ${{NAME:-DEFAULT}}",
      typed));
}

std::string with_values(const std::string& text, const Rank& rank) {
  std::string made;
  size_t done = 0;
  for (size_t at = 0; (at = text.find("${", done)) != std::string::npos;) {
    made.append(text, done, at - done);
    if (at > done && text[at - 1] == '$') {
      made += '{';
      done = at + 2;
      continue;
    }
    const size_t end = text.find('}', at);
    if (end == std::string::npos) throw InputError("a '${' is never closed; for those two characters, write '$${'");
    made += value_of(text.substr(at + 2, end - at - 2), rank);
    done = end + 1;
  }
  return made.append(text, done);
}

}  // namespace

void replace_variables(Value& settings, const Rank& rank, Mistakes& mistakes) {
  for (Value& item : settings.items) replace_variables(item, rank, mistakes);
  try {
    settings.text = with_values(settings.text, rank);
  } catch (const InputError& error) {
    mistakes.add(error, settings.origin, settings.key.empty() ? "" : settings.key + ": ");
  }
}

bool names_rank(const Value& settings) {
  for (const char* form : {"${rank}", "${rank+", "${rank:"}) {
    if (settings.text.find(form) != std::string::npos) return true;
  }
  return std::ranges::any_of(settings.items, names_rank);
}

}  // namespace sluice
