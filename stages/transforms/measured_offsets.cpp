// pileup and baseline: offsets that are measured on the samples.
#include "sluice/kernels/filter/offsets.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/transforms/filter.hpp"

namespace sluice {

constexpr auto enum_names(Rounding /*tag*/) {
  return std::array<std::string_view, 2>{"nearest", "spread"};
}

namespace {

// Samples count if they are strictly between these.
struct Cuts {
  long double above = -std::numeric_limits<long double>::infinity();
  long double below = std::numeric_limits<long double>::infinity();
};

// How one window's offsets are found.
struct Measurement {
  u64 outer;
  Tiles summed;
  u64 group;  // of those tiles, to a mean
  Tiles subtracted;
  bool tracks = false;  // a tile's offset is the median of earlier means, and not its own
  u64 skipped = 0;      // samples of the window that come before the array
  u64 begin = 0;
  u64 first_index = 0;

  [[nodiscard]] u64 groups() const { return ceil_div(summed.count, group); }
  // That any of its arrays has.
  [[nodiscard]] u64 most_entries() const { return outer * std::max(summed.count, subtracted.count) * summed.inner; }
};

class MeasuredOffsets : public Filter {
 protected:
  explicit MeasuredOffsets(Rounding rounding) : rounding_(rounding) {}

  void declare_output(Parameters& parameters) {
    parameters.add(
        "rounding", rounding_,
        "For integers. `nearest`: all lose the nearest whole number. `spread`: some lose one count more than "
        "others, so that sums lose the fraction too.");
    declare_dtype(parameters);
  }

  StreamInfo plan_output(const StreamInfo& input, Checker& check) {
    StreamInfo output = plan_difference(input, check);
    if (is_float(output.type)) check.refuse_if_typed("rounding", "it has no effect on floats");
    return output;
  }

  Needs needs_for(const Measurement& largest) {
    return visit_arithmetic(arithmetic(), [&]<class Value>(Value) {
      const u64 mean_bytes = padded(largest.most_entries() * sizeof(Wide<Value>));
      means_offset_ = padded(largest.most_entries() * sizeof(TileSum<Value>));
      medians_offset_ = means_offset_ + mean_bytes;
      return Needs{.scratch_bytes = medians_offset_ + (largest.tracks ? mean_bytes : 0), .tallies = 1};
    });
  }

  // Reals with no sample to measure get the offset `if_empty`, and integers 0.
  void subtract(const Work& work, const Measurement& plan, const Cuts& cuts, double if_empty, std::byte* output) const {
    AnySamples from = samples_of(work);
    from.data += plan.skipped * size_of(from.type);
    const u64 inner = plan.summed.inner;
    visit_arithmetic(arithmetic(), [&]<class Value>(Value) {
      auto* sums = reinterpret_cast<TileSum<Value>*>(work.scratch);
      auto* means = reinterpret_cast<Wide<Value>*>(work.scratch + means_offset_);
      auto* offsets = plan.tracks ? reinterpret_cast<Wide<Value>*>(work.scratch + medians_offset_) : means;
      run_grid(work.queue, {plan.outer, plan.summed.count * inner, plan.summed.size},
               EachLane<SumTile<Value>>{
                   {from, plan.summed, round_down<Value>(cuts.above), -round_down<Value>(-cuts.below), sums}});
      run_grid(work.queue, {plan.outer, plan.groups() * inner, plan.group},
               EachLane<MeanOfTiles<Value>>{{sums, plan.summed, plan.group, plan.groups(),
                                             static_cast<Wide<Value>>(kIsReal<Value> ? if_empty : 0), means}});
      if (plan.tracks) {
        const u64 columns = plan.subtracted.count * inner;
        run_grid(work.queue, {plan.outer, columns, kTrackedTiles * kTrackedTiles},
                 EachLane<MedianOfEarlier<Value>>{{means, plan.groups() * inner, columns, inner, offsets}});
      }
      const SubtractOffsets<Value> op{
          from, plan.subtracted, plan.begin, plan.first_index, offsets, rounding_, results<Value>(work, output)};
      run_grid(work.queue, {plan.outer, op.columns()}, op);
    });
  }

 private:
  Rounding rounding_;

  u64 means_offset_ = 0;
  u64 medians_offset_ = 0;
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
    length_ = input.cells();
    group_ = ceil_div(length_, tile_);
    if (!per_.empty()) plan_regions(input, check);
    StreamInfo output = plan_output(input, check);
    for (const Axis& axis : std::span(input.axes).subspan(1))
      output.noise.then([name = axis.name](NoiseModel& model) { model.subtract_mean_of_region(name); });
    return {output, {}};
  }

  Needs prepare(Form /*form*/, u64 most_frames) override { return needs_for(measurement(most_frames)); }
  void adopt(const Stage& replacement) override { cuts_ = static_cast<const Pileup&>(replacement).cuts_; }

  void transform(const Work& work, std::byte* output, u32* /*fault*/) const override {
    subtract(work, measurement(work.window.frames), cuts_, 0, output);
  }

 private:
  void plan_regions(const StreamInfo& input, Checker& check) {
    size_t axis = 0;
    if (!check.attempt("per", [&] { axis = input.find_axis(per_); })) return;
    if (axis == 0) return check.refuse("per", "regions lie within a frame, so it cannot be time");
    const u64 rows = input.axes[axis].length;
    check.attempt("size", [&] { group_ = std::min(input.axes[axis].whole_samples_in(size_), rows); });
    outer_ = cells_before(input, axis);
    tile_ = cells_after(input, axis);
    length_ = rows * tile_;
  }

  [[nodiscard]] Measurement measurement(u64 frames) const {
    const u64 region = group_ * tile_;
    return {frames * outer_,
            {length_, 1, tile_, ceil_div(length_, tile_)},
            group_,
            {length_, 1, region, ceil_div(length_, region)}};
  }

  std::optional<Quantity> below_;
  std::optional<Quantity> above_;
  std::string per_;
  Quantity size_{1};

  Cuts cuts_;
  u64 outer_ = 1;
  u64 length_ = 1;
  u64 tile_ = 64;  // towers that one thread adds
  u64 group_ = 1;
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
    Description description{plan_output(input, check), {}};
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

  Needs prepare(Form /*form*/, u64 most_frames) override { return needs_for(measurement(most_frames)); }
  [[nodiscard]] u64 phase_of(const Window& window) const override { return axis_.is_time() ? window.first : 0; }
  [[nodiscard]] Traits traits() const override { return {.tile_frames = axis_.is_time() ? tile_ : 1}; }

  void transform(const Work& work, std::byte* output, u32* /*fault*/) const override {
    const Window& window = work.window;
    // Along time, the array starts with the first tile that is needed.
    const u64 first = axis_.is_time() ? ((window.begin / tile_) - kTrackedTiles) * tile_ : window.first;
    Measurement plan = measurement(window.end - first);
    plan.skipped = (first - window.first) * axis_.inner();
    plan.begin = axis_.is_time() ? window.begin - first : 0;
    plan.first_index = axis_.is_time() ? first : axis_.axis().first_index;
    subtract(work, plan, {}, std::numeric_limits<double>::quiet_NaN(), output);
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

  [[nodiscard]] Measurement measurement(u64 frames) const {
    const u64 length = axis_.length(frames);
    const u64 inner = axis_.inner();
    if (pretrigger_) return {axis_.outer(frames), {length, inner, tile_, 1}, 1, {length, inner, length, 1}};
    return {axis_.outer(frames),
            {length, inner, tile_, length / tile_},
            1,
            {length, inner, tile_, ceil_div(length, tile_)},
            /*tracks=*/true};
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
