// A candidate's numbers, the same in JSON, CSV, Python and expressions.
#pragma once

#include "sluice/pipeline/candidate.hpp"

namespace sluice {

// JSON has no infinity. This is a valid number that most readers take for one.
inline constexpr std::string_view kJsonInfinity = "1e999";

void append_integer(std::string& out, i128 value);
// The shortest text that reads back as the same double, and as a float. One that is not finite is as JSON has it.
void append_real(std::string& out, double value);
void append_coordinate(std::string& out, const Coordinate& coordinate, u64 index);
// What the text from append_coordinate() reads back as.
double coordinate_as_written(const Coordinate& coordinate, u64 index);

// A candidate's position on each axis.
std::array<u64, kMaxFrameAxes + 1> index_of(const Candidate& candidate, std::span<const Axis> axes);

// Gives frames their `mjd`.
struct Calendar {
  long double start_mjd;
  Coordinate seconds;

  // Of a schema or a stream. Nothing if it has no start, or its time is not in a unit of time.
  static std::optional<Calendar> of(const auto& described) {
    if (!described.start_mjd) return std::nullopt;  // as for a transform, whose schema has no axes
    const std::optional<Coordinate> seconds = described.axes[0].coordinate_in("s");
    return seconds ? std::optional(Calendar{*described.start_mjd, *seconds}) : std::nullopt;
  }
  [[nodiscard]] double mjd_at(u64 frame) const {
    return static_cast<double>(start_mjd + (seconds.at(frame) / kSecondsPerDay));
  }
};

}  // namespace sluice
