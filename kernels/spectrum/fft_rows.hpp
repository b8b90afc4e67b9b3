// The scratch memory of FFTs: the input rows, the output rows, and the library's work area.
#pragma once

#include "sluice/kernels/device/carver.hpp"
#include "sluice/kernels/spectrum/fft.hpp"
#include "sluice/kernels/spectrum/steps.hpp"

namespace sluice {

// There is room for whole batches, because a GPU transforms all of one. `Real` must be the FFT's own type.
template <class Real>
class FftRows {
 public:
  FftRows(const Fft& fft, u64 rows, Carver& scratch)
      : fft_(fft),
        batch_(fft.batch()),
        rows_(rows),
        input_(scratch.take<Pair<Real>>(ceil_to(rows, batch_.rows) * batch_.input_pitch)),
        output_(scratch.take<Pair<Real>>(ceil_to(rows, batch_.rows) * batch_.output_pitch)),
        work_(scratch.take<std::byte>(batch_.work_bytes)) {}

  [[nodiscard]] Pair<Real>* input() const { return input_; }
  [[nodiscard]] const Pair<Real>* output() const { return output_; }
  [[nodiscard]] u64 input_pitch() const { return batch_.input_pitch; }
  [[nodiscard]] u64 output_pitch() const { return batch_.output_pitch; }

  // It may overwrite the input.
  void transform(const Queue& queue) const {
    for (u64 row = 0; row < rows_; row += batch_.rows) {
      fft_.run(queue, std::min(batch_.rows, rows_ - row),
               reinterpret_cast<std::byte*>(input_ + (row * batch_.input_pitch)),
               reinterpret_cast<std::byte*>(output_ + (row * batch_.output_pitch)), work_);
    }
  }

  // For one whole batch on a GPU, whose forward FFTs leave their input alone.
  void transform_from(const Queue& queue, const std::byte* rows) const {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast)
    fft_.run(queue, rows_, const_cast<std::byte*>(rows), reinterpret_cast<std::byte*>(output_), work_);
  }

 private:
  const Fft& fft_;
  Fft::Batch batch_;
  u64 rows_;
  Pair<Real>* input_;
  Pair<Real>* output_;
  std::byte* work_;
};

}  // namespace sluice
