// What ranks must agree on, as text that can be compared and shown.
#pragma once

#include <fmt/format.h>

#include "sluice/pipeline/annotation.hpp"
#include "sluice/pipeline/frame_tap.hpp"
#include "sluice/pipeline/planning/plan.hpp"

namespace sluice::farm {

inline bool keeps_frames(Sink* sink) {
  const FrameTap* tap = sink != nullptr ? sink->frame_tap() : nullptr;
  return tap != nullptr && tap->reads_samples();
}

// Whether each rank with its own input runs this sink itself. Frames stay where they are, and a table for another
// program has no column for the rank.
inline bool stays_on_rank(Sink* sink) {
  return keeps_frames(sink) || (sink != nullptr && sink->has_fixed_columns());
}

inline std::string outline_of_input(const Plan& plan) {
  const StreamInfo& stream = plan.source_info.stream;
  return fmt::format("it is {}{}\nrun.on_gap is {}",
                     stream.frames() == kUnbounded ? "" : fmt::format("{} frames of ", stream.frames()),
                     stream.describe(), enum_name(plan.run.on_gap));
}

// The collector writes every rank's candidates by its own catalog. The text has a line for each fact that
// this relies on.
inline std::string outline_of_candidates(const Plan& plan) {
  std::string text;
  for (u32 number = 0; number < plan.catalog.size(); ++number) {
    const Schema& schema = plan.catalog[number];
    const auto add = [&](const std::string& fact) { text += fmt::format("stage '{}' has {}\n", schema.stage, fact); };
    if (schema.axes.empty()) continue;
    for (const Axis& axis : schema.axes) {
      if (&axis != schema.axes.data())
        add(fmt::format("{} places on '{}' from {}", axis.length, axis.name, axis.first_index));
      const Coordinate at = axis.coordinate.value_or(Coordinate{});
      add(fmt::format("'{}' from {} in steps of {} {}{}", axis.name, at.start, at.step, at.unit,
                      fmt::join(at.table, " ")));
    }
    text += fmt::format("source.start_mjd is {}\n", schema.start_mjd.value_or(0));
    add(fmt::format("a look-ahead of {} and a stride of {}", schema.lookahead, schema.stride));
    for (const Field& field : schema.fields)
      add(fmt::format("the {} field '{}' {}", field.is_real ? "real" : "whole", field.name,
                      fmt::join(field.flags, " ")));
    // A field with `as_json` is written from the stage's settings and its input's metadata.
    if (std::ranges::none_of(schema.fields, [](const Field& field) { return bool(field.as_json); })) continue;
    std::string origins = plan.document.find("stages")->items.at(number).spelling();
    for (const auto& [key, value] : schema.metadata) origins += key == kRunToken ? "" : key + value;
    add(fmt::format("settings, places and dates with the digest {:x}", std::hash<std::string>{}(origins)));
  }
  return text;
}

}  // namespace sluice::farm
