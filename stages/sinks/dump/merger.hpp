// Lets candidates that lie close together share one dump.
#pragma once

#include <algorithm>
#include <map>
#include <span>

#include "sluice/pipeline/candidate.hpp"
#include "sluice/stages/sinks/dump/context.hpp"

namespace sluice::dumps {

// Which source frames a candidate wants. Nothing here depends on the block size.
struct Coverage {
  u64 before = 0;
  u64 after = 0;
  u64 history = 0;  // no dump is longer, or begins further before a decision
  u64 longest = 0;  // of merged dumps
  u64 delay = 0;    // the most from a dump's first frame to its candidate's decision, unless the data keeps that open
  std::vector<Context> contexts{};  // for each stage, unless the user chose `before` or `after`
  u64 unit = 1;                     // see DataFormat::unit_frames()

  [[nodiscard]] Extent in_whole_units(Extent extent) const {
    extent.first -= extent.first % unit;
    extent.end = saturating_mul(ceil_div(extent.end, unit), unit);
    return extent;
  }

  // A run's peak may lie at either of its ends, so the width counts on both sides.
  [[nodiscard]] u64 reach_back(const Schema& schema, u64 width) const {
    return saturating_add(saturating_add(before, schema.behind),
                          saturating_mul(saturating_sub(width, 1), schema.stride));
  }
  [[nodiscard]] u64 reach_on(const Schema& schema, u64 width, u64 sweep) const {
    return saturating_add(saturating_add(after, schema.ahead),
                          saturating_mul(std::max<u64>(width, 1) + sweep, schema.stride));
  }

  // What it wants, if the history held it all.
  [[nodiscard]] Extent wanted_by(const Schema& schema, const Candidate& candidate, std::span<const Number> fields,
                                 u64 restarts) const {
    const u64 width = schema.width_of(fields);
    const u64 frame = saturating_mul(candidate.frame, schema.stride);
    const u64 back = reach_back(schema, width);
    const u64 end = saturating_add(frame, reach_on(schema, width, schema.sweep_of(candidate.cell)));
    if (contexts.empty() && back > frame) return {0, end, restarts > 0 ? Loss::restart : Loss::start};
    if (contexts.empty()) return {frame - back, end};

    // A flat top has no width, but puts off the decision by as far as it reaches.
    const Context& context = contexts[candidate.stage];
    const u64 held =
        context.span() != 0 ? 0 : saturating_sub(candidate.decision_frame, saturating_add(frame, schema.lookahead));
    const Extent members = context.members_of(schema, candidate.frame, fields);
    // The sweep is left out, since it is the look-ahead of a stage.
    return context.around({std::min(saturating_sub(frame, std::max(back, held)), members.first),
                           std::max(saturating_add(frame, std::max(reach_on(schema, width, 0),
                                                                   held == 0 ? 0 : held + schema.lookahead + 1)),
                                    members.end)});
  }

  // Nothing, if the candidate's own frame is out of reach.
  [[nodiscard]] std::optional<Extent> of(const Schema& schema, const Candidate& candidate,
                                         std::span<const Number> fields, u64 restarts) const {
    const u64 frame = saturating_mul(candidate.frame, schema.stride);
    const u64 oldest = saturating_sub(candidate.decision_frame, history);
    if (candidate.restarts != restarts || frame < oldest || frame > candidate.decision_frame) return std::nullopt;
    Extent extent = in_whole_units(wanted_by(schema, candidate, fields, restarts));
    if (extent.first < oldest) extent = {oldest, extent.end, Loss::no_longer_held};
    if (extent.frames() > history) {
      extent.first = std::max(extent.first, saturating_sub(frame + 1, history));
      extent.end = extent.first + history;
      extent.cut_after = Loss::too_long;
    }
    return extent;
  }
};

// Joins the extents of candidates, which come in output order, where they touch or overlap.
class Merger {
 public:
  explicit Merger(const Coverage& coverage) : coverage_(coverage) {}

  // No candidate to come is decided before `position`. Gives `close` each dump that none of them could join.
  template <class Close>
  void advance(Position position, const Close& close) {
    if (position <= decided_) return;
    while (!open_.empty() &&
           (position.restarts > decided_.restarts || last_chance_of(open_.begin()->second.extent) < position.frame))
      close(std::move(open_.extract(open_.begin()).mapped()));
    decided_ = position;
  }

  // Returns the dump that the caller is to add its trigger to.
  Dump& add(const Extent& extent) {
    Dump dump{decided_.restarts, extent};
    for (auto later = open_.upper_bound(extent.end); later != open_.begin();) {
      Dump& other = (--later)->second;
      if (other.extent.end < dump.extent.first) break;
      const Extent both = joined(other.extent, dump.extent);
      if (both.frames() > std::max({coverage_.longest, other.extent.frames(), dump.extent.frames()})) continue;
      absorb(dump, other);
      dump.extent = both;
      later = open_.erase(later);
    }
    const u64 first = dump.extent.first;
    return open_.emplace(first, std::move(dump)).first->second;
  }

  [[nodiscard]] bool empty() const { return open_.empty(); }
  // The earliest frame that an open dump, or one to come, may need.
  [[nodiscard]] Position oldest_needed() const {
    return {decided_.restarts, saturating_sub(decided_.frame, coverage_.history)};
  }

 private:
  [[nodiscard]] u64 last_chance_of(const Extent& extent) const {
    return std::min(saturating_add(extent.end, coverage_.delay), saturating_add(extent.first, coverage_.history));
  }

  static Extent joined(const Extent& a, const Extent& b) {
    const Extent& left = a.first < b.first || (a.first == b.first && a.cut_before) ? a : b;
    const Extent& right = a.end > b.end || (a.end == b.end && a.cut_after) ? a : b;
    return {left.first, right.end, left.cut_before, right.cut_after};
  }

  static void absorb(Dump& into, Dump& from) {
    if (into.triggers.size() < from.triggers.size()) into.triggers.swap(from.triggers);
    const size_t moved = std::min(from.triggers.size(), Dump::kMostListed - into.triggers.size());
    std::ranges::move(std::span(from.triggers).first(moved), std::back_inserter(into.triggers));
    into.unlisted += from.unlisted + from.triggers.size() - moved;
  }

  Coverage coverage_;
  Position decided_;
  std::map<u64, Dump> open_;  // by first frame; none holds another, so their ends are in order too
};

}  // namespace sluice::dumps
