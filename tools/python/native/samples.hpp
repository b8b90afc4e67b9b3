// A row-major array that Python owns, with `time` as its first axis.
#pragma once

#include <numeric>

#include "sluice/kernels/device/device.hpp"
#include "sluice/stages/recording/description.hpp"

namespace sluice::python {

struct Samples {
  const std::byte* data = nullptr;
  SampleType type{};
  bool complex = false;
  std::vector<u64> shape;
  std::shared_ptr<Device> gpu;  // set if that is where it lies
  std::string description;      // from its file: a recording's, for an array of this very shape
  std::string columns;          // a table's names, as a text file's metadata has them

  // All that a plan may depend on.
  [[nodiscard]] auto layout() const {
    return std::tuple_cat(std::tuple(gpu != nullptr), std::tie(type, complex, shape, description, columns));
  }
  [[nodiscard]] u64 count() const { return std::reduce(shape.begin(), shape.end(), u64{1}, std::multiplies()); }
  [[nodiscard]] u64 bytes() const { return count() * size_of(type) * (complex ? 2 : 1); }

  [[nodiscard]] StreamInfo stream() const {
    StreamInfo described = StreamInfo::of_shape(type, {shape.begin() + 1, shape.end()}, shape[0]);
    described.complex = complex;
    if (!description.empty()) {
      const StreamInfo file = recording::Description::from_json(description).stream;
      std::tie(described.axes, described.scale, described.noise, described.start_mjd, described.metadata) =
          std::tie(file.axes, file.scale, file.noise, file.start_mjd, file.metadata);
    }
    if (!columns.empty()) described.metadata["columns"] = columns;
    return described;
  }
};

}  // namespace sluice::python
