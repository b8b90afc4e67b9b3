#include "sluice/stages/detectors/chirp/chirp_settings.hpp"

#include <fmt/format.h>

#include <bit>
#include <numeric>

#include "sluice/stages/common/streams.hpp"
#include "sluice/stages/detectors/metadata_defaults.hpp"

namespace sluice {
namespace {

constexpr u64 kShortestChirpSpan = 64;
constexpr u64 kLongestChirpSpan = u64{1} << ReportOrder::kItemBits;
constexpr double kTiny = 1e-9;
constexpr double kHuge = 1e9;

}  // namespace

void ChirpSettings::declare(Parameters& parameters) {
  const auto add = [&](const char* name, auto& target, double least, double most, const char* help) {
    parameters.add(name, target, help).between(least, most);
  };
  parameters.add("detectors", detectors, "The kinds of signal to look for. By default all five.");
  add("span", span, kShortestChirpSpan, kLongestChirpSpan,
      "The samples that are searched as one: a power of two, and no more than the input has. A work unit's "
      "`nsamples`.");
  add("max_signals", max_signals, 1, 10000, "A span's search ends, as an overflow, with this many signals.");
  parameters.add("best", best, "Whether each span also gives its best signal of each kind, however weak.");

  parameters.add("centre_mhz", centre_mhz, "The sky frequency of a steady phase. By default the stream's, or 0.");
  parameters.add("inverted", inverted, "Whether a rising phase is a lower frequency. By default as the stream says.");
  add("ifft_len", ifft_len, 1, 1024, "One bin in twice this many lies under the centre.");
  add("true_angle_range", true_angle_range, kTiny, 360, "The degrees that the beam moves during a span.");
  add("beam_width", beam_width, kTiny, 360, "In degrees.");
  add("center_freq", center_freq, kTiny, kHuge, "The MHz at which `beam_width` holds. By default the stream's own.");

  parameters.add("analysis_fft_lengths", analysis_fft_lengths, "The sum of the FFT lengths, each 8 or more.");
  add("chirp_limit", chirp_limit, 0, kHuge, "The fastest chirps, in Hz/s of either sign. By default `[30, 100]`.");
  parameters.add("fft_len_flags", fft_len_flags,
                 "For each limit, the sum of the lengths that it holds for. By default `[262136, 65528]`.");
  add("chirp_resolution", chirp_resolution, kTiny, kHuge,
      "The bins by which neighbouring chirps part in the time that a signal may last.");

  add("spike_thresh", spike_thresh, 0, kHuge, "A spike's power over the mean of its spectrum.");
  add("spikes_per_spectrum", spikes_per_spectrum, 0, 100, "The most that one spectrum reports.");
  add("autocorr_thresh", autocorr_thresh, 0, kHuge, "A lag's power over the mean.");
  add("autocorr_per_spectrum", autocorr_per_spectrum, 0, 100, "The most that one spectrum reports.");
  parameters.add("autocorr_fftlen", autocorr_fftlen, "The one length at which lags are searched, or 0.");

  add("gauss_pot_length", gauss_pot_length, 8, 256, "The points that a Gaussian is fitted to: a power of two.");
  add("gauss_power_thresh", gauss_power_thresh, 0, kHuge, "Some point must be this many times their mean.");
  add("gauss_peak_power_thresh", gauss_peak_power_thresh, 0, kHuge, "A Gaussian's height over its floor.");
  add("gauss_chi_sq_thresh", gauss_chi_sq_thresh, 0, kHuge, "The worst fit, as a reduced chi-square.");
  add("gauss_null_chi_sq_thresh", gauss_null_chi_sq_thresh, 0, kHuge, "The best fit of a flat line. 0 means 1.89.");
  add("pot_t_offset", pot_t_offset, 0, 256, "The sigmas at either end of a span in which no Gaussian is centred.");
  add("pot_min_slew", pot_min_slew, kTiny, kHuge,
      "Gaussians need a beam that moves at least this many degrees a second.");
  add("pot_max_slew", pot_max_slew, 0, kHuge, "And at most this many.");

  add("pulse_beams", pulse_beams, 0.01, 1000, "The beam crossings in a segment, which triplets and pulses lie within.");
  add("pot_overlap_factor", pot_overlap_factor, 0, 1000, "The beam crossings by which one segment overlaps the next.");
  add("triplet_thresh", triplet_thresh, 1, kHuge, "Each burst's power over the mean of its segment.");
  add("triplet_min", triplet_min, 1, kHuge, "The fewest spectra in a segment that is searched for triplets.");
  parameters.add("triplet_max", triplet_max, "The most.");
  add("pulse_thresh", pulse_thresh, 2, kHuge, "Minus the log of the chance that noise passes one fold.");
  add("pulse_display_thresh", pulse_display_thresh, 0, kHuge, "The least `snr` over `thresh` of a best pulse.");
  add("pulse_min", pulse_min, 1, kHuge, "The fewest spectra in a segment that is folded.");
  add("pulse_max", pulse_max, 1, kHuge, "The most.");
  parameters.add("pulse_fft_max", pulse_fft_max, "The longest FFT whose segments are folded.");
}

void ChirpSettings::complete(const StreamInfo& input, Checker& check) {
  Parameters parameters;
  declare(parameters);
  take_defaults_from_metadata(input, parameters, check, {{"span", "nsamples"}});
  if (!input.complex) {
    check.refuse("type", fmt::format("it searches complex samples, and its input is {}", input.describe()));
  } else if (const std::optional<double> seconds = input.frame_seconds()) {
    sample_rate = 1 / *seconds;
  } else {
    check.refuse(
        "type",
        "it needs the sample rate: give time a step in the source's 'axes', as in {name: time, step: 0.1, unit: ms}");
  }
  fit_span(input, check);
  pair_limits_with_flags(check);
  if (detectors.empty()) {
    for (size_t kind = 0; kind < kSignalKinds; ++kind) detectors.push_back(static_cast<SignalKind>(kind));
  }
  if (gauss_null_chi_sq_thresh == 0) gauss_null_chi_sq_thresh = 1.89;
  if (!std::has_single_bit(gauss_pot_length))
    check.refuse("gauss_pot_length", fmt::format("it must be a power of two, and is {}", gauss_pot_length));
  if (autocorr_fftlen != 0 && !std::has_single_bit(autocorr_fftlen))
    check.refuse("autocorr_fftlen", fmt::format("it must be a power of two or 0, and is {}", autocorr_fftlen));
  if (analysis_fft_lengths % kShortestFft != 0)
    check.refuse("analysis_fft_lengths", fmt::format("{} includes a length under 8", analysis_fft_lengths));
  if (pot_overlap_factor >= pulse_beams)
    check.refuse("pot_overlap_factor",
                 fmt::format("segments of {} beam crossings cannot overlap by {}", pulse_beams, pot_overlap_factor));
}

// The beam keeps its speed when the span is not the one that the angle was given for.
void ChirpSettings::fit_span(const StreamInfo& input, Checker& check) {
  if (!std::has_single_bit(span))
    return check.refuse("span", fmt::format("it must be a power of two, and is {}", span));
  const u64 asked = span;
  if (input.frames() < span && input.frames() >= kShortestChirpSpan) span = std::bit_floor(input.frames());
  if (!check.given("span")) return;
  if (span != asked)
    check.warn("span", fmt::format("the input has only {} frames, so the span is cut from {} to {} samples",
                                   input.frames(), asked, span));
  const std::optional<Quantity> of_header = parse_quantity(metadata_of(input, "nsamples"));
  const long double angle_samples = of_header && !check.given("true_angle_range") ? of_header->number : asked;
  true_angle_range *= static_cast<double>(span / angle_samples);
}

// A lone value goes with each of the other key's.
void ChirpSettings::pair_limits_with_flags(Checker& check) {
  if (chirp_limit.empty()) chirp_limit = {{30, 100}};
  if (fft_len_flags.empty()) fft_len_flags = {{262136, 65528}};
  if (chirp_limit.size() == 1) chirp_limit.resize(fft_len_flags.size(), chirp_limit[0]);
  if (fft_len_flags.size() == 1) fft_len_flags.resize(chirp_limit.size(), fft_len_flags[0]);
  if (chirp_limit.size() != fft_len_flags.size())
    check.refuse("chirp_limit", fmt::format("there are {} limits, and {} sets of lengths in fft_len_flags",
                                            chirp_limit.size(), fft_len_flags.size()));
  const u64 unflagged =
      analysis_fft_lengths & ~std::reduce(fft_len_flags.begin(), fft_len_flags.end(), u64{0}, std::bit_or());
  if (unflagged != 0 && check.given("analysis_fft_lengths"))
    check.warn("analysis_fft_lengths",
               fmt::format("length {} is not in fft_len_flags, so it is not searched", std::bit_floor(unflagged)));
}

}  // namespace sluice
