#include <fmt/format.h>

#include <cmath>

#include "sluice/pipeline/archive.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/candidates/neighbourhoods.hpp"

namespace sluice {
namespace {

constexpr size_t kMostFields = 8;
constexpr std::array<std::string_view, 3> kOwnFields{"members", "start", "end"};

// A candidate, with the track that it covers: `width` frames from `begin` on, and `sweep` frames later at its far end.
struct Member {
  double strength;
  i64 begin;
  i64 width;
  i64 sweep;
  u64 frame;
  u64 cell;
  u64 settled_at;
  u64 complete_at;  // all that can touch it is settled before this frame
  FrameLabel label;
  std::array<Number, kMostFields> fields;
  bool is_grouped = false;  // by the decision under way
  bool is_emitted = false;

  [[nodiscard]] auto order() const { return std::tuple(-strength, frame, cell, width, settled_at); }
  void keep(Archive& state) {
    state(strength, begin, width, sweep, frame, cell, settled_at, complete_at, label, fields);
  }
};

// A member's entry in the order that puts those near each other together.
struct Spot {
  u64 tile;
  i64 begin;
  Member* member;

  [[nodiscard]] std::pair<u64, i64> order() const { return {tile, begin}; }
};

// The strongest candidate takes in all that it accounts for, then the strongest of the rest does. Links do not chain,
// so a train of pulses stays a train. Decisions fall on multiples of `epoch_`, and so do not depend on blocks.
class Cluster final : public Sifter {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("within", within_,
                   "How far apart one event's candidates may be, as in `{time: 10, beam: 2}`. By default 3 frames, "
                   "any DM, and 1 on other axes.");
    parameters.add("widths", widths_, "Further frames, in widths of the narrower of two candidates.").between(0, 100);
    parameters
        .add("narrowest", narrowest_,
             "The least share of the band that an event fills. A candidate on a crossing sweep that is too strong for "
             "such an event's shadow is another event. With 0 it never is.")
        .between(0, 1);
    parameters.add("polarity", polarity_, "Whether the greatest `value` leads an event, or the least.");
  }

  [[nodiscard]] Traits traits() const override { return {.holds_candidates = true}; }

  Description plan(const Schema& input, Checker& check) override {
    input_ = input;
    std::vector<u64> slack;
    for (const Axis& axis : input.axes) slack.push_back(axis.sweep.empty() ? 1 : axis.length);
    slack[0] = 3;
    check.attempt("within", [&] {
      const StreamInfo axes{.axes = input.axes};
      for (const Keyed<Quantity>& entry : within_) {
        const size_t axis = axes.find_axis(entry.key);
        slack[axis] = input.axes[axis].samples_reaching(entry.value);
      }
    });
    slack_frames_ = slack[0];
    for (size_t axis = 1; axis < slack.size(); ++axis) cells_.add_axis(input.axes[axis], slack[axis]);

    Description description;
    for (size_t field = 0; field < input.fields.size(); ++field) {
      if (std::ranges::count(kOwnFields, input.fields[field].name) != 0) continue;
      if (field == input.width_field) description.width_field = kept_fields_.size();
      kept_fields_.push_back(field);
      description.fields.push_back(input.fields[field]);
    }
    if (kept_fields_.size() > kMostFields)
      check.refuse("input", fmt::format("its candidates have over {} fields, which cluster cannot keep", kMostFields));
    for (const std::string_view name : kOwnFields) description.fields.push_back({std::string(name)});
    const u64 reach = reach_of(input.widest, input.longest_sweep());
    epoch_ = ceil_div(reach, 32);
    description.lookahead = 2 * (reach + epoch_);  // a candidate may wait for a later one that then joins another
    return description;
  }

  void take(const Candidate& candidate, std::span<const Number> fields, u64 settled_at) override {
    const double value = input_.fields[0].is_real ? fields[0].real : static_cast<double>(fields[0].integer);
    const u64 width = input_.width_of(fields);
    const u64 sweep = input_.sweep_of(candidate.cell);
    const u64 last = std::max(candidate.frame + reach_of(width, sweep), settled_at);
    Member& member = arrived_.emplace_back(Member{orient(value, polarity_),
                                                  static_cast<i64>(candidate.frame - (width / 2)),
                                                  static_cast<i64>(width),
                                                  static_cast<i64>(sweep),
                                                  candidate.frame,
                                                  candidate.cell,
                                                  settled_at,
                                                  saturating_add(last - (last % epoch_), epoch_),
                                                  candidate.label,
                                                  {}});
    for (size_t field = 0; field < kept_fields_.size(); ++field) member.fields[field] = fields[kept_fields_[field]];
  }

  // Candidates join the pool as time passes, so that a decision costs the same however long the block.
  void settle(u64 end, Emitter& out) override {
    if (!std::ranges::is_sorted(arrived_, {}, &Member::settled_at))
      std::ranges::sort(arrived_, {}, &Member::settled_at);
    for (const Member& member : arrived_) {
      decide_up_to(std::min(member.settled_at, end), out);
      pool_.push_back(member);
      next_decision_ = std::min(next_decision_, member.complete_at);
    }
    arrived_.clear();
    decide_up_to(end, out);
  }

  void interrupt(const Break& /*cause*/, Emitter& out) override {
    pool_.insert(pool_.end(), arrived_.begin(), arrived_.end());
    arrived_.clear();
    decide(kUnbounded, out);
  }

  void keep(Archive& state) override { state(pool_, next_decision_); }

