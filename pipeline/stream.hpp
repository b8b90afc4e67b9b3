#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sluice/kernels/sample_type.hpp"
#include "sluice/pipeline/settings/quantity.hpp"

namespace sluice {

// Physical positions along an axis: evenly spaced, or listed.
struct Coordinate {
  double start = 0;
  double step = 1;
  std::string unit;
  std::vector<double> table;

  [[nodiscard]] double at(u64 index) const {
    return table.empty() ? start + (step * static_cast<double>(index)) : table.at(index);
  }
};

struct Axis {
  std::string name;
  u64 length = 0;
  u64 first_index = 0;  // a window sum trims the ends, and indices stay those of its input
  bool wraps = false;
  std::optional<Coordinate> coordinate;

  // A length along this axis in samples. Throws an InputError if its unit does not suit.
  [[nodiscard]] long double samples_in(const Quantity& length_typed) const;
  // The same as a whole number of at least 1: the nearest, if it was typed in the axis's unit.
  [[nodiscard]] u64 whole_samples_in(const Quantity& length_typed) const;
  // The least whole number of samples that reaches it.
  [[nodiscard]] u64 samples_reaching(const Quantity& length_typed) const;
};

// What one count is worth. It changes no sample.
struct Scale {
  double factor = 1;
  std::string unit;
};

struct StreamInfo {
  SampleType type = SampleType::float32;
  // Time first. Its length is the number of frames where that is known beforehand, else kUnbounded.
  std::vector<Axis> axes{{.name = "time", .length = kUnbounded}};
  std::optional<Scale> scale;
  std::map<std::string, std::string> metadata;
  bool has_labels = false;  // whether any frame may

  // With the default axis names.
  static StreamInfo of_shape(SampleType type, const std::vector<u64>& frame_shape, u64 frames = kUnbounded);

  [[nodiscard]] u64 frames() const { return axes.front().length; }
  [[nodiscard]] std::vector<u64> frame_shape() const;
  [[nodiscard]] u64 cells() const;
  [[nodiscard]] u64 frame_bytes() const { return saturating_mul(cells(), size_of(type)); }

  [[nodiscard]] bool has_axis(std::string_view name) const;
  // These throw an InputError.
  [[nodiscard]] size_t find_axis(std::string_view name) const;
  [[nodiscard]] long double counts_in(const Quantity& level) const;

  // As in "uint16 [time, eta 78, phi 64]".
  [[nodiscard]] std::string describe() const;
};

// The event number and timestamp that a frame carries, where its source has them.
struct FrameLabel {
  u64 event = 0;
  u64 timestamp = 0;
  bool has_event = false;
  bool has_timestamp = false;
};

inline constexpr FrameLabel kNoLabel;

}  // namespace sluice
