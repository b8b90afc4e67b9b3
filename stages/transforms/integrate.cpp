#include "sluice/kernels/integrate/integrate.hpp"

#include <fmt/format.h>

#include "sluice/kernels/base/real_type.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/common/sample_input.hpp"
#include "sluice/stages/common/span.hpp"
#include "sluice/stages/common/streams.hpp"

namespace sluice {
namespace {

enum class Precision : std::uint8_t { single, compensated, twice };
constexpr auto enum_names(Precision /*tag*/) {
  return std::array<std::string_view, 3>{"single", "compensated", "double"};
}

// Each sum lies at the mean of its samples' positions.
Coordinate coordinate_of_sums(const Axis& axis, const Coordinate& samples, u64 length) {
  const auto count = static_cast<double>(length);
  Coordinate sums{samples.at(axis.first_index) + (samples.step * (count - 1) / 2), samples.step * count, samples.unit};
  if (samples.table.empty()) return sums;
  sums.table.resize(axis.length / length);
  for (u64 index = 0; index < sums.table.size() * length; ++index)
    sums.table[index / length] += samples.at(axis.first_index + index) / count;
  return sums;
}

Axis axis_of_sums(const Axis& axis, u64 length) {
  Axis sums{.name = axis.name, .length = axis.length / length, .wraps = axis.wraps && axis.length % length == 0};
  if (axis.coordinate) sums.coordinate = coordinate_of_sums(axis, *axis.coordinate, length);
  for (u64 sum = 0; sum < sums.length && !axis.sweep.empty(); ++sum)
    sums.sweep.push_back(std::ranges::max(std::span(axis.sweep).subspan(sum * length, length)));
  return sums;
}

class Integrate final : public Transform {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("along", along_, "The axis to sum along.");
    parameters.add("length", length_, "The samples in one sum. Sums do not overlap.");
    parameters.add("precision", precision_,
                   "By default `single`, or `double` for samples that need it: float64, and integers over 16 bits.");
    parameters.add("fill", fills_,
                   "Whether a NaN counts as the mean of the sum's other samples. Otherwise that sum is a NaN.");
  }

  [[nodiscard]] bool takes_complex() const override { return true; }
  [[nodiscard]] bool uses_crew() const override { return true; }
  // A pass before it is quicker on a CPU, which has the block in its cache, and for bytes, where instructions bound it.
  bool take_steps(SampleType stored, Form form) override {
    return form != Form::cpu && size_of(stored) > 1 && LaneReader::takes_steps(stored, shape_.type);
  }

  Description plan(const StreamInfo& input, Checker& check) override {
    shape_ = {.type = input.type,
              .sum_type = real_type_for(input.type),
              .compensated = precision_ == Precision::compensated,
              .fills = fills_};
    if (precision_ == Precision::single) shape_.sum_type = SampleType::float32;
    if (precision_ == Precision::twice) shape_.sum_type = SampleType::float64;
    StreamInfo output = input;
    output.type = shape_.sum_type;
    if (!check.attempt("along", [&] { axis_ = input.find_axis(along_); })) return {output, {}};
    check.attempt("length", [&] { shape_.length = fitting_length(input.axes[axis_], check); });
    shape_.columns = cells_after(input, axis_) * (input.complex ? 2 : 1);
    return axis_ == 0 ? plan_along_time(std::move(output)) : plan_within_frames(std::move(output), check);
  }

  Needs prepare(Form /*form*/, u64 most_frames) override {
    integrator_ = {shape_, most_frames * rows_per_frame_};
    return {.scratch_bytes = integrator_.scratch_bytes()};
  }

  void transform(const Work& work, std::byte* output, u32* /*fault*/) const override {
    const Window& window = work.window;
    const SampleReader all = reader_of(work, shape_.type);
    if (axis_ != 0) return integrator_.run(work.queue, {all, work.scratch, output, 0, window.frames * rows_per_frame_});
    const u64 end = window.first + window.frames;
    // After a gap, the frames before the next whole sum are left out.
    const u64 begin = takes_all() ? window.first : std::clamp(window.begin * shape_.length, window.first, end);
    const SampleReader samples = all.after((begin - window.first) * shape_.columns);
    integrator_.run(work.queue, {samples, work.scratch, output, begin, end, window.starts_segment,
                                 takes_all() && window.begin != window.end});
  }

 private:
  [[nodiscard]] bool takes_all() const { return shape_.length == kUnbounded; }

  [[nodiscard]] u64 fitting_length(const Axis& axis, Checker& check) const {
    const u64 all = axis_ == 0 ? kUnbounded : axis.length;
    if (!length_.length) return all;
    const u64 length = axis.whole_samples_in(*length_.length);
    if (length <= axis.length) return length;
    check.warn("length", fmt::format("axis '{}' has only {} samples, so the sum of {} is cut to those", axis.name,
                                     axis.length, length));
    return all;
  }

  [[nodiscard]] Description plan_along_time(StreamInfo output) const {
    const u64 frames = output.frames();
    if (fills_ && metadata_of(output, kLostFrames) == "masked") output.metadata[kLostFrames] = "filled";
    const u64 summed = takes_all() ? frames : shape_.length;
    if (summed == kUnbounded) {
      lose_track_of(output.noise,
                    "the noise of a sum over a stream with no known end is unknown, unless integrate has a 'length'");
    } else {
      output.noise.then([summed](NoiseModel& model) { model.integrate("time", std::max<u64>(summed, 1)); });
    }
    if (summed != kUnbounded) stride_through_time(output, std::max<u64>(summed, 1));
    if (frames != kUnbounded) output.axes[0].length = takes_all() ? 1 : frames / summed;
    return {output,
            {.lookahead = shape_.length - 1, .stride = shape_.length, .to_edges = takes_all(), .accumulates = true}};
  }

  Description plan_within_frames(StreamInfo output, Checker& check) {
    Axis& axis = output.axes[axis_];
    shape_.sums_between_skips = axis.length / shape_.length;
    shape_.skip = axis.length % shape_.length;
    if (shape_.skip != 0) {
      check.warn("length", fmt::format("the last {} of the {} samples along '{}' fill no sum, and are left out",
                                       shape_.skip, axis.length, axis.name));
    }
    rows_per_frame_ = cells_before(output, axis_) * (axis.length - shape_.skip);
    axis = axis_of_sums(axis, shape_.length);
    output.noise.then([name = axis.name, length = shape_.length](NoiseModel& model) { model.integrate(name, length); });
    return {output, {}};
  }

  std::string along_ = "time";
  SpanLength length_;
  std::optional<Precision> precision_;
  bool fills_ = true;

  size_t axis_ = 0;
  u64 rows_per_frame_ = 1;
  IntegrationShape shape_;
  Integrator integrator_;
};

const Registration<Integrate> kRegistration(
    "integrate", "Adds neighbouring samples along one axis, in a fixed order. NaNs get no weight.");

}  // namespace
}  // namespace sluice
