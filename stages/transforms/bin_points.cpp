#include "sluice/kernels/bin_points/bin_points.hpp"

#include <fmt/format.h>

#include <charconv>
#include <sstream>

#include "sluice/pipeline/registry.hpp"
#include "sluice/pipeline/settings/words.hpp"
#include "sluice/stages/common/span.hpp"
#include "sluice/stages/common/streams.hpp"

namespace sluice {
namespace {

struct TypedBins {
  std::string column;
  double from = 0;
  double to = 0;
  u64 bins = 0;

  void declare(Parameters& parameters) {
    parameters.add("column", column, "A name or a number.");
    parameters.add("from", from, "The lower edge of the first bin.").required().between(-1e300, 1e300);
    parameters.add("to", to, "The upper edge of the last.").required().between(-1e300, 1e300);
    parameters.add("bins", bins, "How many there are.").required().between(1, 1e9);
  }
};

}  // namespace

template <>
struct Reader<TypedBins> {
  static TypedBins read(const Value& value) { return read_record<TypedBins>(value); }
  static std::string type() { return "{column, from, to, bins}"; }
  static std::string show(const TypedBins& /*value*/) { return ""; }
};

namespace {

constexpr u64 kMostWeightedPoints = u64{1} << 31U;

class BinPoints final : public Transform {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("x", x_, "Even bins. The column is by default the one of this name, else the first.").required();
    parameters.add("y", y_, "The same; by default the column of this name, else the second.");
    parameters.add("t", t_, "Bins of the points' own times, which come first in a frame. By default the third column.");
    parameters.add("weight", weight_, "A column with what each point adds, in place of 1.");
    parameters.add("case", case_, "A column that is 0 for a control. It adds an axis `plane` of cases and controls.");
    parameters.add("length", length_, "The points in one frame.");
  }

  [[nodiscard]] bool uses_crew() const override { return true; }

  Description plan(const StreamInfo& input, Checker& check) override {
    if (input.axes.size() > 2)
      check.refuse("type", fmt::format("it takes a row of columns in each frame, not {}", input.describe()));
    type_ = input.type;
    layout_ = {.columns = static_cast<u32>(input.cells())};
    names_.clear();
    std::istringstream listed(
        metadata_of(input, input.metadata.contains("chosen_columns") ? "chosen_columns" : "columns"));
    for (std::string name; std::getline(listed >> std::ws, name, ',');) names_.push_back(name);
    if (names_.size() != input.cells()) names_.clear();

    StreamInfo output{.type = weight_.empty() ? SampleType::int64 : SampleType::float64, .axes = {input.axes[0]}};
    output.start_mjd = input.start_mjd;
    lose_track_of(output.noise, "the tail of counts depends on their mean, which scan allows for");
    if (t_) add_axis("t", *t_, y_ ? 2 : 1, output, check);
    add_axis("x", x_, 0, output, check);
    if (y_) add_axis("y", *y_, 1, output, check);
    if (t_) output.metadata["along"] = "t";
    if (!weight_.empty()) check.attempt("weight", [&] { layout_.weight_column = column_named(weight_); });
    if (!case_.empty()) {
      check.attempt("case", [&] { layout_.case_column = column_named(case_); });
      output.axes.push_back({.name = "plane", .length = 2});
      output.metadata["model"] = output.metadata["planes_for"] = "bernoulli";
    }
    if (check.clean()) refuse_shared_columns(output, check);
    layout_.cells = output.cells();
    return plan_frames(std::move(output), check);
  }

  Needs prepare(Form /*form*/, u64 most_frames) override {
    layout_.open_frames = takes_all() ? 1 : (most_frames / layout_.length) + 2;
    return {.scratch_bytes =
                saturating_mul(saturating_mul(layout_.open_frames, layout_.cells), layout_.words() * sizeof(u64)),
            .tallies = kPointTallies};
  }

  void transform(const Work& work, std::byte* output, u32* fault) const override {
    const Window& window = work.window;
    auto* sums = reinterpret_cast<u64*>(work.scratch);
    if (window.starts_segment)
      run_grid(work.queue, {layout_.open_frames, layout_.cells}, TakeSums{layout_, 0, sums, nullptr});
    const u64 end = window.first + window.frames;
    // After a gap, the points before the next whole frame are left out.
    const u64 begin = takes_all() ? window.first : std::clamp(window.begin * layout_.length, window.first, end);
    const AnySamples records{type_, window.samples + ((begin - window.first) * layout_.columns * size_of(type_))};
    run_grid(work.queue, {1, end - begin, layout_.columns},
             AddPoints{layout_, records, begin, sums, work.tallies, fault,
                       work.queue.on_gpu() || work.queue.crew().threads() > 1});
    run_grid(work.queue, {window.end - window.begin, layout_.cells},
             TakeSums{layout_, window.begin, sums, reinterpret_cast<u64*>(output)});
  }

