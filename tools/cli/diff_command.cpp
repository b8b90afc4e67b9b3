#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <utility>

#include "sluice/pipeline/text/printable.hpp"
#include "sluice/stages/sinks/json_lines.hpp"
#include "sluice/tools/cli/command.hpp"
#include "sluice/tools/cli/console.hpp"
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

// So that 8.0 equals 8.
void normalise_numbers(SortedJson& json) {
  if (json.is_structured()) {
    for (SortedJson& item : json) normalise_numbers(item);
  } else if (json.is_number_float()) {
    const auto real = json.get<double>();
    if (std::abs(real) < 0x1p63 && real == std::trunc(real)) json = static_cast<i64>(real);
  }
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

struct Line {
  u64 number = 0;
  std::string text;
  std::vector<SortedJson> measurements;  // under a tolerance, these are left out of its identity
};

class CandidateFile {
 public:
  explicit CandidateFile(const std::string& path) : path_(path), lines_(path) {}

  // Returns false at the end. Blank lines are passed over.
  bool next() {
    if (!lines_.next(line_.text)) return false;
    line_.number = lines_.origin().line;
    ++count_;
    return true;
  }

  // The same for equal candidates, whatever their spacing, key order and `seq`.
  [[nodiscard]] std::string identity(bool is_exact) {
    SortedJson json = SortedJson::parse(with_huge_numbers_quoted(line_.text), nullptr, /*allow_exceptions=*/false);
    if (!json.is_object())
      throw InputError({path_, static_cast<int>(line_.number)},
                       "this line is not a candidate: expected one JSON object, as in JSON Lines");
    json.erase("seq");
    if (!is_exact) line_.measurements = take_measurements(json);
    normalise_numbers(json);
    return json.dump();
  }

  [[nodiscard]] const Line& line() const { return line_; }
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] u64 count() const { return count_; }

  // Those not yet met in the other file. Files in the same order leave it empty, so memory stays flat.
  std::multimap<std::string, Line> unmatched;

 private:
  std::string path_;
  CandidateLines lines_;
  Line line_;
  u64 count_ = 0;
};

bool match_next(CandidateFile& file, CandidateFile& other, double tolerance) {
  if (!file.next()) return false;
  std::string identity = file.identity(tolerance == 0);
  const auto [first, last] = other.unmatched.equal_range(identity);
  const auto match = std::find_if(first, last, [&](const auto& entry) {
    return std::ranges::equal(entry.second.measurements, file.line().measurements,
                              [&](const SortedJson& a, const SortedJson& b) { return agree(a, b, tolerance); });
  });
  if (match != last) {
    other.unmatched.erase(match);
  } else {
    file.unmatched.emplace(std::move(identity), file.line());
  }
  return true;
}

void print_unmatched(const CandidateFile& file) {
  constexpr size_t kMostShown = 50;
  if (file.unmatched.empty()) return;
  std::vector<Line> lines;
  for (const auto& [identity, line] : file.unmatched) lines.push_back(line);
  std::ranges::sort(lines, {}, &Line::number);
  print_out(fmt::format("{} of {} only in {}:\n", with_commas(lines.size()), counted(file.count(), "candidate"),
                        file.path()));
  for (const Line& line : std::span(lines).first(std::min(lines.size(), kMostShown))) {
    print_out(fmt::format("{}:{}: {}\n", file.path(), line.number, printable_line(line.text)));
  }
  if (lines.size() > kMostShown) print_out(fmt::format("... and {} more\n", with_commas(lines.size() - kMostShown)));
}

class DiffCommand final : public Command {
 public:
  std::vector<Option> options() override {
    return {{"A.jsonl", &first_, "", "", /*required=*/true},
            {"B.jsonl", &second_, "", "", /*required=*/true},
            {"--tolerance", &tolerance_, "The share by which measured floats may differ, as in 1e-4", "FLOAT"}};
  }

  int run() override {
    if (std::isnan(tolerance_) || tolerance_ < 0 || tolerance_ >= 1)
      throw InputError("--tolerance must be 0 or more, and under 1");
    CandidateFile a(first_);
    CandidateFile b(second_);
    for (bool more = true; more;) {
      more = match_next(a, b, tolerance_);
      more = match_next(b, a, tolerance_) || more;
    }
    if (a.unmatched.empty() && b.unmatched.empty()) {
      print_out(fmt::format("both hold the same {}\n", counted(a.count(), "candidate")));
      return kExitDone;
    }
    print_unmatched(a);
    print_unmatched(b);
    return kExitFailure;
  }

 private:
  std::string first_;
  std::string second_;
  double tolerance_ = 0;
};

const CommandRegistration<DiffCommand> kRegistration("diff", "Compare two files of candidates");

}  // namespace
}  // namespace sluice
