// Declares and checks the settings of the chirp search.
#pragma once

#include "sluice/kernels/chirp/findings.hpp"
#include "sluice/pipeline/settings/checker.hpp"
#include "sluice/pipeline/settings/parameters.hpp"
#include "sluice/pipeline/stream.hpp"

namespace sluice {

constexpr auto enum_names(SignalKind /*tag*/) {
  return std::array<std::string_view, kSignalKinds>{"spike", "autocorr", "gaussian", "pulse", "triplet"};
}

// The keys of the chirp search. They are named as in a work unit's header, and default to production's values.
struct ChirpSettings {
  static constexpr u64 kShortestFft = 8;

  void declare(Parameters& parameters);
  // Takes from the stream what was not typed, and refuses values that do not go together.
  void complete(const StreamInfo& input, Checker& check);

  [[nodiscard]] bool looks_for(SignalKind kind) const { return std::ranges::count(detectors, kind) != 0; }
  [[nodiscard]] double duration() const { return static_cast<double>(span) / sample_rate; }

  OneOrMore<SignalKind> detectors;
  u64 span = u64{1} << 20U;
  u64 max_signals = 30;
  bool best = true;

  std::optional<double> centre_mhz;
  std::optional<bool> inverted;
  u64 ifft_len = 1;
  double true_angle_range = 0.44;
  double beam_width = 0.05;
  std::optional<double> center_freq;

  u64 analysis_fft_lengths = 262136;
  OneOrMore<double> chirp_limit;
  OneOrMore<u64> fft_len_flags;
  double chirp_resolution = 0.1665;

  double spike_thresh = 24;
  u64 spikes_per_spectrum = 1;
  double autocorr_thresh = 17.8;
  u64 autocorr_per_spectrum = 1;
  u64 autocorr_fftlen = 131072;

  u64 gauss_pot_length = 64;
  double gauss_power_thresh = 3;
  double gauss_peak_power_thresh = 3.2;
  double gauss_chi_sq_thresh = 1.42;
  double gauss_null_chi_sq_thresh = 2.25;
  double pot_t_offset = 1;
  double pot_min_slew = 0.0021;
  double pot_max_slew = 0.0105;

  double pot_overlap_factor = 0.5;
  double pulse_beams = 1;
  double triplet_thresh = 9.07;
  u64 triplet_min = 16;
  u64 triplet_max = 131072;
  double pulse_thresh = 20.07;
  double pulse_display_thresh = 0.5;
  u64 pulse_min = 16;
  u64 pulse_max = 40960;
  u64 pulse_fft_max = 8192;

  double sample_rate = 1;  // the stream's

 private:
  void fit_span(const StreamInfo& input, Checker& check);
  void pair_limits_with_flags(Checker& check);
};

}  // namespace sluice
