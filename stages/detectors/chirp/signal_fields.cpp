#include "sluice/stages/detectors/chirp/signal_fields.hpp"

#include <cmath>

namespace sluice {
namespace {

constexpr double kAbsent = std::numeric_limits<double>::quiet_NaN();

// What depends on a signal's kind.
struct Particulars {
  double seconds = 0;  // into the span
  double reach = 0;    // the seconds to either side of that whose samples make the signal
  double delay = kAbsent;
  double sigma = kAbsent;
  double chisqr = kAbsent;
  double null_chisqr = kAbsent;
  double max_power = kAbsent;
  double period = kAbsent;
  double snr = kAbsent;
  double thresh = kAbsent;
  i64 len_prof = -1;
};

Particulars particulars_of(const Finding& finding, const LengthTests& tests, const ChirpSettings& settings) {
  const double tick = tests.length / settings.sample_rate;
  const double middle = finding.place + 0.5;
  if (finding.kind == SignalKind::autocorr) return {middle * tick, tick / 2, finding.bin / settings.sample_rate};
  if (finding.kind == SignalKind::gaussian && tests.gaussians) {
    return {.seconds = middle * static_cast<float>(settings.duration()) / tests.gaussians->points,
            .reach = (tests.gaussians->edge + 0.5) * settings.duration() / tests.gaussians->points,
            .sigma = tests.gaussians->sigma,
            .chisqr = finding.chisqr,
            .null_chisqr = finding.null_chisqr,
            .max_power = finding.max_power};
  }
  if (finding.kind == SignalKind::triplet) {
    const double period = finding.detail / 2.0;
    return {.seconds = (middle + period) * tick, .reach = (period + 0.5) * tick, .period = period * tick};
  }
  if (finding.kind == SignalKind::pulse) {
    const FoldTrial trial = FoldPlan(tests.segments.width).trial(finding.detail);
    return {.seconds = (middle + std::floor(tests.segments.width / 2.0)) * tick,
            .reach = tests.segments.width / 2.0 * tick,
            .period = trial.period() * tick,
            .snr = finding.peak * std::sqrt(trial.terms()),
            .thresh = finding.threshold * std::sqrt(trial.terms()),
            .len_prof = trial.points()};
  }
  return {middle * tick, tick / 2};
}

// In Hz from bin 0.
double offset_of_bin(u32 bin, u32 length, const ChirpSettings& settings) {
  const bool is_below = bin >= length - (length / (2 * settings.ifft_len));
  return settings.sample_rate * (is_below ? static_cast<double>(bin) - length : bin) / length;
}

// A chirp that leaves the band comes back in at its other edge.
double aliased(double offset, const ChirpSettings& settings) {
  const double band = settings.sample_rate;
  const double above_edge = offset + (band / static_cast<double>(2 * settings.ifft_len));
  return above_edge >= 0 && above_edge <= band ? offset : offset - (band * std::floor(above_edge / band));
}

}  // namespace

std::vector<Field> signal_fields() {
  constexpr auto kKinds = enum_names(SignalKind{});
  std::vector<Field> fields{{"value", true},
                            {.name = "kind", .choices = {kKinds.begin(), kKinds.end()}},
                            {"fft_len"},
                            {"chirp_rate", true},
                            {"bin"},
                            {"freq", true},
                            {"detection_freq", true},
                            {"time_s", true},
                            {"peak_power", true},
                            {"mean_power", true}};
  for (const char* name :
       {"ra", "decl", "delay", "sigma", "chisqr", "null_chisqr", "max_power", "period", "snr", "thresh"})
    fields.push_back({.name = name, .is_real = true, .is_optional = true});
  fields.push_back({.name = "len_prof", .is_optional = true});
  fields.push_back({.name = "best", .is_mark = true});
  return fields;
}

void SignalWriter::write(const Finding& finding, u64 series, bool is_best) {
  const u64 pair = ReportOrder::pair_of(finding.standing.order);
  const u32 length = schedule.pairs()[pair].length;
  const double rate = schedule.rate_of(pair);
  const Particulars own = particulars_of(finding, schedule.tests_at(length), settings);
  // Beside a break, a span overlaps its neighbour, which reports what lies wholly in their common frames.
  const auto frame_at = [&](double seconds) {
    return span.first + static_cast<u64>(std::max(std::round(seconds * settings.sample_rate), 0.0));
  };
  if (frame_at(own.seconds + own.reach) <= span.begin || frame_at(own.seconds - own.reach) >= span.end) return;
  const double base = sky.base_of(series);
  const double offset = finding.kind == SignalKind::autocorr ? sky.middle_of(series) - base
                                                             : offset_of_bin(finding.bin, length, settings);
  const double seconds = (static_cast<double>(span.first) / settings.sample_rate) + own.seconds;
  const TrackPosition position = sky.position_at(seconds).value_or(TrackPosition{kAbsent, kAbsent});
  const u64 frame = std::min(frame_at(own.seconds), span.first + span.frames - 1);
  std::ranges::copy(std::initializer_list<Number>{number(finding.peak),
                                                  number(static_cast<u32>(finding.kind)),
                                                  number(length),
                                                  number(rate),
                                                  number(finding.bin),
                                                  number(base + offset),
                                                  number(base + aliased(offset + (rate * own.seconds), settings)),
                                                  number(seconds),
                                                  number(finding.peak),
                                                  number(finding.mean),
                                                  number(position.ra),
                                                  number(position.dec),
                                                  number(own.delay),
                                                  number(own.sigma),
                                                  number(own.chisqr),
                                                  number(own.null_chisqr),
                                                  number(own.max_power),
                                                  number(own.period),
                                                  number(own.snr),
                                                  number(own.thresh),
                                                  number(own.len_prof),
                                                  number(is_best)},
                    out.emit(frame, series, span.first + span.frames - 1, rank++, out.label_of(frame)));
}

}  // namespace sluice
