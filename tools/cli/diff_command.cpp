#include <utility>

#include "sluice/pipeline/text/printable.hpp"
#include "sluice/tools/cli/command.hpp"
#include "sluice/tools/common/json_lines_file.hpp"

namespace sluice {
namespace {

using SortedJson = nlohmann::json;

// The JSON library refuses infinities and rounds integers past 64 bits. As strings they compare exactly.
std::string with_huge_numbers_quoted(std::string_view line) {
  constexpr size_t kSafeDigits = 19;
  std::string out;
  bool in_string = false;
  for (size_t at = 0; at < line.size();) {
    size_t end = at + (in_string && line[at] == '\\' ? 2 : 1);
    if (line[at] == '"') in_string = !in_string;
    const bool numeric = !in_string && (line[at] == '-' || (line[at] >= '0' && line[at] <= '9'));
    if (numeric) end = line.find_first_not_of("0123456789+-.eE", at);
    const std::string_view token = line.substr(at, end - at);
    const bool huge = numeric && (token.ends_with(kJsonInfinity) ||
                                  (token.size() > kSafeDigits && token.find_first_of(".eE") == std::string_view::npos));
    out.append(huge ? "\"" : "").append(token).append(huge ? "\"" : "");
    at += token.size();
  }
  return out;
}

// Takes out the numbers that a stage computed. A position, in any unit, must be equal whatever the tolerance.
std::vector<SortedJson> take_measurements(SortedJson& candidate) {
  std::vector<SortedJson> measurements;
  for (const auto& item : candidate.items()) {
    const auto take = [&](SortedJson& value) {
      if (value.is_number() && item.key() != "mjd") measurements.push_back(std::exchange(value, "number"));
    };
    take(item.value());
    if (item.value().is_array()) std::ranges::for_each(item.value(), take);
  }
  return measurements;
}

bool agree(const SortedJson& a, const SortedJson& b, double tolerance) {
  const auto first = a.get<double>();
  const auto second = b.get<double>();
  if (!a.is_number_float() && !b.is_number_float()) return a == b;
  return std::abs(first - second) <= tolerance * std::max(std::abs(first), std::abs(second));
}

struct NumberedLine {
  u64 number = 0;
  std::string text;
  std::vector<SortedJson> measurements;  // under a tolerance, these are left out of its identity
};

// The same for equal candidates, whatever their spacing, key order and `seq`.
std::string identity_of(NumberedLine& line, const Origin& origin, bool is_exact) {
  SortedJson json = SortedJson::parse(with_huge_numbers_quoted(line.text), nullptr, /*allow_exceptions=*/false);
  if (!json.is_object())
    throw InputError(origin, "this line is not a candidate: expected one JSON object, as in JSON Lines");
  json.erase("seq");
  if (!is_exact) line.measurements = take_measurements(json);
  make_whole_numbers_integers(json);
  return json.dump();
}

struct CandidateFile {
  std::string path;
  CandidateLines lines{path};
  u64 count = 0;
  // Those not yet met in the other file. Files in the same order leave it empty, so memory stays flat.
  std::multimap<std::string, NumberedLine> unmatched{};
};

// Returns false at the end of `file`.
bool match_next(CandidateFile& file, CandidateFile& other, double tolerance) {
  NumberedLine line;
  if (!file.lines.next(line.text)) return false;
  line.number = file.lines.origin().line;
  ++file.count;
  std::string identity = identity_of(line, file.lines.origin(), tolerance == 0);
  const auto [first, last] = other.unmatched.equal_range(identity);
  const auto match = std::find_if(first, last, [&](const auto& entry) {
    return std::ranges::equal(entry.second.measurements, line.measurements,
                              [&](const SortedJson& a, const SortedJson& b) { return agree(a, b, tolerance); });
  });
  if (match != last) {
    other.unmatched.erase(match);
  } else {
    file.unmatched.emplace(std::move(identity), std::move(line));
  }
  return true;
}

void print_unmatched(const CandidateFile& file) {
  constexpr size_t kMostShown = 50;
  if (file.unmatched.empty()) return;
  std::vector<NumberedLine> lines;
  for (const auto& [identity, line] : file.unmatched) lines.push_back(line);
  std::ranges::sort(lines, {}, &NumberedLine::number);
  print_out(
      fmt::format("{} of {} only in {}:\n", with_commas(lines.size()), counted(file.count, "candidate"), file.path));
  for (const NumberedLine& line : std::span(lines).first(std::min(lines.size(), kMostShown))) {
    print_out(fmt::format("{}:{}: {}\n", file.path, line.number, printable_line(line.text)));
  }
  if (lines.size() > kMostShown) print_out(fmt::format("... and {} more\n", with_commas(lines.size() - kMostShown)));
}

}  // namespace

SLUICE_COMMAND(diff, "Compare two files of candidates") {
  std::string first;
  std::string second;
  double tolerance = 0;
  line.require("A.jsonl", first, "");
  line.require("B.jsonl", second, "");
  line.add("--tolerance", tolerance, "The share by which measured floats may differ, as in 1e-4", "FLOAT");
  line.parse();
  if (tolerance < 0 || tolerance >= 1) throw InputError("--tolerance must be 0 or more, and under 1");
  CandidateFile a{first};
  CandidateFile b{second};
  for (bool more = true; more;) {
    more = match_next(a, b, tolerance);
    more = match_next(b, a, tolerance) || more;
  }
  if (a.unmatched.empty() && b.unmatched.empty())
    return print_out(fmt::format("both hold the same {}\n", counted(a.count, "candidate")));
  print_unmatched(a);
  print_unmatched(b);
  line.status = kExitFailure;
}

}  // namespace sluice
