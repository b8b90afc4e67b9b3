#include "sluice/kernels/noise/detrend.hpp"
#include "sluice/kernels/base/real_type.hpp"
#include "sluice/kernels/device/grid.hpp"
#include "sluice/kernels/noise/moments.hpp"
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
    const u64 tile =
        std::clamp<u64>(std::min(window, saturating_mul(input.axes[axis].length, 2)) / kTiles, 1, kLongestTile);
    axis_ = TiledAxis(input, axis, tile, 0);

    StreamInfo output = input;
    output.type = real_type_for(input.type);
    follow_noise(output, axis, tile);
    if (axis != 0) return {output, {}};
    // A frame lies between its own tile's centre and a neighbour's.
    const u64 reach = (kMedianReach + 1) * tile;
    return {output, {.history = reach, .lookahead = reach, .batch = 2 * tile, .to_edges = true}};
  }

  Needs prepare(Form /*form*/, u64 most_frames) override {
    const Tiling longest = axis_.at_most(most_frames);
    Carver scratch;
    measure_means(nullptr, longest, {type_, nullptr}, scratch);
    visit_real_type(type_, [&]<class Real>(Real) { take_levels<Real>(longest, scratch); });
    return {.scratch_bytes = scratch.used()};
  }

  void transform(const Work& work, std::byte* output, u32* /*fault*/) const override {
    const Tiling tiling = axis_.in(work.window);
    const AnySamples samples{type_, work.window.samples};
    Carver scratch(work.scratch);
    const double* means = measure_means(&work.queue, tiling, samples, scratch);
    visit_real_type(type_, [&]<class Real>(Real) {
      const BaselineLevels<Real> levels = take_levels<Real>(tiling, scratch);
      const u64 columns = tiling.tiles() * tiling.inner;
      run_grid(work.queue, {tiling.outer, columns, 16},
               RunningMedian<Real>{columns, tiling.inner, means, !axis_.is_time(), levels});
      run_stretches(work.queue, {axis_.stretches_in(work.window), samples, {real_type_for(type_), output}},
                    SubtractBaseline<Real>{levels, tiling.inner, 1 / static_cast<Real>(tiling.tile)});
    });
  }

 private:
  static constexpr u64 kTiles = kMedianTiles;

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

  template <class Real>
  static BaselineLevels<Real> take_levels(const Tiling& tiling, Carver& scratch) {
    const u64 count = StretchLayout::between_centres(tiling, 0, 0).terms();
    return {scratch.take<Real>(count), scratch.take<Real>(count)};
  }

  std::string along_ = "time";
  OneOrMore<Quantity> windows_;

  SampleType type_{};
  TiledAxis axis_;
};

const Registration<Detrend> kRegistration(
    "detrend", "Subtracts a running median: a baseline that wanders, or the shape of a bandpass.");

}  // namespace
}  // namespace sluice
