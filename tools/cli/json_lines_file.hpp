#pragma once

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "sluice/pipeline/settings/mistake.hpp"
#include "sluice/stages/io/output_file.hpp"
#include "sluice/stages/sinks/json_lines.hpp"

namespace sluice {

using CandidateJson = nlohmann::ordered_json;

// Gives each line of a file of candidates. It has an `index` of whole numbers, with `time` among them.
template <class Use>
void for_each_candidate(const std::filesystem::path& path, const Use& use) {
  constexpr int kMostBrackets = 64;  // copies of a deeper line could overflow the stack
  std::ifstream file(path);
  std::string text;
  for (int number = 1; std::getline(file, text); ++number) {
    if (text.find_first_not_of(" \t\r\xef\xbb\xbf") == std::string::npos) continue;
    for (size_t at = 0; (at = text.find(kJsonInfinity, at)) != std::string::npos;)
      text.replace(at, kJsonInfinity.size(), "1e308");
    const bool is_shallow = std::ranges::count(text, '[') + std::ranges::count(text, '{') <= kMostBrackets;
    const CandidateJson line =
        is_shallow ? CandidateJson::parse(text, nullptr, /*allow_exceptions=*/false) : CandidateJson();
    if (!line.is_object() || !line.contains("index") || !line["index"].contains("time") ||
        !std::ranges::all_of(line["index"], &CandidateJson::is_number_unsigned) ||
        !line.value("coord", CandidateJson::object()).is_object())
      throw InputError({path.string(), number}, R"(expected a candidate, as in {"index":{"time":7}})");
    use(line);
  }
  if (!file.eof()) throw InputError({path.string()}, "cannot read it: " + last_system_error());
}

}  // namespace sluice
