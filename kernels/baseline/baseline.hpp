// What the benchmark holds Sluice against: one calorimeter event's greatest 5 x 5 sum, by the plainest means that
// are still fast, with the sizes fixed at compile time and no pipeline around them.
#pragma once

#include "sluice/kernels/device/device.hpp"

namespace sluice::baseline {

inline constexpr u32 kRows = 78;
inline constexpr u32 kColumns = 64;  // they wrap
inline constexpr u32 kWindow = 5;
inline constexpr u32 kTowers = kRows * kColumns;
inline constexpr u32 kSums = (kRows - kWindow + 1) * kColumns;

using Tower = std::uint16_t;

class EventMaximum : Immovable {
 public:
  virtual ~EventMaximum() = default;
  // For the GPU's, the event is in shared memory.
  virtual u32 of(const Tower* event) = 0;
};

// Separable loops, vectorised by the compiler for AVX2.
std::unique_ptr<EventMaximum> vectorised_loops();
// Copy in, one kernel, copy all the sums back, and the CPU finds the greatest.
std::unique_ptr<EventMaximum> plain_hybrid(Device& gpu);
// A kernel that polls for the event's address and answers in host memory.
std::unique_ptr<EventMaximum> bare_resident(Device& gpu);

}  // namespace sluice::baseline
