// Reads candidates back from a JSON Lines file, as Sluice or pandas wrote it.
#pragma once

#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "sluice/pipeline/settings/mistake.hpp"
#include "sluice/pipeline/settings/words.hpp"
#include "sluice/pipeline/text/text_file.hpp"
#include "sluice/stages/io/json_bounds.hpp"
#include "sluice/stages/sinks/json_lines.hpp"

namespace sluice {

using CandidateJson = nlohmann::ordered_json;

// The lines of a file of candidates that are neither blank nor # comments. A failure is an InputError that names the
// file.
class CandidateLines {
 public:
  explicit CandidateLines(const std::filesystem::path& path) : name_(path) {
    constexpr size_t kLongestLine = size_t{16} << 20U;
    with_name([&] { lines_.emplace(path, kLongestLine); });
  }

  // Returns false at the end.
  bool next(std::string& text) {
    text.clear();
    with_name([&] {
      for (std::string_view line; text.empty() && lines_->next(line);) {
        line = without_spaces(line);
        if (!line.starts_with('#')) text = line;
      }
    });
    try {
      check_json_bounds(text);
    } catch (const InputError& error) {
      throw InputError(origin(), std::string("expected a candidate, and ") + error.what());
    }
    return !text.empty();
  }

  [[nodiscard]] Origin origin() const { return {name_, static_cast<int>(lines_->number())}; }

 private:
  template <class Step>
  void with_name(const Step& step) const {
    try {
      step();
    } catch (const InputError& error) {
      throw InputError({name_}, error.what());
    }
  }

  std::string name_;
  std::optional<TextLines> lines_;
};

// pandas writes 7 as 7.0 once a column has lacked a value.
inline void make_whole_numbers_integers(CandidateJson& numbers) {
  for (CandidateJson& number : numbers) {
    const double real = number.is_number_float() ? number.get<double>() : -1;
    if (real >= 0 && real <= 0x1p53 && real == std::floor(real)) number = static_cast<std::uint64_t>(real);
  }
}

// The JSON library refuses infinities. What is no JSON gives a discarded value.
inline CandidateJson parse_with_infinities(std::string text) {
  for (size_t at = 0; (at = text.find(kJsonInfinity, at)) != std::string::npos;)
    text.replace(at, kJsonInfinity.size(), "1e308");
  return CandidateJson::parse(text, nullptr, /*allow_exceptions=*/false);
}

// A candidate has an `index` of whole numbers, with `time` among them.
inline void require_candidate(CandidateJson& line, const Origin& origin) {
  if (line.contains("index")) make_whole_numbers_integers(line["index"]);
  if (!line.is_object() || !line.contains("index") || !line["index"].contains("time") ||
      !std::ranges::all_of(line["index"], &CandidateJson::is_number_unsigned) ||
      !line.value("coord", CandidateJson::object()).is_object())
    throw InputError(origin, R"(expected a candidate, as in {"index":{"time":7}})");
}

template <class Use>
void for_each_candidate(const std::filesystem::path& path, const Use& use) {
  CandidateLines lines(path);
  for (std::string text; lines.next(text);) {
    CandidateJson line = parse_with_infinities(text);
    if (line.is_discarded())
      throw InputError(lines.origin(), "expected a candidate, and this line is not valid JSON; it takes JSON Lines");
    require_candidate(line, lines.origin());
    use(line);
  }
}

}  // namespace sluice
