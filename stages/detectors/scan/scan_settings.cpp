#include "sluice/stages/detectors/scan/scan_settings.hpp"

#include "sluice/stages/common/streams.hpp"
#include "sluice/stages/detectors/metadata_defaults.hpp"
#include "sluice/stages/formats/number_file.hpp"

namespace sluice {
namespace {

constexpr u64 kMostScanCells = u64{1} << 30U;
constexpr u64 kMostBinRuns = u64{1} << 22U;

}  // namespace

void ScanSettings::declare(Parameters& parameters) {
  parameters.add("model", model, "What the counts would be by chance.");
  parameters.add(
      "analysis", analysis,
      "Circles over the whole span, over any run of it, or over runs that reach its end. A span of one frame "
      "is `spatial`.");
  parameters.add("span", span, "The frames of one study. A prospective scan looks back this far at each new frame.");
  parameters.add("along", along, "The axis that holds time. If it is the first frame axis, each frame is a study.");
  parameters.add("baseline", baseline_file,
                 "For `poisson`: a .npy or text file with each place's population. By default all are equal.");
  parameters.add("locations", locations_file,
                 "A `.geo` file, with an id and coordinates for each place in turn. By default they form a grid.");
  parameters.add("centres", centres_file, "A `.grd` file of the circles' centres. By default the locations.");
  parameters.add("coordinates", coordinates, "Those of the two files. With `latlon`, distances are in km.");
  parameters.add("max_share", max_share, "The most of the whole baseline that a circle may hold.").between(1e-9, 1);
  parameters.add("radius", radius, "The widest circle, in the units of the axes or the locations.").at_least(0);
  parameters.add("min_duration", min_duration, "The shortest run of time.");
  parameters.add("max_duration", max_duration, "The longest. By default half of the study.");
  parameters.add("min_cases", min_cases, "The fewest cases in a cluster.").at_least(1);
  parameters.add("replicates", replicates, "The random data sets that p-values come from. With 0 there are none.")
      .between(0, 1e7);
  parameters.add("seed", seed, "It and a study's first frame decide the replicates.");
  parameters.add("max_clusters", max_clusters, "The most that one study reports.").between(1, 1e6);
  parameters.add("p_below", p_below, "Only clusters with a p-value strictly under this are reported.")
      .between(0, 1)
      .changeable();
}

void ScanSettings::complete(const StreamInfo& input, Checker& check) {
  Parameters parameters;
  declare(parameters);
  take_defaults_from_metadata(input, parameters, check);
  type = input.type;
  divide_axes(input, check);
  if (check.clean()) fit_span(input, check);
  if (!check.clean()) return;
  if (periods == 1 && !check.given("analysis")) analysis = ScanAnalysis::spatial;
  slides = analysis == ScanAnalysis::prospective && frames > 1 && frames < input.frames();
  list_runs(input.axes[input.find_axis(along)], check);
  check_model(input, check);
  if (saturating_mul(periods, places) > kMostScanCells)
    check.refuse("span", fmt::format("a study of {} periods and {} places has over 2^30 cells", periods, places));
  if (!baseline_file.empty() && check.clean()) {
    check.reads("baseline", baseline_file);
    check.attempt("baseline", [&] { read_baseline(); });
  }
  if (p_below && *p_below <= 1 / static_cast<double>(replicates + 1))
    check.refuse("p_below", fmt::format("with {} replicates no p-value is under {}", replicates, *p_below));
}

void ScanSettings::divide_axes(const StreamInfo& input, Checker& check) {
  size_t time = 0;
  check.attempt("along", [&] { time = input.find_axis(along); });
  if (time > 1) return check.refuse("along", "it must be `time` or the first frame axis");
  place_axes.assign(input.axes.begin() + 1 + static_cast<i64>(time), input.axes.end());
  if (!place_axes.empty() && place_axes.back().name == "plane") {
    planes = place_axes.back().length;
    place_axes.pop_back();
  }
  if (planes > 2) check.refuse("type", "the axis `plane` holds cases, then a population or controls, and no more");
  if (place_axes.empty()) check.refuse("type", fmt::format("its input, {}, has no axis of places", input.describe()));
  for (const Axis& axis : place_axes) places = saturating_mul(places, axis.length);
}

void ScanSettings::fit_span(const StreamInfo& input, Checker& check) {
  if (along != input.axes[0].name) {
    periods = input.axes[1].length;
    return check.refuse_if_typed("span", "with `along` on a frame axis, each frame is a study");
  }
  const std::string days = metadata_of(input, "first_days");
  if (!days.empty() && input.frames() != static_cast<u64>(std::ranges::count(days, ' ')) + 1)
    return check.refuse("type",
                        "its frames are no longer the bins of one SaTScan study. Scan each study alone, and for longer "
                        "bins set TimeAggregationLength");
  check.attempt("span", [&] { frames = Spans::of(span, input.axes[0]).frames; });
  if (frames > input.frames() && span.length)
    check.warn("span", fmt::format("the input has only {} frames, so the span is cut to those", input.frames()));
  periods = frames = std::max<u64>(std::min(frames, input.frames()), 1);
  if (frames == kUnbounded) check.refuse("span", "the stream's length is not known, so give the frames of one study");
}

void ScanSettings::list_runs(const Axis& time, Checker& check) {
  if (analysis == ScanAnalysis::spatial) {
    for (const char* key : {"min_duration", "max_duration"})
      check.refuse_if_typed(key, "a spatial analysis takes the whole span");
    return runs.push_back({0, 1});
  }
  if (periods == 1) return check.refuse("analysis", "a study of one frame or bin can only be `spatial`");
  u64 shortest = 1;
  u64 longest = periods / 2;
  check.attempt("min_duration", [&] { shortest = time.whole_samples_in(min_duration); });
  if (max_duration) check.attempt("max_duration", [&] { longest = time.whole_samples_in(*max_duration); });
  if (longest > periods || shortest > longest)
    return check.refuse(longest > periods ? "max_duration" : "min_duration",
                        fmt::format("runs of {} to {} do not fit a study of {}", shortest, longest, periods));
  const bool is_prospective = analysis == ScanAnalysis::prospective;
  if (saturating_mul(longest - shortest + 1, is_prospective ? 1 : periods - ((shortest + longest) / 2) + 1) >
      kMostBinRuns)
    return check.refuse("max_duration", "that is over 4 million runs of time; shorten it, or take longer frames");
  bins = static_cast<u32>(is_prospective ? std::min(longest + 1, periods) : periods);
  for (u64 end = is_prospective ? bins : shortest; end <= bins; ++end) {
    for (u64 length = shortest; length <= std::min(longest, end); ++length)
      runs.push_back({static_cast<u32>(end - length), static_cast<u32>(end)});
  }
}

void ScanSettings::check_model(const StreamInfo& input, Checker& check) const {
  const std::string made_for = metadata_of(input, "planes_for");
  if (model == ScanModel::permutation) {
    if (analysis == ScanAnalysis::spatial) check.refuse("model", "a permutation needs a space-time analysis");
  } else if (planes == 2 && !made_for.empty() && made_for != enum_name(model)) {
    check.refuse("model", fmt::format("the input's second plane is for the {} model", made_for));
  } else if (model == ScanModel::bernoulli && planes != 2) {
    check.refuse("model", "it needs a last axis named `plane`, with cases and controls");
  }
  if (model != ScanModel::poisson || planes == 2)
    check.refuse_if_typed("baseline", "it is for the Poisson model, on an input with no plane of populations");
}

void ScanSettings::read_baseline() {
  const NumberFile file(baseline_file, kMostScanCells);
  std::vector<u64> shape;
  for (const Axis& axis : place_axes) shape.push_back(axis.length);
  if (file.shape != shape)
    throw InputError(fmt::format("{} has shape [{}], and the places have [{}]", baseline_file.string(),
                                 fmt::join(file.shape, ", "), fmt::join(shape, ", ")));
  baseline.assign(file.numbers.begin(), file.numbers.end());
  if (std::ranges::min(baseline) < 0 || std::ranges::max(baseline) == 0)
    throw InputError(fmt::format("{} must have no negative number, and some positive one", baseline_file.string()));
}

}  // namespace sluice
