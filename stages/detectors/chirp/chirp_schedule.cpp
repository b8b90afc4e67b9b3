#include "sluice/stages/detectors/chirp/chirp_schedule.hpp"

#include <fmt/format.h>

#include <cmath>

namespace sluice {
namespace {

// Work is counted in samples that are dechirped and transformed.
constexpr double kWorkOfProductionUnit = 2.5e11;
constexpr double kMostChirpWork = 1e14;
constexpr double kMostPairWork = 2e10;  // a pair cannot be interrupted
constexpr double kWorkOfOneSum = 0.02;

double nearest(double value) {
  return std::floor(value + 0.5);
}

// SETI@home holds some quantities as floats, and which way a count rounds can depend on that.
double as_float(double value) {
  return static_cast<float>(value);
}

// What follows from the settings for each FFT length.
class LengthRules {
 public:
  LengthRules(const ChirpSettings& settings, double beam)
      : settings_(settings),
        span_(static_cast<double>(settings.span)),
        beam_(beam),
        crossing_(settings.duration() * beam / settings.true_angle_range),
        beams_(std::max(settings.true_angle_range / beam, 1.0) * settings.pulse_beams),
        shortest_folded_(std::ceil(span_ / (static_cast<double>(settings.pulse_max) * beams_))),
        longest_segmented_(std::min(std::floor(span_ / (static_cast<double>(settings.pulse_min) * beams_)),
                                    static_cast<double>(settings.pulse_fft_max))) {
    const double slew = settings.true_angle_range / settings.duration();
    drifting_ = settings.pot_min_slew <= slew && slew <= settings.pot_max_slew;
    for (u32 length = ChirpSettings::kShortestFft; length <= settings.span; length *= 2) {
      if ((settings.analysis_fft_lengths & length) == 0) continue;
      lengths_.push_back(length);
      if (length <= longest_segmented_ && pulse_can_reach_threshold(length)) longest_folded_ = length;
    }
  }

  [[nodiscard]] const std::vector<u32>& lengths() const { return lengths_; }

  // In Hz/s.
  [[nodiscard]] double chirp_step(u32 length) const {
    const double spectrum_seconds = length / settings_.sample_rate;
    double coherence = spectrum_seconds;
    if (has_gaussians(length)) {
      coherence = 2 * crossing_;
    } else if (length <= longest_segmented_ && length <= settings_.span / settings_.triplet_min) {
      coherence = std::min(crossing_, beam_ / settings_.pot_min_slew);
    }
    return settings_.chirp_resolution / (coherence * spectrum_seconds);
  }

  // Of each sign, beside 0. Negative if no limit holds for this length.
  [[nodiscard]] double chirp_steps(u32 length) const {
    const double step = chirp_step(length);
    double most = -1;
    for (size_t entry = 0; entry < settings_.chirp_limit.size(); ++entry) {
      if ((settings_.fft_len_flags[entry] & length) == 0) continue;
      const double steps = nearest(settings_.chirp_limit[entry] / step);
      most = std::max(most, steps * step <= settings_.chirp_limit[entry] ? steps : steps - 1);
    }
    return most;
  }

  // A Gaussian lasts two crossings and a pulse train one, so pulses need only every other chirp.
  [[nodiscard]] u64 steps_between_folds() const { return drifting_ ? 2 : 1; }

  [[nodiscard]] LengthTests tests_at(u32 length) const {
    const auto wanted = [&](SignalKind kind) { return settings_.looks_for(kind); };
    LengthTests tests{.length = length, .segments = segment_shape(length)};
    if (wanted(SignalKind::spike) && length >= std::ceil(settings_.spike_thresh))
      tests.spikes = {static_cast<float>(settings_.spike_thresh), static_cast<u32>(settings_.spikes_per_spectrum)};
    if (wanted(SignalKind::autocorr) && length == settings_.autocorr_fftlen)
      tests.autocorrelations = {static_cast<float>(settings_.autocorr_thresh),
                                static_cast<u32>(settings_.autocorr_per_spectrum)};
    if (wanted(SignalKind::gaussian) && has_gaussians(length)) tests.gaussians = gaussian_test();
    const u32 width = tests.segments.width;
    if (wanted(SignalKind::triplet) && width >= settings_.triplet_min &&
        width >= std::ceil(3 * settings_.triplet_thresh) && width <= settings_.triplet_max)
      tests.triplets = {static_cast<float>(settings_.triplet_thresh), static_cast<u32>(settings_.max_signals)};
    if (wanted(SignalKind::pulse) && length >= shortest_folded_ && length <= longest_folded_ && width > 0 &&
        (!drifting_ || has_gaussians(length)))
      tests.pulse_threshold = settings_.pulse_thresh;
    return tests;
  }

 private:
  [[nodiscard]] bool has_gaussians(u32 length) const {
    return drifting_ && length <= settings_.span / settings_.gauss_pot_length;
  }

  [[nodiscard]] bool pulse_can_reach_threshold(u32 length) const {
    const auto width = static_cast<u32>(nearest(span_ / length / beams_));
    return width > 1 && fold_threshold(settings_.pulse_thresh, 3, ((width / 2) + 1) / 2) <= width;
  }

  [[nodiscard]] SegmentShape segment_shape(u32 length) const {
    const double spectra = span_ / length;
    const double duration = as_float(settings_.duration());
    const double beams_a_second = as_float(as_float(settings_.true_angle_range / duration) / beam_);
    const double per_beam =
        beams_a_second * duration < settings_.pulse_beams ? spectra : spectra / duration / beams_a_second;
    const double width = std::min(nearest(per_beam * settings_.pulse_beams), spectra);
    const double advance = std::max(width - nearest(per_beam * settings_.pot_overlap_factor), 1.0);
    return {static_cast<u32>(width), static_cast<u32>(advance), static_cast<u32>(spectra)};
  }

