// Turns the samples of one study into the tables that the kernels read.
#pragma once

#include "sluice/kernels/device/carver.hpp"
#include "sluice/stages/detectors/scan/geography.hpp"

namespace sluice {

// In the same places on the host and the device.
struct StudyTables {
  StudyTables(Carver& memory, u64 cells, u64 bins)
      : counts(memory.take<u32>(cells)),
        baselines(memory.take<u64>(cells)),
        place_starts(memory.take<u64>(cells + 1)),
        place_guide(memory.take<u32>(cells)),
        time_starts(memory.take<u64>(bins + 1)),
        time_guide(memory.take<u32>(bins)) {}

  u32* counts;
  u64* baselines;
  u64* place_starts;
  u32* place_guide;
  u64* time_starts;
  u32* time_guide;
};

struct Study {
  Study() = default;
  // Fills the tables. Throws an InputError for a sample that is no count.
  Study(const ScanSettings& settings, const Geography& geography, const std::byte* samples, u64 first_frame,
        const StudyTables& tables);

  [[nodiscard]] NullModel null_model(const ScanSettings& settings, const StudyTables& tables) const;

  Scorer scorer;
  u64 cases_left_out = 0;  // where the baseline is 0
  u64 unseen_cases = 0;    // in a permutation, those before any run, which need not be drawn
  Draws draws;
  u32 place_guide_bits = 0;
  u32 time_guide_bits = 0;
};

}  // namespace sluice
