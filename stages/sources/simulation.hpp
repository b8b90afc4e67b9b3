// Makes the frames of the `simulate` source.
#pragma once

#include <span>

#include "sluice/kernels/device/crew.hpp"
#include "sluice/stages/common/radio_signals.hpp"
#include "sluice/stages/common/signal_shape.hpp"

namespace sluice {

struct SimulationSettings {
  u64 seed = 1;
  double baseline = 0;
  double noise = 1;
  Signal inject = Signal::none;
  double probability = 0.01;
  double amplitude = 100;
  double width = 1;
  u64 channels = 1;
  std::vector<DispersedPulse> dispersed;
  std::vector<DriftingTone> tones;
};

// Gaussian noise with signals added. Each frame draws from a generator of its own, so the samples depend on the
// seed alone and not on how they are asked for.
class Simulation {
 public:
  Simulation(StreamInfo stream, const SimulationSettings& settings);

  // Makes the next frames, and appends what it injected into them to `truth`.
  void generate(std::span<std::byte> frames, std::vector<Injection>& truth, Crew& crew = lone_thread());
  // In place of that, for frames that are not wanted.
  void pass_over(u64 frames);

 private:
  // Enters the injections of the frames up to `end`.
  void inject(u64 end, std::vector<Injection>& truth);
  template <class T>
  void make_frames(u64 begin, u64 end, std::span<double> frame, T* samples) const;

  StreamInfo stream_;
  SimulationSettings settings_;
  SignalShape shape_;
  u64 next_frame_ = 0;
  std::vector<Injection> injections_;        // that reach the frames being made
  std::vector<std::vector<double>> frames_;  // one for each thread
};

}  // namespace sluice
