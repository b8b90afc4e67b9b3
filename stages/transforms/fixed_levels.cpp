// pedestal and noise_cut: levels that the user gives.
#include "sluice/kernels/elementwise/elementwise.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/common/levels.hpp"
#include "sluice/stages/common/sample_input.hpp"
#include "sluice/stages/formats/number_file.hpp"
#include "sluice/stages/transforms/filter.hpp"

namespace sluice {
namespace {

constexpr u64 kMostLevels = u64{1} << 26U;

// A Value is over `level` just if it is over the result.
template <class Value>
Value level_rounded_down(long double level) {
  if constexpr (std::is_floating_point_v<Value>) {
    const auto nearest = static_cast<Value>(level);
    return nearest > level ? std::nextafter(nearest, -std::numeric_limits<Value>::infinity()) : nearest;
  } else {
    const long double limit = std::ldexp(1.0L, std::min(8 * static_cast<int>(sizeof(Value)), 66) - 1);
    return static_cast<Value>(std::clamp(std::floor(level), -limit, limit - 1));
  }
}

class FixedLevels : public Filter {
 public:
  void declare(Parameters& parameters) override {
    parameters
        .add("level", typed_levels_,
             cuts() ? "Samples not strictly over it become 0. A list gives one for each channel."
                    : "What is subtracted. A list gives one for each channel.")
        .changeable();
    parameters.add("file", path_,
                   "In place of `level`: a .npy or text file of counts, shaped as a frame or as the channels.");
    parameters.add("per", per_, "The frame axes whose positions are the channels. By default all but `sample`.");
  }

  void check_keys(Checker& check) const override {
    if (check.given("level")) return check.refuse_if_typed("file", "give 'level' or 'file', not both");
    if (!check.given("file")) check.refuse("level", "this stage requires 'level', or a 'file' of levels");
  }

  bool take_steps(SampleType /*stored*/, Form /*form*/) override { return true; }

  Needs prepare(Form /*form*/, u64 /*most_frames*/) override {
    step_.period = Divisor(period_);
    step_.has_double_levels = std::ranges::any_of(counts_, [&](long double level) {
      if (cuts()) return step_.type == ValueType::int32 && level < INT32_MIN;
      return step_.type == ValueType::float32 && static_cast<float>(level) != static_cast<double>(level);
    });
    visit_value_type(step_.has_double_levels ? ValueType::float64 : step_.type,
                     [&]<class Value>(Value) { tabulate<Value>(); });
    return {.tallies = 1, .constants = table_};
  }

  void adopt(const Stage& replacement) override { step_ = static_cast<const FixedLevels&>(replacement).step_; }

  void transform(const Work& work, std::byte* output, u32* /*fault*/) const override {
    run_elementwise(work.queue, {reader_of(work, type_),
                                 step_with(work.constants),
                                 {result_type_, output, may_clamp() ? work.tallies : nullptr},
                                 work.window.frames * cells_});
  }

  // A reader can neither tally clamped samples, nor round doubles to floats, nor take steps on wide integers.
  [[nodiscard]] bool is_elementwise() const override {
    if (step_.type == ValueType::int32) return !may_clamp();
    return step_.type == ValueType::float32 || result_type_ == SampleType::float64;
  }

  void add_step(SampleSteps& steps, const std::byte* constants) const override { steps.add(step_with(constants)); }

 protected:
  explicit FixedLevels(SampleStep::Kind kind) : step_{kind} {}

  // Integers are worked on in this many bits, the sign included.
  void plan_step(SampleType input, SampleType result, u64 bits) {
    type_ = input;
    result_type_ = result;
    const bool in_floats = result == SampleType::float32 && real_type_for(input) == SampleType::float32;
    step_.type = !is_float(result) ? integers_of(bits) : in_floats ? ValueType::float32 : ValueType::float64;
  }

  void plan_levels(const StreamInfo& input, Checker& check) {
    cells_ = input.cells();
    shape_ = input.frame_shape();
    if (check.faulty("per") || !check.attempt("per", [&] { choose_axes(input); })) return;
    if (path_.empty()) {
      const ChannelLevels levels("level", typed_levels_, input, channels(), check);
      for (size_t channel = 0; channel < levels.size(); ++channel) counts_.push_back(levels[channel]);
    } else {
      check.reads("file", path_);
      check.attempt("file", [&] { read_file(); });
    }
    if (counts_.size() <= 1) return varies_.assign(shape_.size(), false);
    period_ = 1;
    const auto first_varying = static_cast<size_t>(std::ranges::find(varies_, true) - varies_.begin());
    for (size_t axis = first_varying; axis < shape_.size(); ++axis) period_ *= shape_[axis];
    if (period_ > kMostLevels)
      check.refuse(key(), fmt::format("only frames of up to {} samples can have a level for each", kMostLevels));
  }

  static long double nearest_whole(long double level) {
    return std::floor(level) + (level - std::floor(level) < 0.5L ? 0 : 1);
  }

  [[nodiscard]] const char* key() const { return path_.empty() ? "level" : "file"; }
  [[nodiscard]] const std::vector<long double>& counts() const { return counts_; }

 private:
  [[nodiscard]] bool cuts() const { return step_.kind == SampleStep::Kind::cut; }
  [[nodiscard]] bool may_clamp() const {
    return !cuts() && (!is_signed(result_type_) || size_of(result_type_) <= size_of(type_));
  }

