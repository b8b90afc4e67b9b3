#include <cmath>

#include "sluice/kernels/noise/standardize.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/transforms/streams.hpp"

namespace sluice {
namespace {

// Four deviations, or for summed power as far out as is equally rare (Wilson and Hilferty's cube root).
Clipping clipping_for(const Noise& noise) {
  constexpr double kSigmas = 4;
  if (!noise.powers) return {kSigmas, kSigmas};
  const double powers = *noise.powers;
  const double root = 1 - (1 / (9 * powers)) + (kSigmas / (3 * std::sqrt(powers)));
  return {kSigmas, std::max(kSigmas, ((root * root * root) - 1) * std::sqrt(powers))};
}

class Normalize final : public Transform {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("along", along_, "The axis on which baseline and noise are measured, for each series by itself.");
    parameters.add("window", window_,
                   "The length they are measured over. By default 32768 frames, or the whole of a frame axis.");
    parameters.add("robust", robust_, "Whether outliers, such as the signal itself, are left out of both.");
    parameters
        .add("powers", powers_, "If each sample sums this many powers, and no earlier stage has said so: how many.")
        .at_least(0.5);
  }

  [[nodiscard]] bool uses_crew() const override { return true; }

  Description plan(const StreamInfo& input, Checker& check) override {
    constexpr u64 kDefaultFrames = 32768;

    type_ = input.type;
    check.attempt("along", [&] { axis_ = input.find_axis(along_); });
    const Axis& axis = input.axes[axis_];
    u64 tile = axis_ == 0 ? kDefaultFrames : axis.length;
    if (window_) check.attempt("window", [&] { tile = axis.whole_samples_in(*window_); });
    if (axis_ != 0) tile = std::min(tile, axis.length);
    if (tile == 1) check.refuse(window_ ? "window" : "along", "noise cannot be measured on a single sample");
    // The first tile is centred on the first position, so it takes twice the length to hold them all.
    if (axis_ != 0 && tile == axis.length) tile *= 2;
    tiling_ = {cells_before(input, axis_), axis.length, cells_after(input, axis_), tile, tile / 2};

    StreamInfo output = input;
    output.type = SampleType::float32;
    output.scale.reset();
    output.noise.deviation = 1;
    if (powers_) output.noise.powers = powers_;
    clipping_ = clipping_for(output.noise);
    if (axis_ != 0) return {output, {}};
    return {output, {.history = tile / 2, .lookahead = tile - (tile / 2), .batch = tile, .to_edges = true}};
  }

  Needs prepare(Form /*form*/, u64 most_frames) override {
    return {.scratch_bytes = moments_scratch_bytes(tiling_of({.frames = most_frames}))};
  }

  [[nodiscard]] u64 phase_of(const Window& window) const override { return axis_ == 0 ? window.first : 0; }

  void transform(const Work& work, std::byte* output, u32* /*fault*/) const override {
    const Window& window = work.window;
    const Tiling tiling = tiling_of(window);
    const AnySamples samples{type_, window.samples};
    const Standardize standardize{
        tiling,
        samples,
        measure_moments(work.queue, tiling, samples, robust_ ? &clipping_ : nullptr, work.scratch),
        axis_ == 0 ? window.begin - window.first : 0,
        axis_ == 0 ? window.end - window.first : tiling.length,
        reinterpret_cast<float*>(output)};
    run_grid(work.queue, standardize.grid(), standardize);
  }

 private:
  // Along time, tiles are centred on multiples of their length, wherever the window begins.
  [[nodiscard]] Tiling tiling_of(const Window& window) const {
    Tiling tiling = tiling_;
    if (axis_ != 0) {
      tiling.outer *= window.frames;
    } else {
      tiling.length = window.frames;
      tiling.lead = (window.first + tiling_.lead) % tiling_.tile;
    }
    return tiling;
  }

  std::string along_ = "time";
  std::optional<Quantity> window_;
  bool robust_ = true;
  std::optional<double> powers_;

  SampleType type_{};
  size_t axis_ = 0;
  Tiling tiling_;
  Clipping clipping_;
};

const Registration<Normalize> kRegistration(
    "normalize", "Subtracts the baseline and divides by the noise, so that levels are in sigmas.");

}  // namespace
}  // namespace sluice
