#include <fmt/format.h>

#include "sluice/kernels/base/real_type.hpp"
#include "sluice/kernels/noise/blank_frames.hpp"
#include "sluice/kernels/noise/dropouts.hpp"
#include "sluice/kernels/noise/standardize.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/transforms/tiled_axis.hpp"

namespace sluice {
namespace {

constexpr u64 kFewestToMeasure = 32;  // samples in a whole tile, for a robust deviation
constexpr u64 kEnoughToMeasure = 64;

// Where the stages before it cannot tell, the samples themselves still can.
Clipping clipping_for(const Noise& noise) {
  try {
    return Clipping(NoiseModel(noise).shape().skewness());
  } catch (const InputError&) {
    return Clipping();
  }
}

class Normalize final : public Transform {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("along", along_, "The axis on which baseline and noise are measured, for each series by itself.");
    parameters.add("window", window_,
                   "The length they are measured over. By default 32768 frames, or the whole of a frame axis.");
    parameters
        .add("frames", pooled_frames_,
             "Along a frame axis: how many frames share one deviation, and so have equal weights in a later sum.")
        .between(1, 1 << 20);
    parameters.add("robust", robust_, "Whether outliers, such as the signal itself, are left out of both.");
    parameters.add("centre", centre_, "Whether the baseline is subtracted. After `detrend` it need not be.");
    parameters.add("zeros_are_lost", zeros_are_lost_,
                   "Along time: whether a frame of 32 or more samples becomes NaNs if it has only zeros, or repeats "
                   "its neighbour.");
    parameters
        .add(
            "powers", powers_,
            "If each sample sums powers, and no earlier stage has made them: how many. `false_alarm_rate` may need it.")
        .at_least(0.5);
  }

  [[nodiscard]] bool uses_crew() const override { return true; }

  Description plan(const StreamInfo& input, Checker& check) override {
    constexpr u64 kDefaultFrames = 32768;

    type_ = input.type;
    cells_ = input.cells();
    size_t axis = 0;
    check.attempt("along", [&] { axis = input.find_axis(along_); });
    const u64 length = input.axes[axis].length;
    u64 tile = axis == 0 ? kDefaultFrames : length;
    if (window_) check.attempt("window", [&] { tile = input.axes[axis].whole_samples_in(*window_); });
    tile = std::min(tile, axis != 0 ? std::min(length, kLongestTile / 2) : kLongestTile);
    if (tile == 1) check.refuse(window_ ? "window" : "along", "noise cannot be measured on a single sample");
    const u64 window = tile;
    if (robust_ && tile > 1)
      plan_least_samples(input.axes[axis], axis != 0 && tile == length ? length : tile / 2, check);
    // The first tile is centred on the first position, so it takes twice the length to hold them all.
    if (axis != 0 && tile == length) tile *= 2;
    axis_ = TiledAxis(input, axis, tile, tile / 2);
    if (axis != 0 && zeros_are_lost_) check.refuse("zeros_are_lost", "it works only along time");
    if (axis == 0) check.refuse_if_typed("frames", "it works only along a frame axis; along time, set `window`");
    zeros_are_lost_ = zeros_are_lost_ && cells_ >= kManySeries;

    StreamInfo output = input;
    output.type = SampleType::float32;
    output.scale.reset();
    if (powers_) output.noise.then([powers = *powers_](NoiseModel& model) { model.state_powers(powers); });
    if (robust_) clipping_ = clipping_for(output.noise);
    follow_noise(output, axis, window);
    if (axis != 0) return {output, {.batch = pooled_frames_, .to_edges = true}};
    return {output, {.history = tile / 2, .lookahead = tile - (tile / 2), .batch = tile, .to_edges = true}};
  }

  Needs prepare(Form /*form*/, u64 most_frames) override {
    const Tiling longest = axis_.at_most(most_frames);
    Carver scratch;
    scratch.take<std::uint8_t>(zeros_are_lost_ ? most_frames : 0);
    measure_moments(nullptr, as_measured(longest), {type_, nullptr}, {clipping_}, scratch);
    visit_real_type(type_, [&]<class Real>(Real) {
      Standardize<Real>::in(scratch, StretchLayout::between_centres(longest, 0, 0), nullptr);
    });
    return {.scratch_bytes = scratch.used(), .tallies = kTallies};
  }

