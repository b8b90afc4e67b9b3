// Whether one file can follow another in the same stream, or stand beside it.
#pragma once

#include <fmt/format.h>

#include <cmath>
#include <sstream>

#include "sluice/pipeline/settings/words.hpp"
#include "sluice/stages/formats/format.hpp"

namespace sluice {

// To within a hundredth of a step along a frame's axis, and a part in 10^7 for the sample time.
inline bool same_positions(const Axis& one, const Axis& other, bool is_time) {
  if (!one.coordinate || !other.coordinate) return !one.coordinate && !other.coordinate;
  const Coordinate& ours = *one.coordinate;
  const Coordinate& theirs = *other.coordinate;
  if (ours.unit != theirs.unit || std::abs(ours.step - theirs.step) > std::abs(ours.step) * 1e-7) return false;
  return is_time || (ours.table == theirs.table && std::abs(ours.start - theirs.start) <= std::abs(ours.step) / 100);
}

// The names of a table's columns that are read, in lower case.
inline std::vector<std::string> column_names_of(const StreamInfo& table) {
  const auto listed = table.metadata.find(table.metadata.contains("chosen_columns") ? "chosen_columns" : "columns");
  std::istringstream list(listed == table.metadata.end() ? "" : lower_case(listed->second));
  std::vector<std::string> names;
  for (std::string name; std::getline(list >> std::ws, name, ',');) names.push_back(name);
  return names;
}

enum class Joining : std::uint8_t { in_a_row, stacked };

// Stacked files may differ in what they were tuned to or made from, and one may lack another's coordinates.
inline void refuse_unless_alike(const StreamInfo& next, const StreamInfo& first, const std::string& first_name,
                                Joining joining) {
  const bool stacked = joining == Joining::stacked;
  const auto refuse = [&](const std::string& ours, const std::string& theirs) {
    throw InputError(fmt::format("it holds {}, and cannot {} {} in '{}'", ours, stacked ? "be stacked with" : "follow",
                                 theirs, first_name));
  };
  if (next.type != first.type || next.complex != first.complex || next.frame_shape() != first.frame_shape())
    refuse(next.describe(), first.describe());
  if (next.packing != first.packing) refuse(next.describe(), "the differently packed " + first.describe());
  const auto worth = [](const StreamInfo& stream) {
    return stream.scale ? fmt::format("counts of {} {}", stream.scale->factor, stream.scale->unit) : "";
  };
  if (next.scale && first.scale && worth(next) != worth(first)) refuse(worth(next), worth(first));
  const std::vector<std::string> our_columns = column_names_of(next);
  const std::vector<std::string> their_columns = column_names_of(first);
  for (size_t column = 0; column < std::min(our_columns.size(), their_columns.size()); ++column) {
    if (our_columns[column] != their_columns[column] && std::ranges::count(their_columns, our_columns[column]) != 0) {
      throw InputError(fmt::format("its column '{}' is not where it is in '{}'; name the columns to read in 'columns'",
                                   our_columns[column], first_name));
    }
  }
  const auto positions = [](const Axis& axis) {
    if (!axis.coordinate) return axis.name + " with no coordinate";
    return fmt::format("{} from {} in steps of {} {}", axis.name, axis.coordinate->start, axis.coordinate->step,
                       axis.coordinate->unit);
  };
  for (size_t axis = 0; axis < first.axes.size(); ++axis) {
    if (stacked && (!next.axes[axis].coordinate || !first.axes[axis].coordinate)) continue;
    if (!same_positions(next.axes[axis], first.axes[axis], axis == 0))
      refuse(positions(next.axes[axis]), positions(first.axes[axis]));
  }
  for (const std::string key : {"work_unit", "study", "pol_type", "refdm", "centre_mhz", "threads"}) {
    if (stacked && key != "pol_type") continue;
    if (next.metadata.contains(key) && first.metadata.contains(key) && next.metadata.at(key) != first.metadata.at(key))
      refuse(key + " " + next.metadata.at(key), key + " " + first.metadata.at(key));
  }
}

// The seconds from one file's first frame to another's, where their dates or else their time axes tell.
inline std::optional<long double> seconds_between_starts(const StreamInfo& before, const StreamInfo& next) {
  const std::optional<Coordinate> ours = before.axes[0].coordinate_in("s");
  const std::optional<Coordinate> theirs = next.axes[0].coordinate_in("s");
  if (!ours || !theirs) return std::nullopt;
  const long double seconds = static_cast<long double>(theirs->start) - ours->start;
  if (before.start_mjd && next.start_mjd) return seconds + ((*next.start_mjd - *before.start_mjd) * kSecondsPerDay);
  if (before.start_mjd || next.start_mjd || theirs->start == 0) return std::nullopt;
  return seconds;
}

// The frames lost between the end of one file and the start of the next, or if negative, those that both hold.
// Files with no start times meet exactly.
inline i64 frames_between(const StreamInfo& before, const StreamInfo& next, const Seam& seam,
                          const std::string& before_name) {
  const std::optional<double> period = before.frame_seconds();
  const std::optional<long double> seconds = seconds_between_starts(before, next);
  if (!seconds || !period || before.frames() == kUnbounded) return 0;
  const long double frames = (*seconds / *period) - before.frames();
  const long double slack = std::max(0.5, seam.slack_seconds / *period);
  const u64 overlap = std::min(seam.overlap, before.frames());
  if (std::abs(frames + overlap) <= slack) return -static_cast<i64>(overlap);
  if (std::abs(frames) <= slack) return 0;
  if (frames > 0 && frames < 0x1p60L) return std::llround(frames);
  throw InputError(
      fmt::format("it begins {:.4g} s {} the end of '{}'. Give the files in order of time, or set 'ignore_times: true'",
                  static_cast<double>(std::abs(frames) * *period), frames < 0 ? "before" : "after", before_name));
}

}  // namespace sluice
