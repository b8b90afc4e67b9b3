// What a stream is: its samples, axes and noise, and the positions and labels of its frames.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sluice/kernels/widen/packing.hpp"
#include "sluice/pipeline/settings/quantity.hpp"
#include "sluice/pipeline/table.hpp"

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
  // Where each index is a trial track through the data, such as a DM: the frames from the track's start to its end.
  std::vector<u64> sweep;

  [[nodiscard]] u64 longest_sweep() const { return sweep.empty() ? 0 : std::ranges::max(sweep); }
  // The coordinate in this unit, if it has one that converts.
  [[nodiscard]] std::optional<Coordinate> coordinate_in(std::string_view unit) const;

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

class NoiseModel;
struct SourcePreview;

// What is known of a stream's noise, so that a level can be set from a rate of false alarms: what it was at the source,
// and what each stage has done to it since. Nothing is worked out until a stage asks a NoiseModel.
struct Noise {
  using Step = std::function<void(NoiseModel&)>;
  static constexpr double kGaussian = 1e18;  // powers

  std::optional<double> deviation;  // about a mean of 0
  std::optional<double> powers;     // of complex Gaussians, in each sample
  // Where those are not stated, and the samples are spectra. If neither is known, the noise counts as Gaussian.
  std::optional<double> powers_of_each_polarisation;
  std::vector<Step> steps;
  std::shared_ptr<const SourcePreview> preview;  // to check the assumed law against

  void then(Step step) { steps.push_back(std::move(step)); }
};

struct StreamInfo {
  SampleType type = SampleType::float32;
  bool complex = false;  // a sample is two values of that type, the real part first
  // The bits, the sign included, that int32 samples really need. The planner sets it from Transform::Description.
  u64 int32_bits = 32;
  // Only a source's stream is packed, and a frame is whole bytes. The planner unpacks it on the device.
  std::optional<Packing> packing;
  // Set if packed samples are to be scaled by tables that travel with their blocks: the fewest frames that one holds
  // for.
  std::optional<u64> scaled_row_frames;
  // Time first. Its length is the number of frames where that is known beforehand, else kUnbounded.
  std::vector<Axis> axes{{.name = "time", .length = kUnbounded}};
  std::optional<Scale> scale;
  Noise noise;
  std::optional<TableInfo> table;        // if set, its frames hold rows, and `type` means nothing
  std::optional<long double> start_mjd;  // where the time coordinate is 0
  std::map<std::string, std::string> metadata;
  bool has_labels = false;  // whether any frame may
  bool has_holes = false;   // whether a source may call BlockWriter::mark_hole()

  // With the default axis names.
  static StreamInfo of_shape(SampleType type, const std::vector<u64>& frame_shape, u64 frames = kUnbounded);

  [[nodiscard]] u64 frames() const { return axes.front().length; }
  [[nodiscard]] std::vector<u64> frame_shape() const;
  [[nodiscard]] u64 cells() const;
  [[nodiscard]] u64 values() const { return saturating_mul(cells(), complex ? 2 : 1); }
  [[nodiscard]] u64 integer_bits() const { return type == SampleType::int32 ? int32_bits : 8 * size_of(type); }
  [[nodiscard]] u64 frame_bytes() const {
    if (table) return table->frame_bytes();
    return packing ? saturating_mul(values(), packing->bits) / 8 : saturating_mul(values(), size_of(type));
  }
  // The time from one frame to the next, where the time axis gives it.
  [[nodiscard]] std::optional<double> frame_seconds() const;

  // The sample time times the channel width, if the samples may be spectra: the powers that each one sums.
  [[nodiscard]] std::optional<double> time_bandwidth() const;

  [[nodiscard]] bool has_axis(std::string_view name) const;
  // These throw an InputError.
  [[nodiscard]] size_t find_axis(std::string_view name) const;
  [[nodiscard]] long double counts_in(const Quantity& level) const;

  // As in "uint16 [time, eta 78, phi 64]" or "complex int8 in 4 bits [time, pol 2]".
  [[nodiscard]] std::string describe() const;
};

// Cells of some frames that never came, such as one beam's or one sub-band's. The ends are exclusive.
struct Hole {
  u64 first_frame = 0;
  u64 end_frame = 0;
  u64 first_cell = 0;
  u64 end_cell = 0;
};

// A source frame. Numbers begin again when a sender restarts.
struct Position {
  u64 restarts = 0;
  u64 frame = 0;

  auto operator<=>(const Position&) const = default;
};

// The event number and timestamp that a frame carries, where its source has them.
struct FrameLabel {
  u64 event = 0;
  u64 timestamp = 0;
  bool has_event = false;
  bool has_timestamp = false;
  bool near_gap = false;    // a candidate's: it was made from frames of which some were masked
  std::uint8_t column = 0;  // a candidate's: the index that the stream's column holds at its sample
  u32 restarts_since = 0;   // a candidate's: those of the sender between its frame and its decision
};

inline constexpr FrameLabel kNoLabel;

}  // namespace sluice
