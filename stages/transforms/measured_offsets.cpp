// pileup and baseline: offsets that are measured on the samples.
#include "sluice/kernels/noise/offsets.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/transforms/filter.hpp"

namespace sluice {

constexpr auto enum_names(Rounding /*tag*/) {
  return std::array<std::string_view, 2>{"nearest", "spread"};
}

namespace {

class MeasuredOffsets : public Filter {
 public:
  [[nodiscard]] bool uses_crew() const override { return true; }

 protected:
  explicit MeasuredOffsets(Rounding rounding) : rounding_(rounding) {}

  void declare_output(Parameters& parameters) {
    parameters.add(
        "rounding", rounding_,
        "For integers. `nearest`: all lose the nearest whole number. `spread`: some lose one count more than "
        "others, so that sums lose the fraction too.");
    declare_dtype(parameters);
  }

  Description plan_output(const StreamInfo& input, Checker& check) {
    Description description = plan_difference(input, input.integer_bits(), check);
    input_ = input.type;
    output_ = description.output.type;
    if (is_float(output_)) check.refuse_if_typed("rounding", "it has no effect on floats");
    return description;
  }

  [[nodiscard]] OffsetJob job_for(const Tiling& tiling, OffsetFrom source) const {
    return {.arithmetic = is_float(output_) ? ValueType::float64 : integers_of((8 * size_of(input_)) + 2),
            .tiling = tiling,
            .source = source,
            .rounding = rounding_};
  }

  static Needs needs_for(const OffsetJob& largest) {
    Carver scratch;
    subtract_offsets(nullptr, largest, {}, {}, scratch);
    return {.scratch_bytes = scratch.used(), .tallies = 1};
  }

  // `skipped` samples of the window come before the job's array.
  void subtract(const Work& work, const OffsetJob& job, u64 skipped, std::byte* output) const {
    Carver scratch(work.scratch);
    subtract_offsets(&work.queue, job, {input_, work.window.samples + (skipped * size_of(input_))},
                     {output_, output, work.tallies}, scratch);
  }

 private:
  Rounding rounding_;

  SampleType input_{};
  SampleType output_{};
};

class Pileup final : public MeasuredOffsets {
 public:
  Pileup() : MeasuredOffsets(Rounding::spread) {}

  void declare(Parameters& parameters) override {
    parameters.add("below", below_, "Only towers strictly under this level count in the density. It keeps jets out.")
        .required()
        .changeable();
    parameters.add("above", above_, "Only towers strictly over this level count. By default there is no low cut.")
        .changeable();
    parameters.add("per", per_,
                   "A frame axis that is cut into regions, each with a density of its own. By default a frame is one.");
    parameters.add("size", size_, "A region's length on that axis.");
    declare_output(parameters);
  }

  void check_keys(Checker& check) const override {
    if (!check.given("per")) check.refuse_if_typed("size", "it has no effect without 'per'");
  }

  Description plan(const StreamInfo& input, Checker& check) override {
    if (input.axes.size() == 1) check.refuse("type", "pileup needs frames of towers, and this stream has only time");
    if (below_) check.attempt("below", [&] { cuts_.below = input.counts_in(*below_); });
    if (above_) check.attempt("above", [&] { cuts_.above = input.counts_in(*above_); });
    if (is_float(input.type) ? cuts_.above >= cuts_.below : std::floor(cuts_.above) + 1 >= cuts_.below)
      check.refuse("above", "no tower can lie strictly between 'above' and 'below'");
    length_ = region_ = input.cells();
    if (!per_.empty()) plan_regions(input, check);
    Description description = plan_output(input, check);
    for (const Axis& axis : std::span(input.axes).subspan(1))
      description.output.noise.then([name = axis.name](NoiseModel& model) { model.subtract_mean_of_region(name); });
    return description;
  }

  Needs prepare(Form /*form*/, u64 most_frames) override { return needs_for(job(most_frames)); }
  void adopt(const Stage& replacement) override { cuts_ = static_cast<const Pileup&>(replacement).cuts_; }

  void transform(const Work& work, std::byte* output, u32* /*fault*/) const override {
    subtract(work, job(work.window.frames), 0, output);
  }

 private:
  void plan_regions(const StreamInfo& input, Checker& check) {
    size_t axis = 0;
    if (!check.attempt("per", [&] { axis = input.find_axis(per_); })) return;
    if (axis == 0) return check.refuse("per", "regions lie within a frame, so it cannot be time");
    const u64 rows = input.axes[axis].length;
    const u64 row_towers = cells_after(input, axis);
    check.attempt("size", [&] { region_ = std::min(input.axes[axis].whole_samples_in(size_), rows) * row_towers; });
    outer_ = cells_before(input, axis);
    length_ = rows * row_towers;
  }

