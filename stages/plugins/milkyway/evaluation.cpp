#include "evaluation.hpp"

namespace sluice::milkyway {
namespace {

constexpr std::chrono::duration<double> kStepTime = std::chrono::milliseconds(40);
constexpr u64 kMostBundles = 4096;
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
// The original program's conventions.
constexpr double kNarrowestStream = 1e-4;
constexpr double kWorstLikelihood = -999;

}  // namespace

Evaluation::Evaluation(const Model& model, const Tables& tables, const Frames& frames, bool on_gpu)
    : model_(model),
      tables_(tables),
      frames_(frames),
      streams_(*Trial::streams_in_frame(frames.values)),
      step_points_(u64{1} << (on_gpu ? 28U : 22U)) {
  const u64 scratch_doubles = u64{1} << (on_gpu ? 22U : 20U);
  const auto add_part = [&](u64 items, u64 points, u64 scratch) {
    const u64 bundles = std::min({scratch_doubles / (scratch * kBundle), ceil_div(items, kBundle), kMostBundles});
    parts_.push_back({items, points, scratch, std::max<u64>(bundles, 1)});
  };
  const u64 nodes = model.survey.convolve;
  for (const auto& [magnitude, mu, nu] : model.survey.areas)
    add_part(mu.steps * nu.steps, magnitude.steps * nodes, ceil_div(magnitude.steps, kRadiiInRun));
  add_part(tables.star_count(), nodes, streams_ + 2 + score_count(streams_));
}

u64 Evaluation::scratch_bytes() const {
  u64 doubles = 0;
  for (const Part& part : parts_) doubles = std::max(doubles, part.most_bundles * kBundle * part.scratch_of_item);
  return doubles * sizeof(double);
}

// There are never more densities than scores.
u64 Evaluation::page_bytes() const {
  const u64 bundles = std::ranges::max(parts_, {}, &Part::most_bundles).most_bundles;
  return std::max(bundles * score_count(streams_), frames_.values) * sizeof(double);
}

void Evaluation::restart() {
  frame_.clear();
  problem_.reset();
  precision_ = tables_.precision();
  part_ = next_item_ = 0;
  density_sums_.assign(streams_ + 2, {});
  score_sums_.assign(score_count(streams_), {});
}

void Evaluation::take_up_trial() {
  trial_ = Trial::from_frame(frame_, model_.edition, frames_.unfitted_epsilon);
  problem_ = trial_.problem(model_.edition);
  if (!problem_) densities_ = densities_of(model_, trial_);
}

void Evaluation::start_step(const Work& work, std::span<std::byte> page) {
  auto* results = reinterpret_cast<double*>(page.data());
  if (frame_.empty())
    return run_step(work.queue, TrialStep{{frames_.type, work.window.samples}, frames_.values, results});

  const Part& part = parts_[part_];
  const u64 bundles = std::clamp<u64>(step_points_ / (part.points_of_item * kBundle), 1, part.most_bundles);
  step_items_ = std::min(bundles * kBundle, part.items - next_item_);
  step_began_ = Clock::now();
  auto* scratch = reinterpret_cast<double*>(work.scratch);
  if (scores_stars()) {
    run_step(work.queue,
             StarStep{tables_.stars(work.constants) + next_item_, step_items_, tables_.nodes(work.constants),
                      model_.survey.convolve, densities_, mixture_of(model_, trial_, integrals()), scratch, results});
  } else {
    run_step(work.queue, AreaStep{tables_.area(part_, precision_, work.constants), precision_, densities_, next_item_,
                                  step_items_, scratch, results});
  }
}

void Evaluation::end_step(std::span<const std::byte> page) {
  const auto* results = reinterpret_cast<const double*>(page.data());
  if (frame_.empty()) {
    frame_.assign(results, results + frames_.values);
    return take_up_trial();
  }

  const double sign = part_ == 0 || scores_stars() ? 1 : -1;
  for (Sum& sum : scores_stars() ? std::span(score_sums_) : std::span(density_sums_).first(densities_.size())) {
    for (u64 bundle = 0; bundle < ceil_div(step_items_, kBundle); ++bundle)
      add_compensated(sum.value, sum.excess, sign, *results++);
  }
  adjust_step(Clock::now() - step_began_, step_items_ * parts_[part_].points_of_item);
  next_item_ += step_items_;
  if (next_item_ < parts_[part_].items) return;
  next_item_ = 0;
  ++part_;
  if (scores_stars() && precision_ != Precision::full && has_faint_stream()) {
    precision_ = Precision::full;
    part_ = 0;
    density_sums_.assign(density_sums_.size(), {});
  }
}

// All that the grid has of it is a far tail, which floats would cut short. That would flatter the trial.
bool Evaluation::has_faint_stream() const {
  constexpr double kFaintestInFloats = 1e-6;
  return std::ranges::any_of(std::span(density_sums_).subspan(1, streams_),
                             [](const Sum& sum) { return sum.value < kFaintestInFloats; });
}

// Devices differ a thousandfold in speed, and no result depends on where a step ends. A short step says little, since
// its time is mostly overhead.
void Evaluation::adjust_step(Duration taken, u64 points) {
  constexpr double kMostGrowth = 4;
  if (points < step_points_ / 2 && taken < kStepTime) return;
  const double factor = std::min(kStepTime / taken, kMostGrowth);
  step_points_ = static_cast<u64>(static_cast<double>(points) * factor);
}

double Evaluation::share_done() const {
  if (finished()) return 1;
  double all = 0;
  double done = 0;
  for (size_t index = 0; index < parts_.size(); ++index) {
    const auto points = static_cast<double>(parts_[index].points_of_item);
    if (index == part_) done = all + (points * static_cast<double>(next_item_));
    all += points * static_cast<double>(parts_[index].items);
  }
  return done / all;
}

void Evaluation::keep(Archive& state) {
  state(frame_, precision_, part_, next_item_, density_sums_, score_sums_);
  if (state.loading() && !frame_.empty()) take_up_trial();
}

std::vector<double> Evaluation::integrals() const {
  const BackgroundShares shares = background_shares(model_, trial_);
  std::vector values{(shares.halo * (density_sums_[0].value + tables_.quadratic_integral())) +
                     (shares.disc * density_sums_.back().value)};
  for (const StreamShape& stream : trial_.streams)
    values.push_back(std::abs(stream.sigma) <= kNarrowestStream ? 0 : density_sums_[values.size()].value);
  return values;
}

Outcome Evaluation::outcome() const {
  Outcome outcome{problem_, std::vector(streams_ + 1, kNaN), kWorstLikelihood, std::vector(streams_ + 1, kNaN),
                  std::vector(streams_, kNaN)};
  if (problem_) return outcome;

  const auto stars = static_cast<double>(tables_.star_count());
  const Sum* score = score_sums_.data();
  outcome.integrals = integrals();
  outcome.search_likelihood = score++->value / stars;
  for (double& likelihood : outcome.likelihoods) likelihood = score++->value / stars;
  for (double& count : outcome.star_counts) count = score++->value;

  const auto is_finite = [](double value) { return std::isfinite(value); };
  if (!std::ranges::all_of(outcome.integrals, is_finite) || !std::ranges::all_of(score_sums_, is_finite, &Sum::value)) {
    outcome.problem = Problem::not_finite;
    outcome.search_likelihood = kWorstLikelihood;
  }
  return outcome;
}

}  // namespace sluice::milkyway
