// Jets and pulses, for simulated noise and for real.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "sluice/pipeline/stream.hpp"

namespace sluice {

enum class Signal : std::uint8_t { none, jets, pulses };
constexpr auto enum_names(Signal /*tag*/) {
  return std::array<std::string_view, 3>{"none", "jets", "pulses"};
}

// A jet's centre, or a pulse's first and highest sample.
struct Injection {
  u64 frame;
  u64 cell;
};

// Rounds and saturates, as a digitizer does.
template <class T>
T digitize(double value) {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(value);
  } else {
    constexpr auto kLowest = static_cast<double>(std::numeric_limits<T>::min());
    constexpr auto kHighest = static_cast<double>(std::numeric_limits<T>::max());
    if (value >= kHighest) return std::numeric_limits<T>::max();
    value = std::max(value, kLowest);
    return static_cast<T>(value + std::copysign(0.5, value));
  }
}

class SignalShape {
 public:
  // A pulse lands on so many `channels`, from its own on.
  SignalShape(const StreamInfo& stream, Signal signal, double width, u64 channels);

  // That each lasts.
  [[nodiscard]] u64 frames() const { return signal_ == Signal::pulses && pulse_axis_ == 0 ? pulse_length_ : 1; }
  // Adds its part of the frame with this number.
  void add(const Injection& injection, double amplitude, u64 number, std::span<double> frame) const;

 private:
  void add_jet(u64 centre, double amplitude, std::span<double> frame) const;
  void add_pulse_in_record(u64 start, double amplitude, std::span<double> frame) const;
  [[nodiscard]] double pulse_at(double amplitude, u64 delay) const;
  [[nodiscard]] u64 stride_of(size_t axis) const;

  std::vector<Axis> axes_;
  Signal signal_;
  double width_;
  size_t pulse_axis_;
  u64 pulse_length_;
  u64 channels_;
};

}  // namespace sluice
