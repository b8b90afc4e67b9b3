// A row-major array that Python owns, with `time` as its first axis.
#pragma once

#include "sluice/kernels/device/device.hpp"
#include "sluice/pipeline/stream.hpp"

namespace sluice::python {

struct Samples {
  const std::byte* data = nullptr;
  SampleType type{};
  bool complex = false;
  std::vector<u64> shape;
  std::shared_ptr<Device> gpu;            // set if that is where it lies
  std::optional<StreamInfo> description;  // from its file
  std::string columns;                    // a table's names, as a text file's metadata has them

  [[nodiscard]] StreamInfo stream() const {
    StreamInfo described = StreamInfo::of_shape(type, {shape.begin() + 1, shape.end()}, shape[0]);
    described.complex = complex;
    if (description) {
      described.axes = description->axes;
      described.scale = description->scale;
      described.noise = description->noise;
      described.start_mjd = description->start_mjd;
      described.metadata = description->metadata;
    }
    if (!columns.empty()) described.metadata["columns"] = columns;
    return described;
  }
};

}  // namespace sluice::python
