#include "sluice/pipeline/calendar.hpp"

#include <fmt/chrono.h>

#include "sluice/pipeline/observations.hpp"

namespace sluice {

std::optional<Calendar> Calendar::of(const StreamInfo& stream) {
  const std::optional<Coordinate> seconds = stream.axes[0].coordinate_in("s");
  return stream.start_mjd && seconds ? std::optional(Calendar{*stream.start_mjd, *seconds}) : std::nullopt;
}

std::optional<Calendar> Calendar::of(const Schema& schema) {
  const bool gets_dates = schema.observations && schema.observations->brings_dates;
  if (schema.axes.empty() || (!schema.start_mjd && !gets_dates)) return std::nullopt;  // a transform has no axes
  const std::optional<Coordinate> seconds = schema.axes[0].coordinate_in("s");
  if (!seconds) return std::nullopt;
  return Calendar{schema.start_mjd.value_or(NAN), *seconds, gets_dates ? schema.observations : nullptr};
}

std::optional<long double> Calendar::date_of(Position position) const {
  std::optional<long double> start = position.restarts == 0 ? std::optional(start_mjd) : std::nullopt;
  if (observations) start = observations->start_mjd(position.restarts);
  if (start) *start += seconds.at(position.frame) / kSecondsPerDay;
  return start;
}

std::string format_utc(long double mjd) {
  using namespace std::chrono;
  constexpr long double kLatest = 2973483;  // the last day of 9999
  const microseconds time(std::llround((std::clamp(mjd, 0.0L, kLatest) - kMjdOf1970) * kSecondsPerDay * 1e6L));
  const seconds whole = floor<seconds>(time);
  return fmt::format("{:%FT%T}.{:06}", fmt::gmtime(whole.count()), (time - whole).count());
}

}  // namespace sluice
