// Dates of frames.
#pragma once

#include "sluice/pipeline/candidate.hpp"

namespace sluice {

inline constexpr i64 kMjdOf1970 = 40587;

// Gives frames their `mjd`.
struct Calendar {
  long double start_mjd;  // of the first numbering; NaN if only `observations` will tell
  Coordinate seconds;
  std::shared_ptr<const Observations> observations{};  // if they bring dates

  // Nothing if there is no start, or time is not in a unit of time.
  static std::optional<Calendar> of(const StreamInfo& stream);
  static std::optional<Calendar> of(const Schema& schema);

  // In the first numbering.
  [[nodiscard]] double mjd_at(u64 frame) const {
    return static_cast<double>(start_mjd + (seconds.at(frame) / kSecondsPerDay));
  }
  // Nothing after a restart, unless the source has said when that numbering began.
  [[nodiscard]] std::optional<long double> date_of(Position position) const;
  [[nodiscard]] std::optional<double> mjd_of(const Candidate& candidate) const {
    return std::optional<double>(date_of({candidate.restarts, candidate.frame}));
  }
};

// As in "2024-01-31T23:59:00.123456", to the nearest microsecond.
std::string format_utc(long double mjd);

}  // namespace sluice
