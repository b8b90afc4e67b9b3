#include "sluice/stages/detectors/chirp/signal_list.hpp"

namespace sluice {
namespace {

constexpr auto kGaussianSlot = static_cast<size_t>(SignalKind::gaussian);

void keep_finding(Finding& finding, Archive& state) {
  state(finding.standing.score, finding.standing.order, finding.kind, finding.reported, finding.bin, finding.place,
        finding.detail, finding.peak, finding.mean, finding.threshold, finding.chisqr, finding.null_chisqr,
        finding.max_power);
}

}  // namespace

SignalList::SignalList(u64 most, float least_pulse_score) : most_(most) {
  best_[static_cast<size_t>(SignalKind::pulse)].standing.score = least_pulse_score;
  best_[kGaussianSlot].standing.score = GaussianTest::kLeastScore;
  gaussian_before_step_ = best_[kGaussianSlot];
}

std::vector<Finding> SignalList::bests() const {
  std::vector<Finding> found;
  if (!overflowed())
    std::ranges::copy_if(best_, std::back_inserter(found), [](const Finding& best) { return best.bin != 0; });
  return found;
}

Sieve SignalList::sieve() const {
  Sieve sieve{.cutoff = overflowed() ? signals_.back().standing.order : kUnbounded,
              .first_gaussian_candidate = first_gaussian_candidate_,
              .first_gaussian_report = first_gaussian_report_};
  std::ranges::transform(best_, sieve.best.begin(), &Finding::standing);
  if (overflowed()) sieve.best.fill({std::numeric_limits<float>::infinity(), 0});
  return sieve;
}

// Two rules make a Gaussian depend on those before it: the first candidate is let off some tests, and after the first
// report only reported ones can be the best. The step that reveals either is repeated with that knowledge.
bool SignalList::take(const ChirpResults& results) {
  const u64 report_before = first_gaussian_report_;
  for (const Finding& finding : results.findings) {
    if (finding.reported) enlist(finding);
    Finding& best = best_.at(static_cast<size_t>(finding.kind));
    if (finding.standing.beats(best.standing)) best = finding;
    if (finding.reported && finding.kind == SignalKind::gaussian)
      first_gaussian_report_ = std::min(first_gaussian_report_, finding.standing.order);
  }
  const bool revealed =
      results.first_gaussian_candidate < first_gaussian_candidate_ || first_gaussian_report_ != report_before;
  first_gaussian_candidate_ = std::min(first_gaussian_candidate_, results.first_gaussian_candidate);
  if (revealed) best_[kGaussianSlot] = gaussian_before_step_;
  if (revealed || !results.complete) return false;
  gaussian_before_step_ = best_[kGaussianSlot];
  return true;
}

void SignalList::enlist(const Finding& finding) {
  const auto order_of = [](const Finding& signal) { return signal.standing.order; };
  const auto place = std::ranges::lower_bound(signals_, order_of(finding), {}, order_of);
  if (place != signals_.end() && order_of(*place) == order_of(finding)) return;
  signals_.insert(place, finding);
  if (signals_.size() > most_) signals_.pop_back();
}

void SignalList::keep(Archive& state) {
  u64 count = signals_.size();
  state(most_, count, first_gaussian_candidate_, first_gaussian_report_);
  if (state.loading()) signals_.clear();
  // One at a time, so that a false count meets the end of the state before it takes any memory.
  for (u64 index = 0; index < count; ++index)
    keep_finding(state.loading() ? signals_.emplace_back() : signals_[index], state);
  for (Finding& best : best_) keep_finding(best, state);
  keep_finding(gaussian_before_step_, state);
  // A step that awaited repeating may now be cut up differently.
  if (state.loading()) best_[kGaussianSlot] = gaussian_before_step_;
}

}  // namespace sluice
