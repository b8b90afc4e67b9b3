#include "sluice/stages/sources/simulation.hpp"

#include <algorithm>
#include <boost/random/normal_distribution.hpp>
#include <cmath>
#include <numbers>

#include "sluice/kernels/base/split_mix.hpp"

namespace sluice {
namespace {

// SplitMix64. Unlike the standard engines it costs nothing to seed, which every frame does.
class FrameRandom {
 public:
  using result_type = u64;

  FrameRandom(u64 seed, u64 frame) : state_(mix_bits(mix_bits(seed) + frame)) {}

  static constexpr u64 min() { return 0; }
  static constexpr u64 max() { return kUnbounded; }
  u64 operator()() { return mix_bits(state_ += kSplitMixStep); }
  double uniform() { return static_cast<double>((*this)() >> 11U) * 0x1p-53; }

 private:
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

}  // namespace

Simulation::Simulation(StreamInfo stream, const SimulationSettings& settings)
    : stream_(std::move(stream)),
      settings_(settings),
      shape_(stream_, settings.inject, settings.width, settings.channels) {}

void Simulation::inject(u64 end, std::vector<Injection>& truth) {
  if (settings_.inject == Signal::none) return;
  std::erase_if(injections_, [&](const Injection& old) { return old.frame + shape_.frames() <= next_frame_; });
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
  auto oldest = std::ranges::lower_bound(injections_, begin - std::min(begin, shape_.frames()), {}, &Injection::frame);
  for (u64 number = begin; number < end; ++number) {
    FrameRandom random(settings_.seed, number);
    const Draw unused(random);
    fill_with_noise<T>(frame, settings_, random);

    while (oldest != injections_.end() && oldest->frame + shape_.frames() <= number) ++oldest;
    for (auto next = oldest; next != injections_.end() && next->frame <= number; ++next)
      shape_.add(*next, settings_.amplitude, number, frame);
    for (const DispersedPulse* pulse : pulses) pulse->add_to(number, frame);
    for (const DriftingTone& tone : settings_.tones) tone.add_to(number, frame);
    if (stream_.complex) {
      // Signals fill the first half, which becomes the real parts.
      for (size_t cell = 0; cell < frame.size() / 2; ++cell) {
        *samples++ = digitize<T>(frame[cell]);
        *samples++ = digitize<T>(frame[(frame.size() / 2) + cell]);
      }
    } else {
      for (const double sample : frame) *samples++ = digitize<T>(sample);
    }
  }
}

void Simulation::pass_over(u64 frames) {
  const u64 end = next_frame_ + frames;
  next_frame_ = std::max(next_frame_, saturating_sub(end, shape_.frames()));  // no earlier signal reaches past them
  std::vector<Injection> unused;
  inject(end, unused);
  next_frame_ = end;
}

void Simulation::generate(std::span<std::byte> frames, std::vector<Injection>& truth, Crew& crew) {
  constexpr u64 kTaskSamples = u64{1} << 15U;
  constexpr u64 kFramePadding = 8;  // so that no two threads share a cache line
  const u64 values = stream_.values();
  const u64 end = next_frame_ + (frames.size() / stream_.frame_bytes());
  const u64 task_frames = ceil_div(kTaskSamples, values);
  inject(end, truth);
  frames_.resize(crew.threads());
  crew.share_out(ceil_div(end - next_frame_, task_frames), [&](u64 task, u64 worker) {
    const u64 begin = next_frame_ + (task * task_frames);
    frames_[worker].resize(values + kFramePadding);
    visit_sample_type(stream_.type, [&]<class T>(T) {
      make_frames(begin, std::min(begin + task_frames, end), std::span(frames_[worker]).first(values),
                  reinterpret_cast<T*>(frames.data()) + (task * task_frames * values));
    });
  });
  next_frame_ = end;
}

}  // namespace sluice