  [[nodiscard]] std::string fault_message() const override { return "a point has a weight of 2^96 or more"; }

  [[nodiscard]] std::map<std::string, double> figures(std::span<const u64> tallies) const override {
    std::map<std::string, double> figures{{"points_outside", tallies[kPointsOutside]},
                                          {"points_with_nan", tallies[kPointsWithNan]}};
    if (!weight_.empty()) figures["weights_cut"] = static_cast<double>(tallies[kWeightsCut]);
    return figures;
  }

 private:
  [[nodiscard]] bool takes_all() const { return layout_.length == kUnbounded; }

  [[nodiscard]] u32 column_named(const std::string& name) const {
    auto column = static_cast<u32>(find_word(names_, name) - names_.begin());
    const char* end = name.data() + name.size();
    if (column == names_.size() && std::from_chars(name.data(), end, column) != std::from_chars_result{end})
      throw InputError(names_.empty() ? fmt::format("the input's columns have no names, so give '{}' as a number", name)
                                      : unknown_name("column", name, names_));
    if (column >= layout_.columns)
      throw InputError(
          fmt::format("there is no column {}: the input has {}, numbered from 0", column, layout_.columns));
    return column;
  }

  void add_axis(const std::string& name, const TypedBins& typed, u32 usual_column, StreamInfo& output, Checker& check) {
    PointAxis& axis = layout_.axes.at(layout_.axis_count++);
    axis = {.bins = static_cast<u32>(std::max<u64>(typed.bins, 1)), .from = typed.from, .to = typed.to};
    const std::string usual = find_word(names_, name) != names_.end() ? name : std::to_string(usual_column);
    check.attempt(name, [&] { axis.column = column_named(typed.column.empty() ? usual : typed.column); });
    if (!(axis.step() > 1e-14 * std::max(std::abs(axis.from), std::abs(axis.to))))
      check.refuse(name, "`to` must be over `from`, by enough to tell the bins' edges apart");
    output.axes.push_back(
        {.name = name, .length = axis.bins, .coordinate = Coordinate{axis.from + (axis.step() / 2), axis.step()}});
  }

  void refuse_shared_columns(const StreamInfo& output, Checker& check) const {
    for (u32 number = 0; number < layout_.axis_count; ++number) {
      for (u32 other = number + 1; other < layout_.axis_count; ++other) {
        if (layout_.axes.at(number).column != layout_.axes.at(other).column) continue;
        check.refuse(output.axes[number + 1].name,
                     fmt::format("it would read column {}, as `{}` does; give each its `column`",
                                 layout_.axes.at(other).column, output.axes[other + 1].name));
      }
    }
  }

  Description plan_frames(StreamInfo output, Checker& check) {
    const u64 records = output.frames();
    check.attempt("length", [&] { layout_.length = Spans::of(length_, output.axes[0]).frames; });
    if (!takes_all() && layout_.length > records) {
      check.warn("length", fmt::format("the input has only {} points, which make one frame", records));
      layout_.length = kUnbounded;
    }
    const u64 gathered = std::min(layout_.length, records);
    if (!weight_.empty() && gathered > kMostWeightedPoints)
      check.refuse("length", "with weights, a frame may have up to 2^31 points");
    if (gathered != kUnbounded) stride_through_time(output, std::max<u64>(gathered, 1));
    if (records != kUnbounded) output.axes[0].length = takes_all() ? 1 : records / gathered;
    return {output,
            {.lookahead = layout_.length - 1, .stride = layout_.length, .to_edges = takes_all(), .accumulates = true}};
  }

  TypedBins x_;
  std::optional<TypedBins> y_;
  std::optional<TypedBins> t_;
  std::string weight_;
  std::string case_;
  SpanLength length_;

  SampleType type_{};
  std::vector<std::string> names_;
  PointLayout layout_;
};

const Registration<BinPoints> kRegistration("bin_points", "Counts point records in the cells of a grid, exactly.");

}  // namespace
}  // namespace sluice
