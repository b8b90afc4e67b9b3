// The parameters that name a source's axes and give them coordinates and units.
#pragma once

#include "sluice/pipeline/component.hpp"
#include "sluice/pipeline/stream.hpp"

namespace sluice {

// One entry of `axes`: a name alone, or a map.
struct AxisLabel {
  std::string name;
  bool wrap = false;
  std::optional<double> start;
  std::optional<double> step;
  std::string unit;
  std::vector<double> values;
  Origin origin;

  void declare(Parameters& parameters);
  [[nodiscard]] bool has_coordinate() const { return start || step || !unit.empty() || !values.empty(); }
  void drop_coordinate() { *this = {.name = name, .wrap = wrap, .origin = origin}; }
};

template <>
struct Reader<AxisLabel> {
  static AxisLabel read(const Value& value);
  static std::string type() { return "axis"; }
};

template <>
struct Reader<Scale> {
  static Scale read(const Value& value);
  static std::string type() { return "{factor, unit}"; }
  static std::string show(const Scale& /*scale*/) { return ""; }
};

// The keys with which every source says what its numbers mean.
class StreamLabels {
 public:
  void declare(Parameters& parameters);
  // Lets axes that describe one file describe a stack of them.
  void make_room_for_stack(const StreamInfo& stream);
  // Drops the labels that were inherited from a source with frames of `replaced_shape`, and are not true of the data.
  void keep_what_suits(const StreamInfo& data, const std::optional<std::vector<u64>>& replaced_shape, Checker& check);
  // Returns false if the axes are wrong, so that stages are not blamed for naming them.
  bool apply(StreamInfo& stream, Checker& check) const;

 private:
  void drop_simulated_coordinates(const StreamInfo& data, Checker& check);
  void drop_coordinates_of_other_lengths(const StreamInfo& data, const std::vector<u64>& shape, Checker& check);
  bool apply_axes(StreamInfo& stream, Checker& check) const;

  std::vector<AxisLabel> axes_;
  std::optional<Scale> scale_;
  std::optional<double> start_mjd_;
};

}  // namespace sluice
