// pedestal and noise_cut: levels that the user gives.
#include "sluice/kernels/filter/levels.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/common/levels.hpp"
#include "sluice/stages/formats/number_file.hpp"
#include "sluice/stages/transforms/filter.hpp"

namespace sluice {
namespace {

constexpr u64 kMostLevels = u64{1} << 26U;

class FixedLevels : public Filter {
 public:
  void declare(Parameters& parameters) override {
    parameters
        .add("level", typed_levels_,
             use_ == LevelUse::cut ? "Samples not strictly over it become 0. A list gives one for each channel."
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

  Needs prepare(Form /*form*/, u64 /*most_frames*/) override {
    table_ = table_of(arithmetic(), period_ + kLevelsRepeated, [&]<class Value>(Value, u64 index) {
      const long double level = counts_[channel_of(index % period_)];
      if (use_ == LevelUse::cut) return round_down<Value>(level);
      return kIsReal<Value> ? static_cast<Value>(level) : round_down<Value>(nearest_whole(level));
    });
    return {.tallies = 1, .constants = table_};
  }

  void adopt(const Stage& replacement) override { period_ = static_cast<const FixedLevels&>(replacement).period_; }

  void transform(const Work& work, std::byte* output, u32* /*fault*/) const override {
    visit_arithmetic(arithmetic(), [&]<class Value>(Value) {
      run_grid(work.queue, {1, work.window.frames * cells_},
               ApplyLevels<Value>{samples_of(work), reinterpret_cast<const Value*>(work.constants), period_, use_,
                                  results<Value>(work, output)});
    });
  }

 protected:
  explicit FixedLevels(LevelUse use) : use_(use) {}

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

  LevelUse use_;
  OneOrMore<Quantity> typed_levels_;
  std::filesystem::path path_;
  OneOrMore<std::string> per_;

  u64 cells_ = 1;
  std::vector<u64> shape_;
  std::vector<bool> varies_;  // along each frame axis
  std::vector<long double> counts_;
  u64 period_ = 1;  // the samples after which the levels repeat
  std::vector<std::byte> table_;
};

class Pedestal final : public FixedLevels {
 public:
  Pedestal() : FixedLevels(LevelUse::subtract) {}

  void declare(Parameters& parameters) override {
    FixedLevels::declare(parameters);
    declare_dtype(parameters);
  }

  Description plan(const StreamInfo& input, Checker& check) override {
    plan_levels(input, check);
    const bool has_fractions =
        std::ranges::any_of(counts(), [](long double level) { return level != std::floor(level); });
    const StreamInfo output = plan_difference(input, check, has_fractions);
    if (is_float(output.type)) return {output, {}};
    const long double limit = std::ldexp(1.0L, 8 * static_cast<int>(size_of(input.type)));
    if (std::ranges::any_of(counts(), [&](long double level) { return std::abs(level) > limit; })) {
      check.refuse(key(), fmt::format("a pedestal for {} samples must be within {:.0f} counts of 0",
                                      name_of(input.type), static_cast<double>(limit)));
    }
    return {output, {}};
  }
};

class NoiseCut final : public FixedLevels {
 public:
  NoiseCut() : FixedLevels(LevelUse::cut) {}

  Description plan(const StreamInfo& input, Checker& check) override {
    StreamInfo output = input;
    plan_types(input, 8 * size_of(input.type), input.type, check);
    lose_track_of(output.noise, "the noise that noise_cut leaves has no known tail");
    plan_levels(input, check);
    return {output, {}};
  }
};

const Registration<Pedestal> kPedestal("pedestal", "Subtracts a fixed level: one for all, or one for each channel.");
const Registration<NoiseCut> kNoiseCut("noise_cut", "Sets samples that are not over a level to 0.");

}  // namespace
}  // namespace sluice
