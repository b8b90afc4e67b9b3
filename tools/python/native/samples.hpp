#pragma once

#include "sluice/kernels/device/device.hpp"
#include "sluice/pipeline/stream.hpp"

namespace sluice::python {

// A row-major array that Python owns, with `time` as its first axis.
struct Samples {
  const std::byte* data = nullptr;
  SampleType type{};
  bool complex = false;
  std::vector<u64> shape;
  std::shared_ptr<Device> gpu;  // set if that is where it lies

  [[nodiscard]] StreamInfo stream() const {
    StreamInfo described = StreamInfo::of_shape(type, {shape.begin() + 1, shape.end()}, shape[0]);
    described.complex = complex;
    return described;
  }
};

}  // namespace sluice::python
