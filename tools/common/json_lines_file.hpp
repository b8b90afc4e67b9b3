// Reads candidates back from a JSON Lines file, as Sluice or pandas wrote it.
#pragma once

#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "sluice/pipeline/settings/words.hpp"
#include "sluice/pipeline/text/text_file.hpp"
#include "sluice/stages/io/json_bounds.hpp"
#include "sluice/stages/sinks/json_lines.hpp"
#include "sluice/tools/common/attribution.hpp"

namespace sluice {

using CandidateJson = nlohmann::ordered_json;

// The lines of a file of candidates that are neither blank nor # comments. A failure is an InputError that names the
// file.
class CandidateLines {
 public:
  explicit CandidateLines(const std::filesystem::path& path) : name_(path) {
    constexpr size_t kLongestLine = size_t{16} << 20U;
    attributed_to({name_}, [&] { lines_.emplace(path, kLongestLine); });
  }

  // Returns false at the end.
  bool next(std::string& text) {
    text.clear();
    attributed_to({name_}, [&] {
      for (std::string_view line; text.empty() && lines_->next(line);) {
        line = without_spaces(line);
        if (!line.starts_with('#')) text = line;
      }
    });
    attributed_to(origin(), [&] { check_json_bounds(text); }, "expected a candidate, and ");
    return !text.empty();
  }

  [[nodiscard]] Origin origin() const { return {name_, static_cast<int>(lines_->number())}; }

 private:
  std::string name_;
  std::optional<TextLines> lines_;
};

// pandas writes 7 as 7.0 once a column has lacked a value.
template <class Json>
void make_whole_numbers_integers(Json& json) {
  if (json.is_structured()) std::ranges::for_each(json, make_whole_numbers_integers<Json>);
  const double real = json.is_number_float() ? json.template get<double>() : NAN;
  if (std::abs(real) >= 0x1p63 || real != std::trunc(real)) return;
  json = real < 0 ? Json(static_cast<i64>(real)) : Json(static_cast<u64>(real));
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
