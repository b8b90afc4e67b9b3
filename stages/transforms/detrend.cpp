#include "sluice/kernels/base/real_type.hpp"
#include "sluice/kernels/noise/running_median.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/transforms/tiled_axis.hpp"

namespace sluice {
namespace {

class Detrend final : public Transform {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("along", along_, "The axis on which the baseline is followed, for each series by itself.");
    parameters
        .add("window", windows_,
             "The median's length. Features up to a third of it are kept. Of a list, as in `[2 s, 8192]`, the longest "
             "counts.")
        .required();
  }

  [[nodiscard]] bool uses_crew() const override { return true; }

  Description plan(const StreamInfo& input, Checker& check) override {
    type_ = input.type;
    size_t axis = 0;
    check.attempt("along", [&] { axis = input.find_axis(along_); });
    u64 window = windows_.empty() ? kTiles : 0;
    check.attempt("window", [&] {
      for (const Quantity& typed : windows_) {
        if (windows_.size() > 1 && !typed.unit.empty() && input.axes[axis].samples_in(typed) < 1) continue;
        window = std::max(window, input.axes[axis].whole_samples_in(typed));
      }
      if (window < kTiles) throw InputError("a running median takes " + std::to_string(kTiles) + " samples or more");
    });
    // A short axis gets one median of all its tiles.
    const u64 tile = std::max<u64>(std::min(window, saturating_mul(input.axes[axis].length, 2)) / kTiles, 1);
    axis_ = TiledAxis(input, axis, tile, 0);

    StreamInfo output = input;
    output.type = real_type_for(input.type);
    follow_noise(output, axis, tile);
    if (axis != 0) return {output, {}};
    // A frame lies between its own tile's centre and a neighbour's.
    const u64 reach = (RunningMedian::kReach + 1) * tile;
    return {output, {.history = reach, .lookahead = reach, .batch = 2 * tile, .to_edges = true}};
  }

  Needs prepare(Form /*form*/, u64 most_frames) override {
    const Tiling longest = axis_.at_most(most_frames);
    baselines_ = longest.outer * longest.tiles() * longest.inner;
    return {.scratch_bytes = baseline_bytes() + moments_scratch_bytes(longest)};
  }

  void transform(const Work& work, std::byte* output, u32* /*fault*/) const override {
    const Tiling tiling = axis_.in(work.window);
    const AnySamples samples{type_, work.window.samples};
    auto* planes = reinterpret_cast<double*>(work.scratch);
    const Moments baseline{planes, planes + baselines_, planes + (2 * baselines_)};
    const Moments tiles = measure_moments(work.queue, tiling, samples, {}, work.scratch + baseline_bytes());
    run_grid(work.queue, {tiling.outer * tiling.tiles(), tiling.inner, 64},
             RunningMedian{tiling, tiles, !axis_.is_time(), baseline});
    real_type_for(type_) == SampleType::float32 ? axis_.standardize<float>(work, samples, baseline, true, output)
                                                : axis_.standardize<double>(work, samples, baseline, true, output);
  }

 private:
  static constexpr u64 kTiles = (2 * RunningMedian::kReach) + 1;

  static void follow_noise(StreamInfo& output, size_t axis, u64 tile) {
    constexpr u64 kLeastTile = 4;
    // A median takes as much noise away as a mean does, and adds about half of that again.
    constexpr double kAsLongAMean = 1.8;
    if (tile < kLeastTile) {
      return lose_track_of(output.noise,
                           "a median of so few samples changes the noise's tail, unless detrend's 'window' is " +
                               std::to_string(kLeastTile * kTiles) + " samples or more");
    }
    const double length = kAsLongAMean * static_cast<double>(std::min(tile * kTiles, output.axes[axis].length));
    output.noise.then(
        [name = noise_axis(output, axis), length](NoiseModel& model) { model.subtract_mean(name, length); });
  }

  [[nodiscard]] u64 baseline_bytes() const { return padded(3 * baselines_ * sizeof(double)); }

  std::string along_ = "time";
  OneOrMore<Quantity> windows_;

  SampleType type_{};
  TiledAxis axis_;
  u64 baselines_ = 0;
};

const Registration<Detrend> kRegistration(
    "detrend", "Subtracts a running median: a baseline that wanders, or the shape of a bandpass.");

}  // namespace
}  // namespace sluice
