// Takes one study through its steps: the samples, the data's windows, and then the replicates, a batch at a time.
#pragma once

#include "sluice/stages/detectors/scan/clusters.hpp"
#include "sluice/stages/detectors/scan/study.hpp"

namespace sluice {

class Scanner {
 public:
  Scanner(const ScanSettings& settings, const Geography& geography, bool on_gpu);

  [[nodiscard]] Needs needs() const;

  // As for a SpanSearch.
  void open(u64 first_frame);
  [[nodiscard]] bool finished() const;
  void start_step(const Work& work, std::span<std::byte> page);
  void end_step(std::span<const std::byte> page);
  [[nodiscard]] double share_done() const;
  void keep(Archive& state);

  // Once it has finished.
  [[nodiscard]] const Study& study() const { return study_; }
  [[nodiscard]] const std::vector<Offer>& offers() const { return offers_; }
  [[nodiscard]] const std::vector<double>& maxima() const { return maxima_; }

 private:
  enum class Step : std::uint8_t { fetch, observe, draw, raise };
  struct Parts;

  [[nodiscard]] u64 sample_bytes() const;
  [[nodiscard]] u64 rows() const { return u64{geography_.centres} * settings_.runs.size(); }
  [[nodiscard]] u64 batch_size() const;
  [[nodiscard]] u64 batch_columns() const;
  [[nodiscard]] u64 step_work(const Work& work) const;
  [[nodiscard]] Cylinders cylinders(const Work& work, const StudyTables& tables) const;
  [[nodiscard]] bool is_hopeless() const;

  void observe(const Work& work, const Parts& host, const Parts& device);
  void draw(const Work& work, const Parts& device, const ReplicateCounts& counts);
  void raise(const Work& work, const Parts& host, const Parts& device, const ReplicateCounts& counts);

  const ScanSettings& settings_;
  const Geography& geography_;
  bool on_gpu_;
  u64 cells_;
  u64 batch_;
  u64 most_bests_;
  std::vector<std::byte> constants_;
  ConstantTable<BinRun> runs_;

  // What is known of the open study.
  Study study_;
  u64 centres_done_ = 0;
  std::vector<Offer> offers_;
  double top_score_ = 0;
  u64 replicates_done_ = 0;
  u64 rows_done_ = 0;           // of the batch after those
  std::vector<double> maxima_;  // so far

  // What the device holds of it.
  u64 first_frame_ = 0;
  bool has_tables_ = false;
  bool has_uploaded_ = false;
  u64 drawn_ = 0;  // cases, or halvings
  bool has_batch_ = false;

  Step step_ = Step::fetch;
  u64 step_size_ = 0;
};

}  // namespace sluice
