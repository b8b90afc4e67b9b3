// Computes the likelihood of one trial model, in steps.
#pragma once

#include <sluice/pipeline/archive.hpp>
#include <sluice/pipeline/stage.hpp>

#include "tables.hpp"

namespace sluice::milkyway {

// After a problem, all that could not be computed is a NaN.
struct Outcome {
  std::optional<Problem> problem;
  std::vector<double> integrals;  // the background's, then each stream's
  double search_likelihood;
  std::vector<double> likelihoods;  // of each of those alone
  std::vector<double> star_counts;  // of each stream
};

// Takes one trial after another through its steps: reading the frame, each area's directions, and then the stars.
class Evaluation {
 public:
  struct Frames {
    SampleType type{};
    u64 values = 0;
    std::optional<double> unfitted_epsilon;
  };

  Evaluation(const Model& model, const Tables& tables, const Frames& frames, bool on_gpu);

  [[nodiscard]] u64 scratch_bytes() const;
  [[nodiscard]] u64 page_bytes() const;

  void restart();
  [[nodiscard]] bool finished() const { return problem_ || part_ == parts_.size(); }
  void start_step(const Work& work, std::span<std::byte> page);
  void end_step(std::span<const std::byte> page);
  [[nodiscard]] double share_done() const;
  void keep(Archive& state);

  [[nodiscard]] Outcome outcome() const;

 private:
  // An area, whose items are directions, or the stars.
  struct Part {
    u64 items;
    u64 points_of_item;
    u64 scratch_of_item;  // in doubles
    u64 most_bundles;     // in a step
  };

  // Kahan's.
  struct Sum {
    double value = 0;
    double excess = 0;

    void keep(Archive& state) { state(value, excess); }
  };

  [[nodiscard]] bool scores_stars() const { return part_ + 1 == parts_.size(); }
  [[nodiscard]] std::vector<double> integrals() const;
  [[nodiscard]] bool has_faint_stream() const;
  void take_up_trial();
  void adjust_step(Duration taken, u64 points);

  const Model& model_;
  const Tables& tables_;
  Frames frames_;
  u64 streams_;
  std::vector<Part> parts_;

  // What a checkpoint holds.
  std::vector<double> frame_;  // empty until it has been read
  Precision precision_ = Precision::full;
  u64 part_ = 0;
  u64 next_item_ = 0;
  std::vector<Sum> density_sums_;
  std::vector<Sum> score_sums_;

  Trial trial_;
  std::optional<Problem> problem_;
  std::vector<Density> densities_;

  u64 step_points_;
  u64 step_items_ = 0;
  Clock::time_point step_began_;
};

}  // namespace sluice::milkyway
