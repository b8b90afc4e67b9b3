#include <fmt/format.h>

#include <cmath>

#include "sluice/pipeline/archive.hpp"
#include "sluice/pipeline/holds.hpp"
#include "sluice/pipeline/registry.hpp"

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
  size_t event = 0;

  [[nodiscard]] auto order() const { return std::tuple(-strength, frame, cell, width, settled_at); }
  void keep(Archive& state) {
    state(strength, begin, width, sweep, frame, cell, settled_at, complete_at, label, fields);
  }
};

struct Event {
  const Member* head;
  u64 members;
  u64 first_frame;
  u64 last_frame;
};

// The strongest candidate takes in all that it accounts for, then the strongest of the rest does. Links do not chain,
// so a train of pulses stays a train. Decisions fall on multiples of `epoch_`, and so do not depend on blocks.
class Cluster final : public Sifter, public HoldsCandidates {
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

  Description plan(const Schema& input, Checker& check) override {
    input_ = input;
    for (const Axis& axis : input.axes) slack_.push_back(axis.sweep.empty() ? 1 : axis.length);
    slack_[0] = 3;
    check.attempt("within", [&] {
      const StreamInfo axes{.axes = input.axes};
      for (const Keyed<Quantity>& entry : within_) {
        const size_t axis = axes.find_axis(entry.key);
        slack_[axis] = input.axes[axis].samples_reaching(entry.value);
      }
    });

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
    Member& member = pool_.emplace_back(Member{orient(value, polarity_),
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
    next_decision_ = std::min(next_decision_, member.complete_at);
  }

  void settle(u64 end, Emitter& out) override {
    while (next_decision_ <= end) decide(next_decision_, out);
  }

  void interrupt(const Break& /*cause*/, Emitter& out) override { decide(kUnbounded, out); }

  void keep(Archive& state) override { state(pool_, next_decision_); }

  [[nodiscard]] u64 held_from() const override {
    return pool_.empty() ? kUnbounded : std::ranges::min_element(pool_, {}, &Member::frame)->frame;
  }

 private:
  [[nodiscard]] u64 margin_of(u64 width) const {
    return slack_[0] + static_cast<u64>(widths_ * static_cast<double>(width));
  }

  // The frames after a candidate's own at which one that touches it may lie.
  [[nodiscard]] u64 reach_of(u64 width, u64 sweep) const {
    return ceil_div(width, 2) + sweep + margin_of(width) + (input_.widest / 2);
  }

  [[nodiscard]] bool are_neighbours(u64 a, u64 b) const {
    for (size_t index = input_.axes.size() - 1; index > 0; --index) {
      const Axis& axis = input_.axes[index];
      const u64 apart = std::max(a % axis.length, b % axis.length) - std::min(a % axis.length, b % axis.length);
      if ((axis.wraps ? std::min(apart, axis.length - apart) : apart) > slack_[index]) return false;
      a /= axis.length;
      b /= axis.length;
    }
    return true;
  }

  [[nodiscard]] bool accounts_for(const Member& head, const Member& other) const {
    constexpr double kNoiseSigmas = 5;
    constexpr double kPeakOverMean = 3;  // of any one pulse, within its best boxcar
    const auto margin = static_cast<i64>(margin_of(std::min(head.width, other.width)));
    const i64 near = other.begin - head.begin;
    const i64 far = near + other.sweep - head.sweep;
    if (std::min(near, far) >= head.width + margin || std::max(near, far) <= -other.width - margin) return false;
    if (!are_neighbours(head.cell, other.cell)) return false;
    // The other's boxcar holds only part of a head that is wider, or that it crosses at an angle.
    const double spread = std::max(static_cast<double>(std::abs(far - near)) * narrowest_,
                                   static_cast<double>(head.width) / kPeakOverMean);
    const double share = std::sqrt(static_cast<double>(head.width * other.width)) / spread;
    return share >= 1 || other.strength <= (share * head.strength) + kNoiseSigmas;
  }

  // Groups all that is settled before `frame`, and emits the events that are complete.
  void decide(u64 frame, Emitter& out) {
    const auto is_known = [&](const Member& member) { return frame == kUnbounded || member.settled_at < frame; };
    const std::span known(pool_.begin(), std::partition(pool_.begin(), pool_.end(), is_known));
    std::ranges::sort(known, {}, &Member::order);
    events_.clear();
    for (Member& member : known) {
      const auto takes_it = [&](const Event& event) { return accounts_for(*event.head, member); };
      member.event = std::ranges::find_if(events_, takes_it) - events_.begin();
      if (member.event == events_.size()) events_.push_back({&member, 0, member.frame, member.frame});
      Event& event = events_[member.event];
      event = {event.head, event.members + 1, std::min(event.first_frame, member.frame),
               std::max(event.last_frame, member.frame)};
    }
    for (Event& event : events_) {
      if (event.head->complete_at > frame) continue;
      emit(event, frame - 1, out);
      if (holds_matter()) held(event.first_frame, frame - 1);
      event.head = nullptr;
    }
    std::erase_if(pool_,
                  [&](const Member& member) { return is_known(member) && events_[member.event].head == nullptr; });
    next_decision_ = kUnbounded;
    for (const Member& member : pool_) {
      if (member.complete_at > frame) next_decision_ = std::min(next_decision_, member.complete_at);
    }
  }

  void emit(const Event& event, u64 settled_at, Emitter& out) const {
    const Member& head = *event.head;
    Number* fields = std::copy_n(head.fields.begin(), kept_fields_.size(),
                                 out.emit(head.frame, head.cell, settled_at, 0, head.label));
    for (const u64 value : {event.members, event.first_frame, event.last_frame}) *fields++ = number(value);
  }

  KeyedList<Quantity> within_;
  double widths_ = 3;
  double narrowest_ = 0.05;
  Polarity polarity_ = Polarity::positive;

  Schema input_;
  std::vector<size_t> kept_fields_;
  std::vector<u64> slack_;  // for each axis
  u64 epoch_ = 1;

  std::vector<Member> pool_;
  std::vector<Event> events_;
  u64 next_decision_ = kUnbounded;
};

const Registration<Cluster> kRegistration("cluster", "Gives one candidate, the strongest, for each event.");

}  // namespace
}  // namespace sluice
