// Turns findings into candidates, with times, frequencies and positions.
#pragma once

#include "sluice/pipeline/stage.hpp"
#include "sluice/stages/detectors/chirp/chirp_schedule.hpp"
#include "sluice/stages/detectors/chirp/sky.hpp"

namespace sluice {

std::vector<Field> signal_fields();

// For the signals of one span, in the order that they are to be put out.
struct SignalWriter {
  const ChirpSettings& settings;
  const ChirpSchedule& schedule;
  const Sky& sky;
  const Window& span;
  Emitter& out;
  u32 rank = 0;

  void write(const Finding& finding, u64 series, bool is_best);
};

}  // namespace sluice
