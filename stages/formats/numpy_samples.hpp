// Converts frames for writing to NumPy files and arrays.
#pragma once

#include <algorithm>
#include <string_view>

#include "sluice/kernels/widen/row_scales.hpp"
#include "sluice/pipeline/stream.hpp"

namespace sluice {

// Gives a source's frames in a type that NumPy has: unpacked and scaled, and if complex, as floats.
class NumpySamples {
 public:
  explicit NumpySamples(const StreamInfo& source, bool keeps_complex_integers = false)
      : stream(source), source_(source) {
    stream.packing.reset();
    stream.scaled_row_frames.reset();
    if (source.complex && !is_float(source.type) && !keeps_complex_integers)
      stream.type = size_of(source.type) <= 2 ? SampleType::float32 : SampleType::float64;
    if (source.packing) table_ = source.packing->table(stream.type);
  }

  // It holds until the next call. Scaled rows need their block's first frame and tables.
  std::string_view of(const std::byte* samples, u64 frames, u64 first = 0, std::span<const std::byte> scales = {}) {
    const u64 bytes = frames * stream.frame_bytes();
    if (!source_.packing && stream.type == source_.type) return {reinterpret_cast<const char*>(samples), bytes};
    widened_.resize(bytes);
    const u64 count = frames * stream.values();
    if (source_.scaled_row_frames) {
      scale_frames(*source_.packing, {samples, first, frames, stream.cells(), scales},
                   reinterpret_cast<float*>(widened_.data()));
    } else if (source_.packing) {
      unpack(*queue_, *source_.packing, stream.type, {samples, table_.data(), widened_.data(), count});
    } else {
      stream.type == SampleType::float32 ? cast<float>(samples, count) : cast<double>(samples, count);
    }
    return {reinterpret_cast<const char*>(widened_.data()), bytes};
  }

  StreamInfo stream;

 private:
  template <class Real>
  void cast(const std::byte* samples, u64 count) {
    visit_sample_type(source_.type, [&]<class T>(T) {
      const auto* from = reinterpret_cast<const T*>(samples);
      std::transform(from, from + count, reinterpret_cast<Real*>(widened_.data()),
                     [](T value) { return static_cast<Real>(value); });
    });
  }

  StreamInfo source_;
  std::shared_ptr<Device> cpu_ = open_cpu();
  std::unique_ptr<Queue> queue_ = cpu_->make_queue();
  std::vector<std::byte> table_;
  std::vector<std::byte> widened_;
};

}  // namespace sluice