  [[nodiscard]] OffsetJob job(u64 frames) const {
    OffsetJob job = job_for({frames * outer_, length_, 1, region_}, OffsetFrom::own_tile);
    job.cuts = cuts_;
    return job;
  }

  std::optional<Quantity> below_;
  std::optional<Quantity> above_;
  std::string per_;
  Quantity size_{1};

  OffsetCuts cuts_;
  u64 outer_ = 1;
  u64 length_ = 1;
  u64 region_ = 1;
};

class Baseline final : public MeasuredOffsets {
 public:
  Baseline() : MeasuredOffsets(Rounding::nearest) {}

  void declare(Parameters& parameters) override {
    axis_.declare(parameters);
    parameters.add("pretrigger", pretrigger_, "The baseline is the mean of so many samples at each record's start.");
    parameters.add("window", window_,
                   "In place of `pretrigger`: the baseline is tracked over so many earlier samples. Pulses of either "
                   "sign that last up to 0.4 of it are kept.");
    declare_output(parameters);
  }

  void check_keys(Checker& check) const override {
    if (check.given("pretrigger")) return check.refuse_if_typed("window", "give 'pretrigger' or 'window', not both");
    if (!check.given("window")) check.refuse("window", "baseline requires 'window', or 'pretrigger' for records");
  }

  Description plan(const StreamInfo& input, Checker& check) override {
    Description description = plan_output(input, check);
    if (!axis_.plan(input, check)) return description;
    if (pretrigger_) check.attempt("pretrigger", [&] { plan_pretrigger(); });
    if (window_) check.attempt("window", [&] { plan_tracking(description); });
    // A median of means is as noisy as a mean of two thirds of their samples.
    const auto samples = static_cast<double>(pretrigger_ ? tile_ : tile_ * kTrackedTiles * 2 / 3);
    description.output.noise.then([axis = noise_axis(input, axis_.index()), samples](NoiseModel& model) {
      model.subtract_mean(axis, samples, /*of_own_samples=*/false);
      model.shift();  // by rounding
    });
    return description;
  }

  Needs prepare(Form /*form*/, u64 most_frames) override { return needs_for(job(most_frames)); }

  void transform(const Work& work, std::byte* output, u32* /*fault*/) const override {
    const Window& window = work.window;
    // Along time, the array starts with the first tile that is needed.
    const u64 first = axis_.is_time() ? ((window.begin / tile_) - kTrackedTiles) * tile_ : window.first;
    OffsetJob plan = job(window.end - first);
    plan.begin = axis_.is_time() ? window.begin - first : 0;
    plan.first_index = axis_.is_time() ? first : axis_.axis().first_index;
    subtract(work, plan, (first - window.first) * axis_.inner(), output);
  }

 private:
  void plan_pretrigger() {
    if (axis_.is_time())
      throw InputError("it needs records: set 'along' to a frame axis, or along time give 'window' in its place");
    tile_ = axis_.axis().whole_samples_in(*pretrigger_);
    axis_.require(tile_);
  }

  void plan_tracking(Description& description) {
    const u64 window = axis_.axis().whole_samples_in(*window_);
    if (window < kTrackedTiles) throw InputError(fmt::format("tracking takes {} samples or more", kTrackedTiles));
    tile_ = window / kTrackedTiles;
    axis_.require(kTrackedTiles * tile_);
    if (axis_.is_time()) description.reach = axis_.trim(description.output, ((kTrackedTiles + 1) * tile_) - 1, 0);
  }

  [[nodiscard]] OffsetJob job(u64 frames) const {
    OffsetJob job = job_for({axis_.outer(frames), axis_.length(frames), axis_.inner(), tile_},
                            pretrigger_ ? OffsetFrom::first_tile : OffsetFrom::earlier_tiles);
    job.if_empty = std::numeric_limits<double>::quiet_NaN();
    return job;
  }

  WaveformAxis axis_;
  std::optional<Quantity> pretrigger_;
  std::optional<Quantity> window_;

  u64 tile_ = 1;
};

const Registration<Pileup> kPileup("pileup", "Subtracts each event's mean energy per tower, region by region.");
const Registration<Baseline> kBaseline(
    "baseline", "Subtracts a waveform's baseline: from pre-trigger samples, or tracked through pulses.");

}  // namespace
}  // namespace sluice