  // Nothing if the beam is so wide that a profile has no position, or no points for a floor.
  [[nodiscard]] std::optional<GaussianTest> gaussian_test() const {
    constexpr double kSigmasInBeam = 2.35482;
    const auto points = static_cast<double>(settings_.gauss_pot_length);
    const double sigma = as_float(beam_ / kSigmasInBeam / (settings_.true_angle_range / points));
    const double edge = nearest(settings_.pot_t_offset * sigma);
    if (2 * edge >= points || (2 * nearest(sigma)) + 1 >= points - edge) return std::nullopt;
    return GaussianTest{static_cast<u32>(points),
                        static_cast<float>(sigma),
                        static_cast<u32>(nearest(sigma)),
                        static_cast<u32>(edge),
                        static_cast<float>(settings_.gauss_power_thresh),
                        static_cast<float>(settings_.gauss_peak_power_thresh),
                        static_cast<float>(settings_.gauss_chi_sq_thresh),
                        static_cast<float>(settings_.gauss_null_chi_sq_thresh)};
  }

  const ChirpSettings& settings_;
  double span_;
  double beam_;
  double crossing_;  // in seconds
  double beams_;     // the segments that a span would hold end to end
  double shortest_folded_;
  double longest_segmented_;
  u32 longest_folded_ = 0;
  bool drifting_ = false;
  std::vector<u32> lengths_;
};

double work_of_pair(const LengthTests& tests, bool has_pulses) {
  const double samples = static_cast<double>(tests.segments.spectra) * tests.length;
  if (!tests.triplets && !has_pulses) return samples;
  const double width = tests.segments.width;
  const double passes = has_pulses ? 4 + (width / 3) : 4;
  return samples + (kWorkOfOneSum * tests.segments.count() * tests.length * width * passes);
}

bool is_reasonable_work(const LengthRules& rules, u64 series, Checker& check) {
  double pairs = 0;
  double work = 0;
  for (const u32 length : rules.lengths()) {
    const double count = std::max((2 * rules.chirp_steps(length)) + 1, 0.0);
    const LengthTests tests = rules.tests_at(length);
    const double each = work_of_pair(tests, tests.pulse_threshold.has_value());
    if (count > 0 && each > kMostPairWork) {
      check.refuse(tests.pulse_threshold ? "pulse_max" : "pot_overlap_factor",
                   fmt::format("at length {}, each bin has {} segments of {} spectra, which is too much to search. "
                               "Lower pulse_max, triplet_max or pot_overlap_factor",
                               length, tests.segments.count(), tests.segments.width));
      return false;
    }
    pairs += count;
    work += count * each * static_cast<double>(series);
  }
  if (pairs == 0) {
    check.refuse("analysis_fft_lengths", "none of its lengths both fits in a span and is in fft_len_flags");
  } else if (pairs > ReportOrder::kMostPairs || !(work <= kMostChirpWork)) {
    check.refuse("chirp_limit",
                 fmt::format("that is {:.3g} pairs of chirp and length in each of {} series, about {:.3g} times the "
                             "work of a production unit. Lower chirp_limit, or raise chirp_resolution",
                             pairs, series, work / kWorkOfProductionUnit));
  }
  return check.clean();
}

}  // namespace

ChirpSchedule::ChirpSchedule(const ChirpSettings& settings, double beam, u64 series, Checker& check)
    : span_(settings.span) {
  const LengthRules rules(settings, beam);
  if (!is_reasonable_work(rules, series, check)) return;
  // Rates are rounded to the finest step, so that lengths share them.
  double grid = std::numeric_limits<double>::infinity();
  for (const u32 length : rules.lengths()) grid = std::min(grid, rules.chirp_step(length));

  struct Entry {
    double rate;
    u32 length;
    bool has_pulses;
  };
  std::vector<Entry> entries;
  for (const u32 length : rules.lengths()) {
    if (rules.chirp_steps(length) < 0) continue;
    const auto steps = static_cast<u64>(rules.chirp_steps(length));
    LengthTests& tests = lengths_.emplace_back(rules.tests_at(length));
    tests.pairs = (2 * steps) + 1;
    for (u64 step = 0; step <= steps; ++step) {
      const double rate = nearest(static_cast<double>(step) * rules.chirp_step(length) / grid) * grid;
      const bool has_pulses = tests.pulse_threshold && step % rules.steps_between_folds() == 0;
      entries.push_back({rate, length, has_pulses});
      if (step > 0) entries.push_back({-rate, length, has_pulses});
    }
  }
  std::ranges::stable_sort(entries, {},
                           [](const Entry& entry) { return std::pair(std::abs(entry.rate), entry.rate < 0); });
  for (const auto& [rate, length, has_pulses] : entries) {
    const double turns = as_float(rate) / 2 / (settings.sample_rate * settings.sample_rate);
    pairs_.push_back({turns, static_cast<u32>(pairs_.size()), length, has_pulses});
    rates_.push_back(rate);
  }
}

const LengthTests& ChirpSchedule::tests_at(u32 length) const {
  return *std::ranges::find(lengths_, length, &LengthTests::length);
}

std::span<const ChirpPair> ChirpSchedule::step_from(u64 first, u64 usual) const {
  const auto allowed = static_cast<double>(4 * usual * span_);
  const u64 last = std::min(first + usual, pairs_.size());
  u64 end = first;
  for (double work = 0; end < last && work < allowed; ++end)
    work += work_of_pair(tests_at(pairs_[end].length), pairs_[end].has_pulses);
  return pairs().subspan(first, end - first);
}

}  // namespace sluice