  void transform(const Work& work, std::byte* output, u32* /*fault*/) const override {
    const Window& window = work.window;
    const AnySamples samples{type_, work.window.samples};
    Carver scratch(work.scratch);
    auto* blank = zeros_are_lost_ ? scratch.take<std::uint8_t>(window.frames) : nullptr;
    const Tiling tiling = axis_.in(window);
    if (blank != nullptr) run_grid(work.queue, {window.frames, 1, 64}, FindBlankFrames{samples, tiling, blank});
    const Moments moments = measure_moments(&work.queue, as_measured(tiling), samples, {clipping_, blank}, scratch);
    if (clipping_) {
      const LeaveOutDropouts dropouts{as_measured(tiling), samples, blank, *clipping_, moments};
      run_grid(work.queue, dropouts.grid(), dropouts);
    }
    if (pooled_frames_ > 1) {
      const Tiling batches{1, window.frames, tiling.outer / window.frames * tiling.tiles() * tiling.inner,
                           pooled_frames_, window.first % pooled_frames_};
      run_grid(work.queue, {batches.tiles(), batches.inner, pooled_frames_}, PoolDeviations{batches, moments});
    }
    visit_real_type(type_, [&]<class Real>(Real) {
      const StretchLayout stretches = axis_.stretches_in(window);
      const auto standardize = Standardize<Real>::in(scratch, stretches, work.tallies + kUnmeasured);
      const DrawLines<Real> lines{tiling, tiling.tiles(), moments, centre_ ? 1.0 : 0.0, least_samples_, standardize};
      run_grid(work.queue, lines.grid(), lines);
      run_stretches(work.queue, {stretches, samples, {SampleType::float32, output}}, standardize);
    });
    if (blank == nullptr) return;
    run_grid(work.queue, {window.end - window.begin, kManySeries},
             DropBlankFrames{blank + (window.begin - window.first), cells_, kManySeries,
                             reinterpret_cast<float*>(output), work.tallies + kBlankFrames});
  }

  [[nodiscard]] std::map<std::string, double> figures(std::span<const u64> tallies) const override {
    std::map<std::string, double> figures;
    for (const auto& [tally, name] :
         {std::pair{kBlankFrames, "frames_of_zeros"}, {kUnmeasured, "samples_not_searched"}}) {
      if (tally < tallies.size() && tallies[tally] != 0) figures[name] = static_cast<double>(tallies[tally]);
    }
    return figures;
  }

 private:
  static constexpr u64 kBlankFrames = 0;
  static constexpr u64 kUnmeasured = 1;
  static constexpr u64 kTallies = 2;

  // A tile that holds a whole frame axis is summed as one of just that length.
  [[nodiscard]] Tiling as_measured(const Tiling& tiling) const {
    if (axis_.is_time() || tiling.tiles() > 1) return tiling;
    return {tiling.outer, tiling.length, tiling.inner, tiling.length};
  }

  // Among few samples, noise now and then looks like outliers over a deviation that is far too small. A quarter of
  // the shortest tile may be left out or lost.
  void plan_least_samples(const Axis& axis, u64 shortest_tile, Checker& check) {
    const u64 least = std::min(kEnoughToMeasure, shortest_tile * 3 / 4);
    least_samples_ = static_cast<double>(least);
    if (shortest_tile < kFewestToMeasure) {
      const bool is_whole = shortest_tile == axis.length;
      const std::string cause =
          is_whole ? fmt::format("{} samples, and axis '{}' has {}", kFewestToMeasure, axis.name, axis.length)
                   : fmt::format("a window of {} samples", 2 * kFewestToMeasure);
      check.refuse(is_whole ? "along" : "window",
                   fmt::format("to tell outliers from noise takes {}. For plain moments, set robust: false", cause));
    } else if (axis.length < least) {
      check.refuse("along", fmt::format("the input's {} frames are too few to measure noise on, which takes {}. For "
                                        "plain moments, set robust: false",
                                        axis.length, least));
    }
  }

  // The straight lines between tiles draw on more than one window's samples.
  void follow_noise(StreamInfo& output, size_t axis, u64 window) const {
    constexpr double kWindowsInMean = 1.2;
    constexpr double kWindowsInDeviation = 1.4;
    if (!output.axes[axis].sweep.empty())
      return lose_track_of(output.noise, "normalize measures the noise across trials that share their samples");
    const auto samples = [&](double windows) {
      return std::clamp(static_cast<double>(output.axes[axis].length), 1.0, windows * static_cast<double>(window));
    };
    const std::string name = noise_axis(output, axis);
    if (centre_)
      output.noise.then(
          [name, length = samples(kWindowsInMean)](NoiseModel& model) { model.subtract_mean(name, length); });
    const NoiseModel::Measurement measurement{name, samples(kWindowsInDeviation) * static_cast<double>(pooled_frames_),
                                              clipping_, window};
    output.noise.then([measurement](NoiseModel& model) { model.divide_by_deviation(measurement); });
  }

  std::string along_ = "time";
  std::optional<Quantity> window_;
  u64 pooled_frames_ = 1;
  bool robust_ = true;
  bool centre_ = true;
  bool zeros_are_lost_ = false;
  std::optional<double> powers_;

  SampleType type_{};
  u64 cells_ = 1;
  TiledAxis axis_;
  std::optional<Clipping> clipping_;
  double least_samples_ = 0;
};

const Registration<Normalize> kRegistration(
    "normalize", "Subtracts the baseline and divides by the noise, so that levels are in sigmas.");

}  // namespace
}  // namespace sluice
