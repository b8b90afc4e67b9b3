// Gives one candidate for each set of hits that are linked, directly or through others.
#include <fmt/format.h>

#include <cmath>

#include "sluice/kernels/threshold/threshold.hpp"
#include "sluice/pipeline/grouping.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/candidates/group/hit_queue.hpp"
#include "sluice/stages/candidates/group/linking.hpp"
#include "sluice/stages/common/streams.hpp"

namespace sluice {
namespace {

// A queue puts the hits in order, and a sweep links them. Groups that a detector has formed on its device pass both.
class Group final : public Grouper {
 public:
  void declare(Parameters& parameters) override {
    linking_.declare(parameters);
    parameters.add("min_size", rule_.min_size, "Groups of fewer hits are left out.").at_least(1);
    parameters.add("min_channels", rule_.min_channels, "Groups on fewer channels are left out.").at_least(1);
    parameters.add("max_length", max_length_,
                   "A group that would last longer is cut, and has `cut`. By default 2^24 samples of all cells, "
                   "between 4,096 and 2^20 frames, or 1,024 times `within` if that is more.");
    parameters.add(
        "polarity", polarity_typed_,
        "Whether a group lies at its greatest `value` or its least. By default what the detector looks for.");
  }

  [[nodiscard]] Traits traits() const override { return {.holds_candidates = true}; }

  void connect(const Input& input) override { input_ = input; }

  Description plan(const Schema& input, Checker& check) override {
    const StreamInfo stream{.axes = input.axes};
    rule_.links = linking_.plan(input.axes, check);
    polarity_ = polarity_typed_.value_or(input_.polarity);
    run_axis_ = input_.feed.start_field ? input_.feed.start_axis : 0;
    const size_t sample_axis = stream.has_axis("sample") ? stream.find_axis("sample") : 0;
    rule_.channels = channel_layout(stream, run_axis_ != 0 ? run_axis_ : sample_axis);
    if (check.clean() && rule_.min_channels > rule_.channels.channels())
      check.refuse("min_channels", fmt::format("the input has only {}", rule_.channels.channels()));

    rule_.max_length = std::max(std::clamp<u64>((u64{1} << 24U) / std::max<u64>(stream.cells(), 1), 4096, 1U << 20U),
                                saturating_mul(rule_.links.frames, 1024));
    if (max_length_)
      check.attempt("max_length", [&] { rule_.max_length = input.axes[0].whole_samples_in(*max_length_); });
    // Waiting a fixed time for the short runs spares a detector from telling of each.
    const u64 delay = std::max(input_.delay, input_.has_runs ? std::min(kRunTile, rule_.max_length) : 0);
    queue_ = HitQueue(delay, saturating_add(rule_.max_length, input_.delay));
    return {.fields = plan_fields(input), .lookahead = saturating_add(rule_.links.frames, delay - input_.delay)};
  }

  [[nodiscard]] const GroupRule* rule_for_blocks() const override {
    constexpr u64 kMostLooks = 4096;  // that one of a GPU's threads takes for a hit
    const bool is_quick = saturating_mul(linking_.most_neighbours(), rule_.links.frames + 1) <= kMostLooks;
    return is_quick && polarity_ == input_.polarity ? &rule_ : nullptr;
  }
  [[nodiscard]] std::span<const u32> pair_table() const override { return linking_.pair_table(); }

  void begin() override {
    sweep_ = std::make_unique<GroupSweep>(rule_, rule_.links.rank - static_cast<u32>(run_axis_));
  }

  void take(const Candidate& candidate, std::span<const Number> fields, u64 settled_at) override {
    const FrameRange frames = input_.feed.extent_along(0, candidate.frame, fields);
    const GroupHit hit{strength_of(value_field_ ? fields[*value_field_] : number(1)),
                       weight_field_ ? fields[*weight_field_] : number(1),
                       candidate.frame,
                       std::min(frames.first, candidate.frame),
                       std::max(frames.end, candidate.frame + 1) - 1,
                       candidate.label,
                       cells_of(static_cast<u32>(candidate.cell), fields)};
    if (!queue_.push(hit, settled_at)) late_.emplace_back(sweep_->alone(hit), settled_at);
  }

  void take_group(const GroupSummary& group, const FrameLabel& label) override {
    closed_.push_back({group, label});
    closed_.back().summary.value.integer = strength_of(group.value);
  }

  void note_hold(u64 from, u64 settled_at) override { queue_.note_hold(from, settled_at); }
  void note_open_hold(u64 from) override { input_held_from_ = from; }

  void settle(u64 end, Emitter& out) override {
    searched_end_ = std::max(searched_end_, end);
    decide_before(queue_.advance(end, input_held_from_), out);
  }

  void interrupt(const Break& cause, Emitter& out) override {
    if (cause.kind != Break::Kind::end) breaks_at_ = searched_end_;
    decide_before(kUnbounded, out);
    queue_.restart();
    breaks_at_ = kUnbounded;
    searched_end_ = 0;
    unsure_before_ = cause.resumes_at + rule_.links.frames;
  }

  [[nodiscard]] u64 held_from() const override {
    u64 earliest = std::min(queue_.earliest_frame(), sweep_->earliest_frame());
    for (const ClosedGroup& group : closed_) earliest = std::min(earliest, group.summary.first);
    return earliest;
  }

  void keep(Archive& state) override {
    state(queue_, *sweep_, searched_end_, unsure_before_);
    state.keep_plain(closed_);
  }