  [[nodiscard]] u64 held_from() const override {
    return pool_.empty() ? kUnbounded : std::ranges::min_element(pool_, {}, &Member::frame)->frame;
  }

 private:
  [[nodiscard]] u64 margin_of(u64 width) const {
    return slack_frames_ + static_cast<u64>(widths_ * static_cast<double>(width));
  }

  // The frames after a candidate's own at which one that touches it may lie.
  [[nodiscard]] u64 reach_of(u64 width, u64 sweep) const {
    return ceil_div(width, 2) + sweep + margin_of(width) + (input_.widest / 2);
  }

  [[nodiscard]] bool accounts_for(const Member& head, const Member& other) const {
    constexpr double kNoiseSigmas = 5;
    constexpr double kPeakOverMean = 3;  // of any one pulse, within its best boxcar
    const auto margin = static_cast<i64>(margin_of(std::min(head.width, other.width)));
    const i64 near = other.begin - head.begin;
    const i64 far = near + other.sweep - head.sweep;
    if (std::min(near, far) >= head.width + margin || std::max(near, far) <= -other.width - margin) return false;
    if (!cells_.are_neighbours(head.cell, other.cell)) return false;
    // The other's boxcar holds only part of a head that is wider, or that it crosses at an angle.
    const double spread = std::max(static_cast<double>(std::abs(far - near)) * narrowest_,
                                   static_cast<double>(head.width) / kPeakOverMean);
    const double share = std::sqrt(static_cast<double>(head.width * other.width)) / spread;
    return share >= 1 || other.strength <= (share * head.strength) + kNoiseSigmas;
  }

  void decide_up_to(u64 frame, Emitter& out) {
    while (next_decision_ <= frame && next_decision_ != kUnbounded) decide(next_decision_, out);
  }

  // Groups all that is settled before `frame`, and emits the events that are complete.
  void decide(u64 frame, Emitter& out) {
    line_up_settled_before(frame);
    for (Member* head : by_strength_) {
      if (head->is_grouped) continue;
      gather_event(*head);
      if (head->complete_at <= frame) emit_event(frame - 1, out);
    }
    std::erase_if(pool_, [](const Member& member) { return member.is_emitted; });
    next_decision_ = kUnbounded;
    for (const Member& member : pool_) {
      if (member.complete_at > frame) next_decision_ = std::min(next_decision_, member.complete_at);
    }
  }

  void line_up_settled_before(u64 frame) {
    by_strength_.clear();
    by_place_.clear();
    widest_known_ = longest_known_sweep_ = 0;
    for (Member& member : pool_) {
      if (frame != kUnbounded && member.settled_at >= frame) continue;
      member.is_grouped = false;
      by_strength_.push_back(&member);
      by_place_.push_back({cells_.tile_of(member.cell), member.begin, &member});
      widest_known_ = std::max(widest_known_, member.width);
      longest_known_sweep_ = std::max(longest_known_sweep_, member.sweep);
    }
    std::ranges::sort(by_strength_, {}, &Member::order);
    std::ranges::sort(by_place_, {}, &Spot::order);
  }

  // Looks only where a track that touches the head's can begin.
  void gather_event(Member& head) {
    const auto margin = static_cast<i64>(margin_of(head.width));
    const i64 first = head.begin - widest_known_ - margin - (longest_known_sweep_ - head.sweep);
    const i64 end = head.begin + head.width + margin + head.sweep;
    head.is_grouped = true;
    event_.assign(1, &head);
    cells_.list_tiles_around(cells_.tile_of(head.cell), tiles_);
    for (const u64 tile : tiles_) {
      auto spot = std::ranges::lower_bound(by_place_, std::pair(tile, first), {}, &Spot::order);
      for (; spot != by_place_.end() && spot->tile == tile && spot->begin < end; ++spot) {
        if (spot->member->is_grouped || !accounts_for(head, *spot->member)) continue;
        spot->member->is_grouped = true;
        event_.push_back(spot->member);
      }
    }
  }

  void emit_event(u64 settled_at, Emitter& out) const {
    const Member& head = *event_[0];
    const auto [first, last] = std::ranges::minmax(event_, {}, &Member::frame);
    Number* fields = std::copy_n(head.fields.begin(), kept_fields_.size(),
                                 out.emit(head.frame, head.cell, settled_at, 0, head.label));
    for (const u64 value : {u64{event_.size()}, first->frame, last->frame}) *fields++ = number(value);
    if (holds_matter()) held(first->frame, settled_at);
    for (Member* member : event_) member->is_emitted = true;
  }

  KeyedList<Quantity> within_;
  double widths_ = 3;
  double narrowest_ = 0.05;
  Polarity polarity_ = Polarity::positive;

  Schema input_;
  std::vector<size_t> kept_fields_;
  u64 slack_frames_ = 0;
  Neighbourhoods cells_;
  u64 epoch_ = 1;

  std::vector<Member> arrived_;  // since the last settle()
  std::vector<Member> pool_;
  u64 next_decision_ = kUnbounded;

  // These serve one decision, and are members so as to keep their memory.
  std::vector<Member*> by_strength_;
  std::vector<Spot> by_place_;
  i64 widest_known_ = 0;
  i64 longest_known_sweep_ = 0;
  std::vector<u64> tiles_;
  std::vector<Member*> event_;  // its head first
};

const Registration<Cluster> kRegistration("cluster", "Gives one candidate, the strongest, for each event.");

}  // namespace
}  // namespace sluice
