#pragma once

#include "sluice/kernels/chirp/power_search.hpp"
#include "sluice/kernels/spectrum/fft.hpp"
#include "sluice/kernels/spectrum/steps.hpp"

namespace sluice {

// The memory for the FFTs of any number of rows, which a GPU takes in whole batches.
class FftRows {
 public:
  FftRows(const Fft& fft, u64 rows, Carver& scratch)
      : fft_(fft),
        batch_(fft.batch()),
        rows_(rows),
        input_(scratch.take<Pair<float>>(ceil_to(rows, batch_.rows) * batch_.input_pitch)),
        output_(scratch.take<Pair<float>>(ceil_to(rows, batch_.rows) * batch_.output_pitch)),
        work_(scratch.take<std::byte>(batch_.work_bytes)) {}

  [[nodiscard]] Pair<float>* input() const { return input_; }
  [[nodiscard]] const Pair<float>* output() const { return output_; }

  void transform(const Queue& queue) const {
    for (u64 row = 0; row < rows_; row += batch_.rows) {
      fft_.run(queue, std::min(batch_.rows, rows_ - row),
               reinterpret_cast<std::byte*>(input_ + (row * batch_.input_pitch)),
               reinterpret_cast<std::byte*>(output_ + (row * batch_.output_pitch)), work_);
    }
  }

 private:
  const Fft& fft_;
  Fft::Batch batch_;
  u64 rows_;
  Pair<float>* input_;
  Pair<float>* output_;
  std::byte* work_;
};

}  // namespace sluice
