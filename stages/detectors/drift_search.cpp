#include "sluice/kernels/drift/drift_paths.hpp"
#include "sluice/kernels/drift/drift_tree.hpp"
#include "sluice/kernels/select/select.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/common/noise_model.hpp"
#include "sluice/stages/detectors/drift_range.hpp"
#include "sluice/stages/detectors/false_alarms.hpp"

namespace sluice {
namespace {

using Hit = DriftHits::Piece;

// Whether two paths of one span cross, or come within `margin` channels.
bool touch(const Hit& a, const Hit& b, i64 margin) {
  const i64 at_start = static_cast<i64>(a.element - b.element);
  const i64 at_end = at_start + a.drift - b.drift;
  return std::min(at_start, at_end) <= margin && std::max(at_start, at_end) >= -margin;
}

class DriftSearch final : public Detector {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("above", above_, "Only paths whose sum, over the root of their frames, is strictly over this level.")
        .changeable();
    false_alarms_.declare(parameters);
    range_.declare(parameters);
    parameters.add("distance", distance_, "A path that comes within this many channels of a stronger one is left out.");
  }

  void check_keys(Checker& check) const override {
    FalseAlarms::check_against("above", check);
    range_.check_keys(check);
  }

  [[nodiscard]] bool uses_crew() const override { return true; }
  [[nodiscard]] Preference preference() const override { return Preference::heavy; }

  [[nodiscard]] Traits traits() const override { return {.level_only_filters = true}; }

  Description plan(const StreamInfo& input, Checker& check) override {
    type_ = input.type;
    channels_ = input.cells();
    Description description{.fields = {{"value", true}, {"frames"}}, .axes = input.axes};
    if (!range_.plan(input, check)) return description;
    frames_ = range_.frames();
    most_ = range_.most();
    check.attempt("distance", [&] { margin_ = static_cast<i64>(input.axes[1].samples_reaching(distance_)); });
    description.axes.push_back(range_.axis());
    description.reach.batch = frames_;
    plan_level(input, description.axes, check);
    return description;
  }

  [[nodiscard]] std::map<std::string, double> figures(std::span<const u64> /*tallies*/) const override {
    return false_alarms_.figures();
  }

  Needs prepare(Form form, u64 most_frames) override {
    constexpr u64 kMostPieces = u64{1} << 20U;
    sums_.emplace(plan_drift_tree(frames_, most_), frames_, channels_ + (2 * most_), channels_);
    most_paths_ = (ceil_div(most_frames, frames_) + 1) * channels_;
    return {.scratch_bytes = sums_->scratch_bytes() + (2 * path_bytes()) +
                             (form == Form::cpu ? 0 : select_scratch_bytes(most_paths_)),
            .constants = sums_->constants(),
            .state_bytes = most_paths_ * sizeof(Hit),
            .piece_bytes = sizeof(Hit),
            .least_pieces = std::min(most_paths_, kMostPieces)};
  }

  void adopt(const Stage& replacement) override {
    const auto& changed = static_cast<const DriftSearch&>(replacement);
    level_ = changed.level_;
    false_alarms_ = changed.false_alarms_;
  }

  void search(const Work& work, const Page& page) const override {
    const Window& window = work.window;
    std::byte* best = work.scratch + sums_->scratch_bytes();
    auto* values = reinterpret_cast<float*>(best);
    auto* winners = reinterpret_cast<std::int32_t*>(best + path_bytes());
    u64 paths = 0;
    for (u64 start = first_span_of(window); start < window.end; start += frames_, paths += channels_) {
      run_grid(work.queue, {frames_, channels_ + (2 * most_)},
               SpanToRows{{type_, window.samples},
                          static_cast<i64>(start - window.first),
                          window.frames,
                          channels_,
                          static_cast<u64>(most_),
                          sums_->input(work.queue, work.scratch)});
      sums_->sum(
          work.queue, channels_, work.constants, work.scratch, [&](const TrackResults& results, u64 first, u64 count) {
            run_grid(work.queue, {1, count, range_.drifts()},
                     PickBestDrift{results, first, channels_, range_.least(), most_, values + paths, winners + paths});
          });
    }
    select(work.queue, DriftHits{{level_}, winners}, {SampleType::float32, best, 0, paths}, best + (2 * path_bytes()),
           page);
  }

