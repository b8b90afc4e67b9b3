#include "sluice/stages/formats/satscan/study_counts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace sluice {
namespace {

// The population is linear between censuses, and constant outside them.
double people_on(const std::map<i64, double>& censuses, i64 day) {
  const auto after = censuses.lower_bound(day);
  if (after == censuses.begin()) return after->second;
  const auto before = std::prev(after);
  if (after == censuses.end()) return before->second;
  const double share = static_cast<double>(day - before->first) / static_cast<double>(after->first - before->first);
  return before->second + (share * (after->second - before->second));
}

double person_days(const std::map<i64, double>& censuses, i64 begin, i64 end) {
  double sum = 0;
  while (begin < end) {
    const auto next = censuses.upper_bound(begin);
    const i64 bend = next == censuses.end() ? end : std::min(next->first, end);
    sum += static_cast<double>(bend - begin) * (people_on(censuses, begin) + people_on(censuses, bend)) / 2;
    begin = bend;
  }
  return sum;
}

void require_words(Words words, size_t count, std::string_view names) {
  if (words.size() < count) throw InputError(fmt::format("expected {}, parted by spaces or tabs", names));
}

}  // namespace

StudyCounts::StudyCounts(const ParameterFile& parameters, const StudyPeriod& period, const Places& locations)
    : period_(period),
      locations_(locations),
      allows_other_dates_(parameters.integer("StudyPeriodCheckType", 0, 1, 0) == 1),
      allows_other_ids_(parameters.integer("GeographicalCoordinatesCheckType", 0, 1, 0) == 1) {
  for (const std::string& id : locations.ids) numbers_.emplace(id, numbers_.size());
}

std::optional<u64> StudyCounts::location_of(std::string_view id) const {
  if (const auto found = numbers_.find(id); found != numbers_.end()) return found->second;
  if (allows_other_ids_) return std::nullopt;
  throw InputError(
      fmt::format("location '{}' has no coordinates; GeographicalCoordinatesCheckType=1 leaves such records out",
                  id.substr(0, 40)));
}

std::string StudyCounts::class_in(Words covariates) {
  if (covariates_.value_or(covariates.size()) != covariates.size())
    throw InputError(fmt::format("it has {} covariates, and the first case has {}", covariates.size(), *covariates_));
  covariates_ = covariates.size();
  return fmt::format("{}", fmt::join(covariates, "\t"));
}

void StudyCounts::note_left_out(const std::filesystem::path& path, u64 records) {
  if (records == 0) return;
  doubts.push_back(fmt::format("{} has records outside the study or with no coordinates, which are left out: {}",
                               path.filename().string(), records));
}

std::vector<double> StudyCounts::read_counts(const std::filesystem::path& path, bool may_have_covariates) {
  const size_t own_words = period_.has_case_dates() ? 3 : 2;
  std::vector<double> counts(period_.bins() * numbers_.size());
  u64 left_out = 0;
  for_each_record(path, [&](Words words) {
    require_words(words, own_words, period_.has_case_dates() ? "an id, a count and a date" : "an id and a count");
    if (words.size() > own_words && !may_have_covariates)
      throw InputError(fmt::format("it has {} fields for {}; covariates are supported only in the Poisson model",
                                   words.size(), own_words));
    const auto count = static_cast<double>(integer_in(words[1], "the count"));
    if (count < 0) throw InputError("the count is negative");
    const std::optional<u64> bin = period_.has_case_dates() ? period_.bin_of_case(words[2]) : 0;
    if (!bin && !allows_other_dates_)
      throw InputError(
          fmt::format("{} is outside the study period; StudyPeriodCheckType=1 leaves such records out", words[2]));
    const std::optional<u64> location = location_of(words[0]);
    double& of_class = cases_of_class_[class_in(words.subspan(own_words))];
    if (bin && location) {
      counts[(*bin * numbers_.size()) + *location] += count;
      of_class += count;
    } else {
      ++left_out;
    }
  });
  note_left_out(path, left_out);
  if (std::ranges::max(counts) == 0) doubts.push_back(fmt::format("{} has no counts over 0", path.filename().string()));
  return counts;
}

StudyCounts::People StudyCounts::read_people(const std::filesystem::path& path) {
  People people;
  std::set<i64> days;
  u64 left_out = 0;
  for_each_record(path, [&](Words words) {
    require_words(words, 3, "an id, a date and a population");
    const i64 day = period_.day_of_census(words[1]);
    const double count = real_in(words[2], "the population");
    if (count < 0) throw InputError("the population is negative");
    const std::string of_class = class_in(words.subspan(3));
    const std::optional<u64> location = location_of(words[0]);
    left_out += location ? 0 : 1;
    if (!location) return;
    people[of_class][*location][day] += count;
    days.insert(day);
  });
  note_left_out(path, left_out);
  u64 missing = 0;
  for (auto& [name, of_class] : people) {
    for (auto& [location, censuses] : of_class) {
      for (const i64 day : days) missing += censuses.emplace(day, 0).second ? 1 : 0;
    }
  }
  if (missing != 0)
    doubts.push_back(
        fmt::format("{} lacks entries for some census dates, which count as 0: {}", path.filename().string(), missing));
  return people;
}

std::vector<double> StudyCounts::read_expected_cases(const std::filesystem::path& path,
                                                     const std::vector<double>& cases) {
  People people = read_people(path);
  std::vector<double> expected(cases.size());
  for (const auto& [name, class_cases] : cases_of_class_) {
    double whole = 0;
    for (const auto& [location, censuses] : people[name])
      whole += person_days(censuses, period_.edges().front(), period_.edges().back());
    if (class_cases == 0) continue;
    if (whole == 0)
      throw InputError(fmt::format("{}: there are cases but no population{}", path.string(),
                                   name.empty() ? "" : " with the covariates '" + name + "'"));
    for (const auto& [location, censuses] : people[name]) {
      for (u64 bin = 0; bin < period_.bins(); ++bin)
        expected[(bin * numbers_.size()) + location] +=
            class_cases * person_days(censuses, period_.edges()[bin], period_.edges()[bin + 1]) / whole;
    }
  }
  for (size_t cell = 0; cell < cases.size(); ++cell) {
    if (cases[cell] > 0 && expected[cell] == 0)
      throw InputError(fmt::format("{}: location '{}' has cases but no population in the bin from {}", path.string(),
                                   locations_.ids[cell % numbers_.size()],
                                   period_.name_of(period_.edges()[cell / numbers_.size()])));
  }
  return expected;
}

}  // namespace sluice
