// The base of a transform that works on the CPU on one series at a time, in batches with a margin on either side.
#pragma once

#include "sluice/kernels/base/real_type.hpp"
#include "sluice/kernels/device/grid.hpp"
#include "sluice/pipeline/stage.hpp"

namespace sluice {

class SeriesBatches : public Transform {
 public:
  [[nodiscard]] bool has_form(Form form) const final { return form == Form::cpu; }

  Needs prepare(Form /*form*/, u64 most_frames) final {
    longest_ = std::min(batch_ + (2 * margin_), most_frames);
    return {.scratch_bytes = (longest_ + scratch_size(longest_)) * sizeof(double), .tallies = 1};
  }

  void transform(const Work& work, std::byte* output, u32* /*fault*/) const final {
    const Window& window = work.window;
    const AnySamples samples{type_, window.samples};
    auto* memory = reinterpret_cast<double*>(work.scratch);
    for (u64 start = window.begin - (window.begin % batch_); start < window.end; start += batch_) {
      const u64 first = std::max(saturating_sub(start, margin_), window.first);
      const std::span series(memory, std::min(start + batch_ + margin_, window.first + window.frames) - first);
      for (u64 cell = 0; cell < cells_; ++cell) {
        const auto sample_at = [&](u64 frame) { return samples.at<double>(((frame - window.first) * cells_) + cell); };
        for (u64 at = 0; at < series.size(); ++at) series[at] = sample_at(first + at);
        change(series, {memory + longest_, scratch_size(longest_)});
        u64 dropped = 0;
        visit_real_type(type_, [&]<class Real>(Real) {
          for (u64 frame = std::max(start, window.begin); frame < std::min(start + batch_, window.end); ++frame) {
            reinterpret_cast<Real*>(output)[((frame - window.begin) * cells_) + cell] =
                static_cast<Real>(series[frame - first]);
            dropped += std::isnan(series[frame - first]) && !std::isnan(sample_at(frame)) ? 1 : 0;
          }
        });
        tally(work.tallies, dropped);
      }
    }
  }

  [[nodiscard]] std::map<std::string, double> figures(std::span<const u64> tallies) const final {
    if (tallies.empty() || tallies[0] == 0) return {};
    return {{"samples_not_searched", static_cast<double>(tallies[0])}};
  }

 protected:
  Description plan_batches(const StreamInfo& input, u64 batch, u64 margin) {
    type_ = input.type;
    cells_ = input.cells();
    batch_ = batch;
    margin_ = margin;
    StreamInfo output = input;
    output.type = real_type_for(input.type);
    return {output, {.history = margin, .lookahead = margin, .batch = batch, .to_edges = true}};
  }

 private:
  [[nodiscard]] virtual u64 scratch_size(u64 /*samples*/) const { return 0; }
  // It gets a batch with its margins.
  virtual void change(std::span<double> series, std::span<double> scratch) const = 0;

  SampleType type_{};
  u64 cells_ = 1;
  u64 batch_ = 1;
  u64 margin_ = 0;
  u64 longest_ = 0;
};

}  // namespace sluice