  [[nodiscard]] SampleStep step_with(const std::byte* constants) const {
    SampleStep step = step_;
    step.levels = constants;
    return step;
  }

  template <class Value>
  void tabulate() {
    table_.resize((period_ + SampleStep::kLevelsRepeated) * sizeof(Value));
    auto* levels = reinterpret_cast<Value*>(table_.data());
    for (u64 cell = 0; cell < period_; ++cell) {
      const long double level = counts_[channel_of(cell)];
      if (std::is_floating_point_v<Value> && !cuts()) {
        levels[cell] = static_cast<Value>(level);
      } else {
        levels[cell] = level_rounded_down<Value>(cuts() ? level : nearest_whole(level));
      }
    }
    for (u64 more = 0; more < SampleStep::kLevelsRepeated; ++more) levels[period_ + more] = levels[more];
  }

  void choose_axes(const StreamInfo& input) {
    for (size_t axis = 1; axis < input.axes.size(); ++axis)
      varies_.push_back(per_.empty() && input.axes[axis].name != "sample");
    for (const std::string& name : per_) {
      const size_t axis = input.find_axis(name);
      if (axis == 0) throw InputError("levels cannot vary along time");
      varies_[axis - 1] = true;
    }
  }

  [[nodiscard]] std::vector<u64> channel_shape() const {
    std::vector<u64> lengths;
    for (size_t axis = 0; axis < shape_.size(); ++axis) {
      if (varies_[axis]) lengths.push_back(shape_[axis]);
    }
    return lengths.empty() ? std::vector<u64>{1} : lengths;
  }

  [[nodiscard]] u64 channels() const {
    u64 count = 1;
    for (const u64 length : channel_shape()) count *= length;
    return count;
  }

  [[nodiscard]] u64 channel_of(u64 cell) const {
    u64 channel = 0;
    u64 stride = 1;
    for (size_t axis = shape_.size(); axis-- > 0; cell /= shape_[axis]) {
      if (!varies_[axis]) continue;
      channel += cell % shape_[axis] * stride;
      stride *= shape_[axis];
    }
    return channel;
  }

  void read_file() {
    NumberFile file(path_, kMostLevels);
    if (per_.empty() && file.shape == shape_) varies_.assign(shape_.size(), true);
    if (file.shape != channel_shape()) {
      throw InputError(fmt::format("{} has shape [{}]; the channels have [{}], and a frame [{}]", path_.string(),
                                   fmt::join(file.shape, ", "), fmt::join(channel_shape(), ", "),
                                   fmt::join(shape_, ", ")));
    }
    counts_ = std::move(file.numbers);
  }

  SampleStep step_;  // but for its levels
  OneOrMore<Quantity> typed_levels_;
  std::filesystem::path path_;
  OneOrMore<std::string> per_;

  SampleType type_{};
  SampleType result_type_{};
  u64 cells_ = 1;
  std::vector<u64> shape_;
  std::vector<bool> varies_;  // along each frame axis
  std::vector<long double> counts_;
  u64 period_ = 1;  // the samples after which the levels repeat
  std::vector<std::byte> table_;
};

class Pedestal final : public FixedLevels {
 public:
  Pedestal() : FixedLevels(SampleStep::Kind::subtract) {}

  void declare(Parameters& parameters) override {
    FixedLevels::declare(parameters);
    declare_dtype(parameters);
  }

  Description plan(const StreamInfo& input, Checker& check) override {
    plan_levels(input, check);
    const bool has_fractions =
        std::ranges::any_of(counts(), [](long double level) { return level != std::floor(level); });
    Description description = plan_difference(input, integer_bits(input), check, has_fractions);
    plan_step(input.type, description.output.type, description.bits);
    if (is_float(description.output.type)) return description;
    const long double limit = std::ldexp(1.0L, static_cast<int>(integer_bits(input)));
    if (std::ranges::any_of(counts(), [&](long double level) { return std::abs(level) > limit; })) {
      check.refuse(key(), fmt::format("a pedestal for {} samples must be within {:.0f} counts of 0",
                                      name_of(input.type), static_cast<double>(limit)));
    }
    return description;
  }

 private:
  // An earlier stage's int32 may need far fewer than 32, unless the levels are as large as that.
  [[nodiscard]] u64 integer_bits(const StreamInfo& input) const {
    const long double limit = std::ldexp(1.0L, static_cast<int>(input.integer_bits()));
    const bool are_small = std::ranges::all_of(counts(), [&](long double level) { return std::abs(level) <= limit; });
    return are_small ? input.integer_bits() : 8 * size_of(input.type);
  }
};

class NoiseCut final : public FixedLevels {
 public:
  NoiseCut() : FixedLevels(SampleStep::Kind::cut) {}

  Description plan(const StreamInfo& input, Checker& check) override {
    StreamInfo output = input;
    plan_step(input.type, input.type, (8 * size_of(input.type)) + (input.type == SampleType::int32 ? 0 : 1));
    lose_track_of(output.noise, "the noise that noise_cut leaves has no known tail");
    plan_levels(input, check);
    return {.output = output, .bits = input.integer_bits()};
  }
};

const Registration<Pedestal> kPedestal("pedestal", "Subtracts a fixed level: one for all, or one for each channel.");
const Registration<NoiseCut> kNoiseCut("noise_cut", "Sets samples that are not over a level to 0.");

}  // namespace
}  // namespace sluice
