#include "sluice/stages/sources/simulation.hpp"

#include <algorithm>
#include <boost/random/normal_distribution.hpp>
#include <cmath>
#include <limits>
#include <numbers>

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

// Gaussian deviates by table, four from each random number. The steps are 0.0013 or finer, which no 8-bit sample shows.
// The tails, where steps would be coarse, are drawn exactly.
class TabledNormal {
 public:
  TabledNormal() {
    double deviate = 0;
    for (u64 bin = kBins / 2; bin < kBins - kTailBins; ++bin) {
      deviate = quantile((static_cast<double>(bin) + 0.5) / kBins, deviate);
      table_[bin] = static_cast<float>(deviate);
      table_[kBins - 1 - bin] = -table_[bin];
    }
    tail_start_ = quantile(static_cast<double>(kBins - kTailBins) / kBins, deviate);
  }

  void fill(std::span<double> samples, double mean, double deviation, FrameRandom random) const {
    u64 bits = 0;
    for (size_t at = 0; at < samples.size(); ++at, bits /= kBins) {
      if (at % 4 == 0) bits = random();
      const u64 bin = bits % kBins;
      const bool in_tail = bin < kTailBins || bin >= kBins - kTailBins;
      samples[at] = mean + (deviation * (in_tail ? tail(random) * (bin < kTailBins ? -1 : 1) : table_[bin]));
    }
  }

 private:
  static constexpr u64 kBins = 65536;
  static constexpr u64 kTailBins = 256;

  // By Newton's method, from a guess that is near.
  static double quantile(double chance, double guess) {
    for (int step = 0; step < 2; ++step) {
      const double density = std::exp(-guess * guess / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
      guess -= ((std::erfc(-guess / std::numbers::sqrt2) / 2) - chance) / density;
    }
    return guess;
  }

  // Marsaglia's method.
  double tail(FrameRandom& random) const {
    for (;;) {
      const double deviate = std::sqrt((tail_start_ * tail_start_) - (2 * std::log(1 - random.uniform())));
      if (random.uniform() * deviate < tail_start_) return deviate;
    }
  }

  std::array<float, kBins> table_{};
  double tail_start_;
};

template <class T>
void fill_with_noise(std::span<double> samples, const SimulationSettings& settings, FrameRandom& random) {
  if constexpr (sizeof(T) == 1) {
    static const TabledNormal kNormal;
    kNormal.fill(samples, settings.baseline, settings.noise, random);
  } else {
    boost::random::normal_distribution<double> noise(settings.baseline, settings.noise);
    for (double& sample : samples) sample = noise(random);
  }
}

// Every frame draws these first, whether or not they are used.
struct Draw {
  double chance;
  u64 place;

  explicit Draw(FrameRandom& random) : chance(random.uniform()), place(random()) {}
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
      injection_frames_(settings.inject == Signal::pulses && pulse_axis_ == 0 ? pulse_length_ : 1) {}

u64 Simulation::stride_of(size_t axis) const {
  u64 stride = 1;
  while (++axis < stream_.axes.size()) stride *= stream_.axes[axis].length;
  return stride;
}

double Simulation::pulse_at(u64 delay) const {
  return settings_.amplitude * std::exp(-static_cast<double>(delay) / settings_.width);
}

void Simulation::add_jet(u64 centre, std::span<double> frame) const {
  const Axis& rows = stream_.axes[stream_.axes.size() - 2];
  const Axis& columns = stream_.axes.back();
  const u64 in_plane = centre % (rows.length * columns.length);
  const std::vector<Share> across = spread(columns, in_plane % columns.length, settings_.width);
  for (const Share& row : spread(rows, in_plane / columns.length, settings_.width)) {
    for (const Share& column : across) {
      frame[centre - in_plane + (row.index * columns.length) + column.index] +=
          settings_.amplitude * row.weight * column.weight;
    }
  }
}

void Simulation::add_pulse_in_record(u64 start, std::span<double> frame) const {
  const u64 stride = stride_of(pulse_axis_);
  const u64 length = stream_.axes[pulse_axis_].length;
  const u64 samples = std::min(pulse_length_, length - (start / stride % length));
  for (u64 delay = 0; delay < samples; ++delay) frame[start + (delay * stride)] += pulse_at(delay);
}

void Simulation::add_injection(const Injection& injection, u64 number, std::span<double> frame) const {
  if (settings_.inject == Signal::jets) return add_jet(injection.cell, frame);
  if (pulse_axis_ != 0) return add_pulse_in_record(injection.cell, frame);
  frame[injection.cell] += pulse_at(number - injection.frame);
}

void Simulation::inject(u64 end, std::vector<Injection>& truth) {
  if (settings_.inject == Signal::none) return;
  std::erase_if(injections_, [&](const Injection& old) { return old.frame + injection_frames_ <= next_frame_; });
  for (u64 number = next_frame_; number < end; ++number) {
    FrameRandom random(settings_.seed, number);
    if (const Draw draw(random); draw.chance < settings_.probability) {
      injections_.push_back({number, draw.place % stream_.cells()});
      truth.push_back(injections_.back());
    }
  }
}

template <class T>
void Simulation::make_frames(u64 begin, u64 end, std::span<double> frame, T* samples) const {
  std::vector<const DispersedPulse*> pulses;
  for (const DispersedPulse& pulse : settings_.dispersed) {
    if (pulse.touches(begin, end)) pulses.push_back(&pulse);
  }
  auto oldest =
      std::ranges::lower_bound(injections_, begin - std::min(begin, injection_frames_), {}, &Injection::frame);
  for (u64 number = begin; number < end; ++number) {
    FrameRandom random(settings_.seed, number);
    const Draw unused(random);
    fill_with_noise<T>(frame, settings_, random);

    while (oldest != injections_.end() && oldest->frame + injection_frames_ <= number) ++oldest;
    for (auto next = oldest; next != injections_.end() && next->frame <= number; ++next)
      add_injection(*next, number, frame);
    for (const DispersedPulse* pulse : pulses) pulse->add_to(number, frame);
    for (const DriftingTone& tone : settings_.tones) tone.add_to(number, frame);
    for (const double sample : frame) *samples++ = digitize<T>(sample);
  }
}

void Simulation::generate(std::span<std::byte> frames, std::vector<Injection>& truth, Crew& crew) {
  constexpr u64 kTaskSamples = u64{1} << 15U;
  constexpr u64 kFramePadding = 8;  // so that no two threads share a cache line
  const u64 cells = stream_.cells();
  const u64 end = next_frame_ + (frames.size() / stream_.frame_bytes());
  const u64 task_frames = ceil_div(kTaskSamples, cells);
  inject(end, truth);
  frames_.resize(crew.threads());
  crew.share_out(ceil_div(end - next_frame_, task_frames), [&](u64 task, u64 worker) {
    const u64 begin = next_frame_ + (task * task_frames);
    frames_[worker].resize(cells + kFramePadding);
    visit_sample_type(stream_.type, [&]<class T>(T) {
      make_frames(begin, std::min(begin + task_frames, end), std::span(frames_[worker]).first(cells),
                  reinterpret_cast<T*>(frames.data()) + (task * task_frames * cells));
    });
  });
  next_frame_ = end;
}

}  // namespace sluice
