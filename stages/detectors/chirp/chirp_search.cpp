#include <fmt/format.h>

#include <utility>

#include "sluice/pipeline/registry.hpp"
#include "sluice/pipeline/span_search.hpp"
#include "sluice/stages/common/fft_kernels.hpp"
#include "sluice/stages/detectors/chirp/signal_fields.hpp"
#include "sluice/stages/detectors/chirp/signal_list.hpp"

namespace sluice {
namespace {

class ChirpSearch final : public SpanSearch {
 public:
  void declare(Parameters& parameters) override { settings_.declare(parameters); }

  [[nodiscard]] bool takes_complex() const override { return true; }
  [[nodiscard]] bool uses_crew() const override { return true; }
  [[nodiscard]] Preference preference() const override { return Preference::per_device; }

  [[nodiscard]] Traits traits() const override { return {.uses_fft = true}; }

  Description plan(const StreamInfo& input, Checker& check) override {
    origin_ = check.origin("type");
    type_ = input.type;
    series_ = input.cells();
    settings_.complete(input, check);
    sky_ = std::make_unique<Sky>(input, settings_, check);
    if (check.clean()) schedule_ = std::make_unique<ChirpSchedule>(settings_, sky_->beam(), series_, check);
    if (check.clean() && check.given("detectors")) warn_of_idle_detectors(check);
    return {.fields = signal_fields(), .reach = reach_of(settings_.span)};
  }

  Needs prepare(Form form, u64 /*most_frames*/) override {
    const bool on_gpu = form != Form::cpu;
    bank_ = plan_kernels<ChirpBank>("chirp_search", origin_, on_gpu, settings_.span, schedule_->lengths(),
                                    settings_.max_signals);
    Needs needs{.scratch_bytes = bank_->scratch_bytes(),
                .constants = bank_->constants(),
                .state_bytes =
                    (series_ * (sizeof(SignalList) + (settings_.max_signals * sizeof(Finding)))) + schedule_->bytes(),
                .piece_bytes = bank_->page_bytes()};
    (on_gpu ? needs.scratch_bytes : needs.scratch_bytes_per_thread) += bank_->worker_bytes();
    return needs;
  }

  void open(const Window& /*span*/) override {
    lists_.assign(series_, {settings_.max_signals, static_cast<float>(settings_.pulse_display_thresh)});
    current_ = next_pair_ = pairs_of_span_ = 0;
    loaded_.reset();
  }

  [[nodiscard]] bool finished() const override { return current_ == series_; }

  void start_step(const Work& work, std::span<std::byte> page) override {
    if (std::exchange(loaded_, current_) != current_)
      bank_->load(work.queue, {{type_, work.window.samples}, current_, series_, sky_->is_inverted()}, work.scratch);
    step_ = schedule_->step_from(next_pair_, bank_->step_pairs(work.queue.crew().threads()));
    step_ = step_.first(std::min<u64>(step_.size(), pairs_wanted() - next_pair_));
    bank_->search(work.queue, step_, lists_[current_].sieve(), {work.scratch, work.constants, page});
  }

  void end_step(std::span<const std::byte> page) override {
    if (!lists_[current_].take(bank_->results_in(page))) return;
    next_pair_ += step_.size();
    if (next_pair_ < pairs_wanted()) return;
    pairs_of_span_ += pairs_wanted();
    next_pair_ = 0;
    ++current_;
  }

  [[nodiscard]] double share_done() const override {
    const u64 pairs = schedule_->pairs().size();
    return static_cast<double>((current_ * pairs) + next_pair_) / static_cast<double>(series_ * pairs);
  }

  void keep_progress(Archive& state) override { state(current_, next_pair_, pairs_of_span_, lists_); }

  void close(const Window& span, Emitter& out) override {
    SignalWriter writer{settings_, *schedule_, *sky_, span, out};
    for (u64 series = 0; series < current_; ++series) {
      for (const Finding& signal : lists_[series].signals()) writer.write(signal, series, /*is_best=*/false);
      overflows_ += lists_[series].overflowed() ? 1 : 0;
      if (!settings_.best) continue;
      for (const Finding& best : lists_[series].bests()) writer.write(best, series, /*is_best=*/true);
    }
    pairs_searched_ += pairs_of_span_ + next_pair_;
    if (finished()) return;
    // A step that awaits repeating may have left holes after this.
    for (const Finding& signal : lists_[current_].signals()) {
      if (ReportOrder::pair_of(signal.standing.order) < next_pair_) writer.write(signal, current_, /*is_best=*/false);
    }
  }

  void keep(Archive& state) override { state(pairs_searched_, overflows_); }

  [[nodiscard]] std::map<std::string, double> figures(std::span<const u64> /*tallies*/) const override {
    std::map<std::string, double> figures{{"pairs", schedule_->pairs().size()}, {"span", settings_.span}};
    if (pairs_searched_ != 0) figures["pairs_searched"] = static_cast<double>(pairs_searched_);
    if (overflows_ != 0) figures["overflows"] = static_cast<double>(overflows_);
    return figures;
  }

  [[nodiscard]] std::map<std::string, bool> flags() const override { return {{"overflow", overflows_ != 0}}; }

 private:
  // With a full list, no later pair can change the result.
  [[nodiscard]] u64 pairs_wanted() const {
    const SignalList& list = lists_[current_];
    return list.overflowed() ? ReportOrder::pair_of(list.signals().back().standing.order) + 1
                             : schedule_->pairs().size();
  }

  void warn_of_idle_detectors(Checker& check) const {
    std::array<bool, kSignalKinds> runs{};
    for (const LengthTests& tests : schedule_->lengths()) {
      const std::array here{tests.spikes.has_value(), tests.autocorrelations.has_value(), tests.gaussians.has_value(),
                            tests.pulse_threshold.has_value(), tests.triplets.has_value()};
      std::ranges::transform(runs, here, runs.begin(), std::logical_or());
    }
    for (const SignalKind kind : settings_.detectors) {
      if (!runs.at(static_cast<size_t>(kind)))
        check.warn("detectors",
                   fmt::format("with these settings, no FFT length is searched for '{}'", enum_name(kind)));
    }
  }

  ChirpSettings settings_;
  Origin origin_;
  SampleType type_{};
  u64 series_ = 1;
  std::unique_ptr<Sky> sky_;
  std::unique_ptr<ChirpSchedule> schedule_;
  std::unique_ptr<ChirpBank> bank_;

  // Of the open span.
  std::vector<SignalList> lists_;  // one for each series
  u64 current_ = 0;
  u64 next_pair_ = 0;
  u64 pairs_of_span_ = 0;  // in the series before the current one
  std::optional<u64> loaded_;
  std::span<const ChirpPair> step_;

  u64 pairs_searched_ = 0;
  u64 overflows_ = 0;
};

const Registration<ChirpSearch> kRegistration(
    "chirp_search",
    "SETI@home's search of complex samples for spikes, autocorrelations, Gaussians, triplets and pulses, at many chirp "
    "rates and FFT lengths.");

}  // namespace
}  // namespace sluice