  void begin() override { hits_.reserve(most_paths_); }

  void join(const Window& /*window*/, std::span<std::byte> pieces, Emitter& /*out*/) override {
    hits_.insert(hits_.end(), as<Hit>(pieces).begin(), as<Hit>(pieces).end());
  }

  // Every path that crosses a strong carrier picks up some of it, so only the strongest of them counts.
  void settle(const Window& window, Emitter& out) override {
    std::ranges::sort(hits_, {},
                      [](const Hit& hit) { return std::tuple(-hit.value, std::abs(hit.drift), hit.element); });
    std::map<u64, Hit> carriers;
    for (const Hit& hit : hits_) {
      if (is_overshadowed(hit, carriers)) continue;
      carriers.emplace(hit.element, hit);
      const u64 start = first_span_of(window) + (hit.element / channels_ * frames_);
      const u64 end = std::min(start + frames_, window.end);
      Number* fields =
          out.emit(start, (hit.element % channels_ * range_.drifts()) + most_ + hit.drift, end - 1, 0, kNoLabel);
      fields[0] = number(hit.value);
      fields[1] = number(end - std::max(start, window.begin));
    }
    hits_.clear();
  }

  void keep(Archive& /*state*/) override {}

 private:
  // To the noise, the paths of each span are the samples of one long frame.
  void plan_level(StreamInfo paths, const std::vector<Axis>& axes, Checker& check) {
    paths.axes = axes;
    paths.axes[0].coordinate->step *= static_cast<double>(frames_);
    paths.type = SampleType::float32;
    paths.noise.then([frames = frames_](NoiseModel& model) {
      model.sum_along_tracks("time", frames);
      model.multiply(1 / std::sqrt(static_cast<double>(frames)));
    });
    const Quantity level = false_alarms_.plan(paths, Polarity::positive, check).value_or(above_);
    check.attempt("above",
                  [&] { level_ = level_beyond(SampleType::float32, paths.counts_in(level), Polarity::positive); });
  }

  // A drifting carrier is spread over the channels that it passes in one frame.
  [[nodiscard]] bool is_overshadowed(const Hit& hit, const std::map<u64, Hit>& carriers) const {
    const auto frames = static_cast<i64>(frames_);
    const auto reach = static_cast<u64>(margin_ + (3 * most_));
    const u64 span_first = hit.element - (hit.element % channels_);
    const auto first = carriers.lower_bound(hit.element - std::min(reach, hit.element - span_first));
    const auto last = carriers.upper_bound(std::min(hit.element + reach, span_first + channels_ - 1));
    return std::any_of(first, last, [&](const auto& entry) {
      return touch(hit, entry.second, margin_ + (std::abs(entry.second.drift) / frames));
    });
  }

  [[nodiscard]] u64 path_bytes() const { return padded(most_paths_ * sizeof(float)); }
  [[nodiscard]] u64 first_span_of(const Window& window) const { return window.begin - (window.begin % frames_); }

  Quantity above_{10};
  FalseAlarms false_alarms_;
  DriftRange range_;
  Quantity distance_{4};

  SampleType type_{};
  u64 channels_ = 1;
  u64 frames_ = 1;
  i64 most_ = 0;
  i64 margin_ = 0;
  Level level_;
  u64 most_paths_ = 0;
  std::optional<TrackSums> sums_;

  std::vector<Hit> hits_;
};

const Registration<DriftSearch> kRegistration(
    "drift_search",
    "Sums normalized spectra along straight paths one channel wide, and reports the best of those that cross.");

}  // namespace
}  // namespace sluice
