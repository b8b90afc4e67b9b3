#include "sluice/stages/formats/satscan/records.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <iomanip>
#include <sstream>
#include <unordered_map>

#include "sluice/pipeline/text/text_file.hpp"

namespace sluice {
namespace {

void split_words(std::string_view line, std::vector<std::string_view>& words) {
  constexpr std::string_view kBlanks = " \t";
  words.clear();
  for (size_t at = line.find_first_not_of(kBlanks); at != std::string_view::npos;) {
    const size_t quotes = line[at] == '"' ? 1 : 0;
    const size_t end = line.find_first_of(quotes != 0 ? "\"" : kBlanks, at + 1);
    if (quotes != 0 && end == std::string_view::npos) throw InputError("a quote is not closed");
    words.push_back(line.substr(at + quotes, end - at - quotes));
    at = end == std::string_view::npos ? end : line.find_first_not_of(kBlanks, end + 1);
  }
}

std::vector<double> coordinates_in(Words words, bool is_latlon) {
  std::vector<double> point;
  for (const std::string_view word : words) point.push_back(real_in(word, "a coordinate"));
  if (point.empty()) throw InputError("it has no coordinates; fields are parted by spaces or tabs");
  if (is_latlon && (point.size() != 2 || std::abs(point[0]) > 90 || std::abs(point[1]) > 180))
    throw InputError("expected a latitude within 90 degrees, then a longitude within 180");
  return point;
}

}  // namespace

void for_each_record(const std::filesystem::path& path, const std::function<void(Words)>& take) {
  u64 line_number = 0;
  try {
    // Opening a pipe would wait for a writer.
    std::error_code unknown;
    if (path == "-" || std::filesystem::is_other(path, unknown)) throw InputError("it must be a regular file");
    TextLines lines(path, kLongestStudyLine);
    std::vector<std::string_view> words;
    for (std::string_view line; lines.next(line);) {
      line_number = lines.number();
      split_words(line, words);
      if (!words.empty()) take(words);
    }
  } catch (const InputError& error) {
    throw InputError(
        fmt::format("{}{}: {}", path.string(), line_number == 0 ? "" : fmt::format(":{}", line_number), error.what()));
  }
}

double real_in(std::string_view word, std::string_view what) {
  double value = 0;
  const char* end = word.data() + word.size();
  const auto [after, error] = std::from_chars(word.data() + (word.starts_with('+') ? 1 : 0), end, value);
  if (error != std::errc{} || after != end || !(std::abs(value) < 1e100))
    throw InputError(fmt::format("expected a number for {}, and found '{}'", what, word.substr(0, 40)));
  return value;
}

i64 integer_in(std::string_view word, std::string_view what) {
  const double value = real_in(word, what);
  if (value != std::floor(value) || std::abs(value) > INT32_MAX)
    throw InputError(
        fmt::format("expected a whole number under 2^31 for {}, and found '{}'", what, word.substr(0, 40)));
  return static_cast<i64>(value);
}

Places Places::read(const std::filesystem::path& path, bool has_ids, bool is_latlon) {
  Places places;
  std::unordered_map<std::string, size_t> known;
  for_each_record(path, [&](Words words) {
    std::vector<double> point = coordinates_in(words.subspan(has_ids ? 1 : 0), is_latlon);
    if (!places.coordinates.empty() && point.size() != places.coordinates[0].size())
      throw InputError(
          fmt::format("it has {} coordinates, and the first line has {}", point.size(), places.coordinates[0].size()));
    if (has_ids) {
      const auto [entry, is_new] = known.emplace(words[0], places.ids.size());
      if (!is_new && places.coordinates[entry->second] == point) return;
      if (!is_new) throw InputError(fmt::format("location '{}' already has other coordinates", words[0]));
      places.ids.emplace_back(words[0]);
    }
    places.coordinates.push_back(std::move(point));
  });
  if (places.coordinates.empty()) throw InputError(fmt::format("{}: it lists no coordinates", path.string()));
  return places;
}

std::string Places::text() const {
  std::ostringstream out;
  for (size_t place = 0; place < coordinates.size(); ++place) {
    if (!ids.empty()) out << std::quoted(ids[place]) << ' ';
    out << fmt::format("{} ; ", fmt::join(coordinates[place], " "));
  }
  return out.str();
}

Places Places::of_text(const std::string& text, bool has_ids) {
  Places places;
  for (std::istringstream in(text); (in >> std::ws).good();) {
    if (has_ids) in >> std::quoted(places.ids.emplace_back());
    std::vector<double>& point = places.coordinates.emplace_back();
    for (std::string word; in >> word && word != ";";) point.push_back(real_in(word, "a coordinate in the metadata"));
    if (point.empty() || point.size() != places.coordinates[0].size())
      throw InputError("the input's list of places is damaged");
  }
  return places;
}

}  // namespace sluice
