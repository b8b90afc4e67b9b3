#include "sluice/stages/formats/satscan/study_period.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <chrono>

namespace sluice {
namespace {

namespace calendar = std::chrono;

constexpr i64 kMostStudyUnits = 10'000'000;

i64 day_number(calendar::year_month_day date) {
  return calendar::sys_days(date).time_since_epoch().count();
}

calendar::year_month_day date_of(i64 day) {
  return calendar::sys_days(calendar::days(day));
}

i64 months_later(i64 day, i64 months) {
  const calendar::year_month_day date = date_of(day) + calendar::months(months);
  return day_number(date.ok() ? date : date.year() / date.month() / calendar::last);
}

// Empty unless the text is one to three numbers of up to four digits.
std::vector<std::string_view> parts_of_date(std::string_view text) {
  std::vector<std::string_view> parts;
  for (size_t at = 0; at <= text.size(); at += parts.back().size() + 1) {
    const std::string_view part = parts.emplace_back(text.substr(at, text.find_first_of("/-.*", at) - at));
    if (parts.size() > 3 || part.empty() || part.size() > 4 ||
        part.find_first_not_of("0123456789") != std::string_view::npos)
      return {};
  }
  // SaTScan also takes the year last, after the month.
  if (parts.back().size() == 4) std::rotate(parts.begin(), parts.end() - 1, parts.end());
  return parts;
}

}  // namespace

StudyPeriod::StudyPeriod(const ParameterFile& parameters, bool has_bins)
    : precision_(static_cast<Unit>(parameters.integer("PrecisionCaseTimes", 0, 4))) {
  const auto date_at = [&](const char* key) {
    const std::string& text = parameters.text(key);
    try {
      return date_in(text);
    } catch (const InputError& error) {
      parameters.refuse(key, error.what());
    }
  };
  edges_ = {date_at("StartDate").first, date_at("EndDate").end};
  if (edges_[1] <= edges_[0]) parameters.refuse("EndDate", "it is before StartDate");
  if (has_bins) lay_bins(parameters);
}

// They are laid backwards from the end, and what is left over joins the first.
void StudyPeriod::lay_bins(const ParameterFile& parameters) {
  if (!has_case_dates()) parameters.refuse("PrecisionCaseTimes", "a space-time analysis needs dates");
  const auto unit = static_cast<Unit>(parameters.integer("TimeAggregationUnits", 1, 4));
  if (unit > precision_ || (unit == Unit::generic) != (precision_ == Unit::generic))
    parameters.refuse("TimeAggregationUnits", "the cases' dates, by PrecisionCaseTimes, do not tell such units apart");
  const i64 begin = edges_[0];
  const i64 end = edges_[1];
  if (precision_ < Unit::day && (date_of(end).day() != calendar::day(1) ||
                                 (precision_ == Unit::year && date_of(end).month() != calendar::January)))
    parameters.refuse("EndDate", "it must end a year or a month, as the cases' dates are known only to that");
  if (end - begin > kMostStudyUnits) parameters.refuse("StartDate", "the study is over 10 million days or units long");

  const auto units_before_end = [&](i64 units) {
    return unit >= Unit::day ? end - units : months_later(end, -units * (unit == Unit::year ? 12 : 1));
  };
  units_in_bin_ = parameters.integer("TimeAggregationLength", 1, kMostStudyUnits, 1);
  for (whole_units_ = 0; units_before_end(whole_units_ + 1) >= begin;) ++whole_units_;
  const i64 bins = whole_units_ / units_in_bin_;
  if (bins < 2) parameters.refuse("TimeAggregationLength", "the study holds fewer than two such bins");
  edges_.resize(1);
  for (i64 later = bins - 1; later >= 0; --later) edges_.push_back(units_before_end(later * units_in_bin_));
}

StudyPeriod::Date StudyPeriod::date_in(std::string_view text) const {
  if (precision_ == Unit::generic) {
    const i64 unit = integer_in(text, "a generic time");
    return {unit, unit + 1, Unit::generic};
  }
  const std::vector<std::string_view> parts = parts_of_date(text);
  const auto part = [&](size_t index) {
    return index < parts.size() ? static_cast<int>(integer_in(parts[index], "a date")) : 1;
  };
  int year = part(0);
  const bool lacks_century = !parts.empty() && parts[0].size() <= 2;
  if (lacks_century && !edges_.empty()) {
    const int middle = static_cast<int>(date_of((edges_.front() + edges_.back()) / 2).year());
    year += (middle - year + 50) / 100 * 100;
  }
  const calendar::year_month_day date = calendar::year(year) / std::min(part(1), 13) / std::min(part(2), 32);
  if (parts.empty() || !date.ok() || (lacks_century && edges_.empty()))
    throw InputError(fmt::format("'{}' is not a date, as YYYY, YYYY/MM or YYYY/MM/DD", text.substr(0, 40)));
  const i64 first = day_number(date);
  const auto precision = static_cast<Unit>(parts.size());
  return {first, precision == Unit::day ? first + 1 : months_later(first, precision == Unit::year ? 12 : 1), precision};
}

std::optional<u64> StudyPeriod::bin_of_case(std::string_view date) const {
  const auto [first, end, precision] = date_in(date);
  if (precision < precision_)
    throw InputError(fmt::format("the date '{}' is less precise than PrecisionCaseTimes says", date));
  if (end <= edges_.front() || first >= edges_.back()) return std::nullopt;
  return std::upper_bound(edges_.begin() + 1, edges_.end(), first) - edges_.begin() - 1;
}

// A year stands for 1 July, and a month for its 15th.
i64 StudyPeriod::day_of_census(std::string_view date) const {
  const auto [first, end, precision] = date_in(date);
  if (precision == Unit::year) return months_later(first, 6);
  return precision == Unit::month ? first + 14 : first;
}

std::string StudyPeriod::name_of(i64 day) const {
  if (precision_ == Unit::generic) return std::to_string(day);
  const calendar::year_month_day date = date_of(day);
  return fmt::format("{:04}-{:02}-{:02}", static_cast<int>(date.year()), static_cast<unsigned>(date.month()),
                     static_cast<unsigned>(date.day()));
}

}  // namespace sluice