 private:
  std::vector<Field> plan_fields(const Schema& input) {
    const auto find = [&](std::string_view name) -> std::optional<size_t> {
      const auto found = std::ranges::find(input.fields, name, &Field::name);
      return found == input.fields.end() ? std::nullopt : std::optional<size_t>(found - input.fields.begin());
    };
    value_field_ = find("value");
    weight_field_ = find("area") ? find("area") : value_field_;
    real_values_ = value_field_ && input.fields[*value_field_].is_real;
    rule_.real_weights = weight_field_ && input.fields[*weight_field_].is_real;
    std::vector<Field> fields{{"value", real_values_},     {"size"},  {"channels"},
                              {"sum", rule_.real_weights}, {"start"}, {"end"}};
    // The mean of the numbers of cells that a table links would be no place.
    centroids_ = rule_.links.pairs != nullptr ? 1 : input.axes.size();
    for (size_t axis = 0; axis < centroids_; ++axis) fields.push_back({"centroid_" + input.axes[axis].name, true});
    fields.push_back({.name = "cut", .is_mark = true});
    return fields;
  }

  // A NaN is the weakest.
  [[nodiscard]] i128 strength_of(const Number& value) const {
    if (!real_values_) return orient(value.integer, polarity_);
    return std::isnan(value.real) ? 0 : to_key(orient(value.real, polarity_));
  }
  [[nodiscard]] Number value_of(i128 strength) const {
    if (!real_values_) return number(orient(strength, polarity_));
    return number(orient(from_key<double>(static_cast<u64>(strength)), polarity_) + 0.0);
  }

  [[nodiscard]] HitCells cells_of(u32 cell, std::span<const Number> fields) const {
    if (run_axis_ == 0) return {cell};
    const Axis& axis = input_.feed.schema.axes[run_axis_];
    const u64 index = axis.first_index + rule_.channels.step_of(cell);
    const FrameRange run = input_.feed.extent_along(run_axis_, index, fields);
    const u64 first = std::clamp(run.first, axis.first_index, index);
    const u64 end = std::clamp(run.end, index + 1, axis.first_index + axis.length);
    return {cell, static_cast<u32>(index - first), static_cast<u32>(end - first)};
  }

  // Emits the groups that no hit from this frame on can join.
  void decide_before(u64 frame, Emitter& out) {
    const auto close_before = [&](u64 next_start) {
      const size_t waiting = closed_.size();
      sweep_->close_before(next_start, closed_);
      for (const ClosedGroup& group : std::span(closed_).subspan(waiting)) emit_complete(group, out);
      closed_.resize(waiting);
    };
    queue_.release_before(frame, [&](const GroupHit& hit) {
      if (sweep_->is_worth_closing()) close_before(hit.first);
      sweep_->add(hit);
    });
    close_before(frame);
    std::erase_if(closed_, [&](const ClosedGroup& group) {
      const bool is_due = group.summary.last + rule_.links.frames < frame;
      if (is_due) emit_complete(group, out);
      return is_due;
    });
    for (const auto& [group, settled_at] : late_) emit(group, settled_at, out);
    late_.clear();
  }

  void emit_complete(const ClosedGroup& group, Emitter& out) const {
    if (!group.is_accepted && !holds_matter()) return;
    const u64 settled_at = queue_.completion_of(group.summary.last + rule_.links.frames);
    emit(group, settled_at, out);
    if (holds_matter()) held(group.summary.first, settled_at);
  }

  void emit(const ClosedGroup& group, u64 settled_at, Emitter& out) const {
    if (!group.is_accepted) return;
    const GroupSummary& summary = group.summary;
    FrameLabel label = group.label;
    label.near_gap =
        label.near_gap || summary.first < unsure_before_ || summary.last + rule_.links.frames >= breaks_at_;
    Number* field = out.emit(summary.frame, summary.cell, settled_at, 0, label);
    for (const Number& value : {value_of(summary.value.integer), number(summary.size), number(summary.channels),
                                summary.sum, number(summary.first), number(summary.last), number(summary.centroid[0])})
      (field++)->integer = value.integer;
    const std::vector<Axis>& axes = input_.feed.schema.axes;
    for (size_t axis = 1; axis < centroids_; ++axis)
      *field++ = number(summary.centroid[axes.size() - axis] + static_cast<double>(axes[axis].first_index));
    *field = number(group.is_cut);
  }

  Linking linking_;
  std::optional<Quantity> max_length_;
  std::optional<Polarity> polarity_typed_;

  Input input_;
  GroupRule rule_;
  Polarity polarity_{};
  size_t run_axis_ = 0;                // the frame axis that the input's runs follow, if not 0
  std::optional<size_t> value_field_;  // with none, each hit counts 1
  std::optional<size_t> weight_field_;
  bool real_values_ = false;
  size_t centroids_ = 1;

  HitQueue queue_;
  std::unique_ptr<GroupSweep> sweep_;
  std::vector<ClosedGroup> closed_;                // a detector's, until they are due
  std::vector<std::pair<ClosedGroup, u64>> late_;  // since the last settle(), each with the frame that settled it
  u64 input_held_from_ = kUnbounded;
  u64 searched_end_ = 0;
  // A group within reach of a gap may have lost hits there.
  u64 unsure_before_ = 0;
  u64 breaks_at_ = kUnbounded;
};

const Registration<Group> kRegistration("group", "Gives one candidate for each set of hits that are linked.");

}  // namespace
}  // namespace sluice
