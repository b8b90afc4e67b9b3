#include "sluice/kernels/boxcar/boxcar.hpp"

#include <fmt/format.h>

#include <set>

#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/common/noise_model.hpp"
#include "sluice/stages/common/sample_input.hpp"

namespace sluice {
namespace {

constexpr size_t kMostWidths = 64;
static_assert(kMostWidths <= Transform::SampleColumn::kMostValues);

// 1, 2, 3, 4, 6, 8, 12...: a pulse between two of these keeps 90% of its S/N or more.
std::set<u64> widths_up_to(u64 widest) {
  std::set<u64> widths{widest};
  for (u64 width = 1; width <= widest; width *= 2) {
    widths.insert(width);
    if (3 * width <= widest) widths.insert(3 * width);
  }
  return widths;
}

// Of each width's sum, over that of one sample. Noise that cannot be followed to here counts as white.
std::vector<double> variances_of(const std::vector<u64>& widths, const Noise& noise) {
  std::vector<double> variances(widths.begin(), widths.end());
  try {
    const NoiseModel model(noise);
    for (size_t index = 0; index < widths.size(); ++index) variances[index] = model.variance_of_frames(widths[index]);
  } catch (const InputError&) {
    variances.assign(widths.begin(), widths.end());
  }
  return variances;
}

class Boxcar final : public Transform {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("max_width", max_width_, "The widths are 1, 2, 3, 4, 6, 8, 12... frames, up to this.");
    parameters.add("widths", listed_, "The widths, in place of those.");
    parameters.add(
        "split", splits_,
        "Widths at which a new group begins. Each group gives a best of its own, on a new first axis `scale`.");
  }

  void check_keys(Checker& check) const override {
    if (check.given("widths")) check.refuse_if_typed("max_width", "give either max_width or widths");
  }

  [[nodiscard]] bool uses_crew() const override { return true; }
  bool take_steps(SampleType stored, Form /*form*/) override { return LaneReader::takes_steps(stored, type_); }

  Description plan(const StreamInfo& input, Checker& check) override {
    type_ = input.type;
    cells_ = input.cells();
    const std::string key = listed_.empty() ? "max_width" : "widths";
    check.attempt(key, [&] { widths_ = typed_widths(input.axes[0]); });
    // If none fits, the narrowest stays, and finds nothing.
    const auto too_wide = std::ranges::upper_bound(widths_, input.frames());
    if (too_wide != widths_.end()) {
      check.warn(key,
                 fmt::format("boxcars of {} frames and more are skipped: the input has {}", *too_wide, input.frames()));
      widths_.erase(std::max(too_wide, widths_.begin() + 1), widths_.end());
    }

    check.attempt("split", [&] { plan_groups(input); });

    variances_ = variances_of(widths_, input.noise);

    StreamInfo output = input;
    if (!splits_.empty()) output.axes.insert(output.axes.begin() + 1, {.name = "scale", .length = group_ends_.size()});
    output.type = SampleType::float32;
    output.noise.then(
        [widths = widths_, ends = group_ends_](NoiseModel& model) { model.take_best_boxcar(widths, ends); });
    StreamInfo winners{.type = SampleType::uint8, .axes = output.axes};
    return {.output = output,
            .reach = {.history = widths_.back() / 2, .lookahead = (widths_.back() - 1) / 2, .to_edges = true},
            .more_outputs = {{"winner", winners}},
            .column = SampleColumn{{"width", "boxcar"}, widths_}};
  }

  Needs prepare(Form form, u64 most_frames) override {
    boxcars_.emplace(widths_, variances_, group_ends_, cells_, most_frames, form != Form::cpu);
    Needs needs{.constants = boxcars_->constants()};
    (form == Form::cpu ? needs.scratch_bytes_per_thread : needs.scratch_bytes) = boxcars_->scratch_bytes();
    return needs;
  }

  void transform(const Work& work, std::byte* output, u32* /*fault*/) const override {
    const Window& window = work.window;
    boxcars_->run(work.queue,
                  {reader_of(work, type_), window.frames, window.begin - window.first, window.end - window.first,
                   reinterpret_cast<float*>(output), reinterpret_cast<std::uint8_t*>(work.more_outputs[0])},
                  work.constants, work.scratch);
  }

 private:
  [[nodiscard]] std::vector<u64> typed_widths(const Axis& time) const {
    std::set<u64> widths = listed_.empty() ? widths_up_to(time.whole_samples_in(max_width_)) : std::set<u64>{};
    for (const Quantity& width : listed_) widths.insert(time.whole_samples_in(width));
    if (widths.size() > kMostWidths)
      throw InputError(fmt::format("that makes {} widths, and {} is the most", widths.size(), kMostWidths));
    return {widths.begin(), widths.end()};
  }

  void plan_groups(const StreamInfo& input) {
    if (!splits_.empty() && (input.has_axis("scale") || input.axes.size() > kMaxFrameAxes))
      throw InputError("there is no room for an axis 'scale' in " + input.describe());
    std::set<u64> ends{widths_.size()};
    for (const Quantity& split : splits_)
      ends.insert(std::ranges::lower_bound(widths_, input.axes[0].whole_samples_in(split)) - widths_.begin());
    group_ends_.assign(ends.upper_bound(0), ends.end());
  }

  Quantity max_width_{4096};
  OneOrMore<Quantity> listed_;
  OneOrMore<Quantity> splits_;

  SampleType type_{};
  u64 cells_ = 1;
  std::vector<u64> widths_{1};
  std::vector<double> variances_;
  std::vector<u64> group_ends_{1};
  std::optional<Boxcars> boxcars_;
};

const Registration<Boxcar> kRegistration(
    "boxcar",
    "Gives the best S/N, the sum over its noise, of many boxcars centred on each frame. A detector that "
    "reads it reports the `width`.");

}  // namespace
}  // namespace sluice
