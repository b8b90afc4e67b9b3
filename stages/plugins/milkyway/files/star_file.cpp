#include "files/star_file.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <optional>
#include <sluice/pipeline/settings/mistake.hpp>
#include <sluice/pipeline/text/text_file.hpp>

#include "files/words.hpp"

namespace sluice::milkyway {
namespace {

double finite_number(std::string_view word) {
  double value = 0;
  const auto [end, error] = std::from_chars(word.begin() + (word.starts_with('+') ? 1 : 0), word.end(), value);
  if (error != std::errc{} || end != word.end() || !std::isfinite(value))
    throw InputError(fmt::format("expected a number, found '{}'", word.substr(0, 40)));
  return value;
}

double count_in(std::span<const std::string_view> words) {
  if (words.size() != 1) throw InputError("the first line must hold only the number of stars");
  const double count = finite_number(words[0]);
  if (count < 1 || count != std::floor(count))
    throw InputError(fmt::format("the number of stars must be whole and 1 or more, not {}", count));
  return count;
}

CatalogueStar star_in(std::span<const std::string_view> words) {
  if (words.size() != 3)
    throw InputError(fmt::format("expected l, b and r, with points for decimals, and found {} values", words.size()));
  const CatalogueStar star{finite_number(words[0]), finite_number(words[1]), finite_number(words[2])};
  if (std::abs(star.latitude) > 90)
    throw InputError(fmt::format("the latitude b must be from -90 to 90 degrees, not {}", star.latitude));
  if (star.distance <= 0) throw InputError(fmt::format("the distance r must be over 0, not {}", star.distance));
  return star;
}

}  // namespace

std::vector<CatalogueStar> read_star_file(const std::filesystem::path& path) {
  constexpr size_t kLargest = size_t{1} << 30U;
  std::optional<double> count;
  std::vector<CatalogueStar> stars;
  std::vector<std::string_view> words;
  Origin origin{path.string()};
  try {
    const std::string text = read_text(path, kLargest, "a star file");
    TextLines lines(bytes_of(text), kLargest);
    for (std::string_view line; lines.next(line);) {
      origin.line = static_cast<int>(lines.number());
      split_words(without_comment(line), words);
      if (words.empty()) continue;
      if (count) stars.push_back(star_in(words));
      if (!count) count = count_in(words);
    }
  } catch (const InputError& error) {
    throw InputError(origin, error.what());
  }
  if (!count) throw InputError({path.string()}, "it holds no stars");
  if (*count != static_cast<double>(stars.size()))
    throw InputError({path.string()}, fmt::format("it announces {} stars, and holds {}", *count, stars.size()));
  return stars;
}

}  // namespace sluice::milkyway
