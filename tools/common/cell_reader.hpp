// A source's samples as one real number for each cell, to draw or to take a level from.
#pragma once

#include <cmath>

#include "sluice/kernels/noise/median.hpp"
#include "sluice/stages/formats/numpy_samples.hpp"

namespace sluice {

class CellReader {
 public:
  explicit CellReader(const StreamInfo& source) : samples_(source) {}

  // Calls `use` with each cell's value in turn, which for a complex sample is its power. Scaled rows need the frame's
  // number and its block's tables.
  template <class Use>
  void read(const std::byte* frame, const Use& use, u64 number = 0, std::span<const std::byte> scales = {}) {
    const StreamInfo& stream = samples_.stream;
    visit_sample_type(stream.type, [&]<class T>(T) {
      const auto* values = reinterpret_cast<const T*>(samples_.of(frame, 1, number, scales).data());
      for (u64 left = stream.cells(); left > 0; --left) {
        const auto value = static_cast<double>(*values++);
        use(stream.complex ? (value * value) + std::pow(static_cast<double>(*values++), 2) : value);
      }
    });
  }

 private:
  NumpySamples samples_;
};

// NaNs and infinities are passed over. With nothing else, it is 0.
inline double finite_median(std::vector<double> values) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  return values.empty() ? 0 : median_in_place(values);
}

}  // namespace sluice
