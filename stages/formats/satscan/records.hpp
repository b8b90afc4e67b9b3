// SaTScan's text files: a record on each line, with words parted by blanks.
#pragma once

#include <functional>

#include "sluice/stages/formats/format.hpp"

namespace sluice {

inline constexpr size_t kLongestStudyLine = size_t{1} << 20U;

using Words = std::span<const std::string_view>;

// Calls `take` for each line that is not blank. A word in double quotes may hold blanks. An InputError from either gets
// the file's name and the line.
void for_each_record(const std::filesystem::path& path, const std::function<void(Words)>& take);

// real_in() and integer_in() throw an InputError that says `what` the word should be.
double real_in(std::string_view word, std::string_view what);
i64 integer_in(std::string_view word, std::string_view what);

// Locations, or with no ids the centres of circles.
struct Places {
  std::vector<std::string> ids;
  std::vector<std::vector<double>> coordinates;

  // A location that is listed again, at the same coordinates, counts once.
  static Places read(const std::filesystem::path& path, bool has_ids, bool is_latlon);
  // of_text() and text() convert from and to the form that a stream's metadata holds.
  static Places of_text(const std::string& text, bool has_ids);
  [[nodiscard]] std::string text() const;
};

}  // namespace sluice
