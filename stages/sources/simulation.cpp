#include "sluice/stages/sources/simulation.hpp"

#include <algorithm>
#include <boost/random/normal_distribution.hpp>
#include <cmath>
#include <limits>

namespace sluice {
namespace {

// SplitMix64. Unlike the standard engines it costs nothing to seed, which every frame does.
class FrameRandom {
 public:
  using result_type = u64;

  FrameRandom(u64 seed, u64 frame) : state_(mix(mix(seed) + frame)) {}

  static constexpr u64 min() { return 0; }
  static constexpr u64 max() { return kUnbounded; }
  u64 operator()() { return mix(state_ += 0x9e3779b97f4a7c15U); }
  double uniform() { return static_cast<double>((*this)() >> 11U) * 0x1p-53; }

 private:
  static u64 mix(u64 bits) {
    bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31U);
  }

  u64 state_;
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

struct Share {
  u64 index;
  double weight;
};

// A Gaussian out to three widths, with weights that add up to 1. What passes an open end is lost.
std::vector<Share> spread(const Axis& axis, u64 centre, double width) {
  const auto length = static_cast<i64>(axis.length);
  const i64 reach = std::min(static_cast<i64>(std::ceil(3 * width)), length);
  std::vector<Share> shares;
  double total = 0;
  for (i64 offset = -reach; offset <= reach; ++offset) {
    const double weight = std::exp(-0.5 * std::pow(static_cast<double>(offset) / width, 2));
    const i64 index = static_cast<i64>(centre) + offset;
    total += weight;
    if (axis.wraps || (index >= 0 && index < length))
      shares.push_back({static_cast<u64>((index + length) % length), weight});
  }
  for (Share& share : shares) share.weight /= total;
  return shares;
}

}  // namespace

Simulation::Simulation(StreamInfo stream, const SimulationSettings& settings)
    : stream_(std::move(stream)),
      settings_(settings),
      pulse_axis_(stream_.has_axis("sample") ? stream_.find_axis("sample") : 0),
      pulse_length_(static_cast<u64>(std::ceil(12 * settings.width))),
      frame_(stream_.cells()) {}

u64 Simulation::stride_of(size_t axis) const {
  u64 stride = 1;
  while (++axis < stream_.axes.size()) stride *= stream_.axes[axis].length;
  return stride;
}

double Simulation::pulse_at(u64 delay) const {
  return settings_.amplitude * std::exp(-static_cast<double>(delay) / settings_.width);
}

void Simulation::add_jet(u64 centre) {
  const Axis& rows = stream_.axes[stream_.axes.size() - 2];
  const Axis& columns = stream_.axes.back();
  const u64 in_plane = centre % (rows.length * columns.length);
  const std::vector<Share> across = spread(columns, in_plane % columns.length, settings_.width);
  for (const Share& row : spread(rows, in_plane / columns.length, settings_.width)) {
    for (const Share& column : across) {
      frame_[centre - in_plane + (row.index * columns.length) + column.index] +=
          settings_.amplitude * row.weight * column.weight;
    }
  }
}

void Simulation::add_pulse_in_record(u64 start) {
  const u64 stride = stride_of(pulse_axis_);
  const u64 length = stream_.axes[pulse_axis_].length;
  const u64 samples = std::min(pulse_length_, length - (start / stride % length));
  for (u64 delay = 0; delay < samples; ++delay) frame_[start + (delay * stride)] += pulse_at(delay);
}

void Simulation::add_pulses_in_time() {
  while (!decaying_.empty() && next_frame_ - decaying_.front().frame >= pulse_length_) decaying_.pop_front();
  for (const Injection& pulse : decaying_) frame_[pulse.cell] += pulse_at(next_frame_ - pulse.frame);
}

void Simulation::make_frame(std::vector<Injection>& truth) {
  FrameRandom random(settings_.seed, next_frame_);
  const bool injects = random.uniform() < settings_.probability && settings_.inject != Signal::none;
  const Injection injection{next_frame_, random() % frame_.size()};
  boost::random::normal_distribution<double> noise(settings_.baseline, settings_.noise);
  for (double& sample : frame_) sample = noise(random);

  if (injects) {
    truth.push_back(injection);
    if (settings_.inject == Signal::jets) {
      add_jet(injection.cell);
    } else if (pulse_axis_ != 0) {
      add_pulse_in_record(injection.cell);
    } else {
      decaying_.push_back(injection);
    }
  }
  add_pulses_in_time();
  ++next_frame_;
}

void Simulation::generate(std::span<std::byte> frames, std::vector<Injection>& truth) {
  visit_sample_type(stream_.type, [&]<class T>(T) {
    T* sample = reinterpret_cast<T*>(frames.data());
    for (u64 left = frames.size() / stream_.frame_bytes(); left > 0; --left) {
      make_frame(truth);
      sample = std::ranges::transform(frame_, sample, digitize<T>).out;
    }
  });
}

}  // namespace sluice
