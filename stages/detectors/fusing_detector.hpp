// The base of `max_find` and `local_max`, which can take over the window sum before them.
#pragma once

#include "sluice/kernels/fused/plane_search.hpp"
#include "sluice/pipeline/stage.hpp"
#include "sluice/stages/detectors/false_alarms.hpp"

namespace sluice {

// A detector with an `above`, whose pieces are LocatedSamples, and which can absorb the window_sum before it.
//
// Short windows on frames of one or two axes then run as one kernel on the GPU. The hot case (see FrameWindow) has
// quicker kernels of its own on both devices. Any other case runs the two stages' own kernels, with the sums in scratch
// memory.
class FusingDetector : public Detector {
 public:
  void declare(Parameters& parameters) override;
  void check_keys(Checker& check) const override { FalseAlarms::check_against("above", check); }
  bool absorb(const Transform& producer) final;
  bool take_steps(SampleType stored, Form form) final;
  Needs prepare(Form form, u64 most_frames) final;
  void adopt(const Stage& replacement) final;
  void search(const Work& work, const Page& page) const final;
  void dismiss(std::byte* mailbox) const final;
  [[nodiscard]] std::map<std::string, double> figures(std::span<const u64> /*tallies*/) const override {
    return false_alarms_.figures();
  }

 protected:
  // With a negative polarity, the level is `below`.
  void plan_samples(const StreamInfo& input, Checker& check, Polarity polarity = Polarity::positive,
                    const std::optional<Quantity>& below = {});

  // Of the samples searched: the sums, if they were absorbed.
  [[nodiscard]] SampleType type() const { return type_; }
  [[nodiscard]] u64 cells() const { return cells_; }
  [[nodiscard]] Level level() const { return level_; }
  [[nodiscard]] bool pieces_are_unordered() const { return tiles_ || planes_; }

  // The tile kernel's ending that does this detector's work, if there is one.
  [[nodiscard]] virtual std::optional<Epilogue> epilogue(Form form) const = 0;
  // The detector on its own. On the CPU, its pages must resume at an element, and a large frame may come in
  // several areas.
  virtual Needs prepare_search(Form form, u64 most_frames) = 0;
  virtual void search_samples(const Work& work, const SearchArea& area, const Page& page) const = 0;

 private:
  // Returns false if there is no kernel for both stages.
  bool prepare_fused(Epilogue ending, u64 most_frames, Needs& needs);
  [[nodiscard]] SampleType stored() const { return stored_.value_or(sum_->type); }
  [[nodiscard]] std::optional<FrameWindow> hot_case() const { return stored_ ? std::nullopt : FrameWindow::of(*sum_); }
  // Returns false if none of the sums can pass.
  [[nodiscard]] bool sum_into_scratch(const Work& work) const;
  [[nodiscard]] bool sum_frame_into_scratch(const Work& work) const;
  void search_window(const Work& work, const Page& page) const;
  [[nodiscard]] Work work_on_sums(const Work& work) const;
  void search_in_batches(const Work& work, const Page& page) const;

  std::optional<Quantity> above_;
  FalseAlarms false_alarms_;
  SampleType type_{};
  u64 cells_ = 1;
  Level level_;
  Polarity polarity_ = Polarity::positive;

  std::optional<WindowSum> sum_;
  std::optional<SampleType> stored_;  // if the sum's input comes through fused steps
  std::optional<FrameWindow> cpu_window_;
  std::optional<TileSearch> tiles_;
  std::optional<PlaneSearch> planes_;
  u64 least_pieces_ = 1;
  u64 band_bytes_ = 0;    // the scratch for each part of a frame
  u64 batch_frames_ = 0;  // whose sums are in scratch at once
  // Scratch holds the tile kernel's tallies, the sums, the summing's own scratch, and the search's.
  u64 sums_offset_ = 0;
  u64 summing_offset_ = 0;
  u64 search_offset_ = 0;
};

}  // namespace sluice
