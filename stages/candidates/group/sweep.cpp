#include "sluice/stages/candidates/group/sweep.hpp"

#include <utility>

namespace sluice {

GroupSweep::GroupSweep(const GroupRule& rule, u32 run_axis)
    : rule_(rule), run_axis_(run_axis), sites_(rule.links.sites, kNone), is_counted_(rule.channels.channels()) {}

template <class Visit>
void GroupSweep::for_each_place(const HitCells& cells, const Visit& visit) const {
  Links::Place place = rule_.links.place_of(cells.peak);
  if (cells.length == 1 || rule_.links.axes[run_axis_].site_stride == 0) return visit(place);
  place[run_axis_] -= cells.before_peak;
  for (u32 step = 0; step < cells.length; ++step, ++place[run_axis_]) visit(place);
}

u32 GroupSweep::store(const Member& member) {
  if (free_member_ == kNone) {
    if (members_.size() == kNone) throw std::runtime_error("its open groups have too many hits; lower 'max_length'");
    members_.push_back(member);
    return static_cast<u32>(members_.size() - 1);
  }
  const u32 index = std::exchange(free_member_, members_[free_member_].next);
  members_[index] = member;
  return index;
}

u32 GroupSweep::open(const Open& group) {
  if (free_groups_.empty()) {
    free_groups_.push_back(static_cast<u32>(groups_.size()));
    groups_.emplace_back();
  }
  open_.push_back(free_groups_.back());
  free_groups_.pop_back();
  groups_[open_.back()] = group;
  return open_.back();
}

// All but the members.
void GroupSweep::take_over(Open& into, const Open& other) {
  const bool near_gap = into.label.near_gap || other.label.near_gap;
  if (std::tie(into.strength, other.frame, other.cell) < std::tie(other.strength, into.frame, into.cell)) {
    into.strength = other.strength;
    into.frame = other.frame;
    into.cell = other.cell;
    into.label = other.label;
  }
  into.label.near_gap = near_gap;
  into.first = std::min(into.first, other.first);
  into.last = std::max(into.last, other.last);
  into.is_cut = into.is_cut || other.is_cut;
}

void GroupSweep::append(u32 group, u32 member) {
  members_[member].group = group;
  members_[member].next = std::exchange(groups_[group].head, member);
  ++groups_[group].size;
}

// The smaller group's members move, so none moves more than log n times.
u32 GroupSweep::merge(u32 a, u32 b) {
  if (groups_[a].size < groups_[b].size) std::swap(a, b);
  take_over(groups_[a], groups_[b]);
  for (u32 member = groups_[b].head; member != kNone;) append(a, std::exchange(member, members_[member].next));
  groups_[b].size = 0;
  return a;
}

// The winner does not depend on the order of the calls, so a checkpoint need not hold the sites.
void GroupSweep::paint(u32 member) {
  const auto rank_of = [&](u32 index) {
    return std::tie(members_[index].last, members_[index].frame, members_[index].cells.peak);
  };
  for_each_place(members_[member].cells, [&](const Links::Place& place) {
    u32& site = sites_[rule_.links.site_of(place)];
    if (site == kNone || rank_of(site) < rank_of(member)) site = member;
  });
}

[[gnu::flatten]] void GroupSweep::add(const GroupHit& hit) {
  const Open lone{hit.strength, hit.frame, hit.first, hit.last, hit.label, hit.cells.peak, kNone, 0, false};
  u32 own = kNone;
  bool is_cut = false;
  const auto meet = [&](u32 site, u64 frames) {
    const u32 found = sites_[site];
    if (found == kNone || members_[found].last + frames < hit.first || members_[found].group == own) return;
    const u32 other = members_[found].group;
    const Open& mine = own == kNone ? lone : groups_[own];
    if (std::max(mine.last, groups_[other].last) - std::min(mine.first, groups_[other].first) >= rule_.max_length) {
      is_cut = groups_[other].is_cut = true;
    } else if (own == kNone) {
      take_over(groups_[own = other], lone);
    } else {
      own = merge(own, other);
    }
  };
  for_each_place(hit.cells, [&](const Links::Place& place) { rule_.links.for_each_neighbour(place, meet); });
  if (own == kNone) own = open(lone);
  groups_[own].is_cut = groups_[own].is_cut || is_cut;
  const u32 member = store({hit.weight, hit.frame, hit.last, hit.cells, kNone, kNone});
  append(own, member);
  paint(member);
  ++added_;
}

ClosedGroup GroupSweep::close(const Open& group) {
  ClosedGroup closed{{.value = {group.strength},
                      .sum = {},
                      .frame = group.frame,
                      .first = group.first,
                      .last = group.last,
                      .cell = group.cell,
                      .size = group.size,
                      .channels = 0,
                      .centroid = {}},
                     group.label,
                     group.is_cut,
                     rule_.accepts(group.size, group.size)};
  if (!closed.is_accepted) return closed;
  u64 largest = 0;
  double infinite = 0;  // the sum of the weights that are not finite
  for (u32 index = group.head; index != kNone; index = members_[index].next) {
    const Member& member = members_[index];
    auto is_counted = is_counted_[rule_.channels.channel_of(member.cells.peak)];
    closed.summary.channels += is_counted ? 0 : 1;
    is_counted = true;
    const u64 bits = rule_.real_weights ? magnitude_bits(member.weight) : 0;
    largest = std::max(largest, bits);
    if (bits >= kLeastInfiniteBits) infinite += member.weight.real;
  }
  const bool is_finite = largest < kLeastInfiniteBits;
  const GroupScales scales(rule_, is_finite ? largest : 0, group.frame, group.cell);
  GroupTotals totals{};
  for (u32 index = group.head; index != kNone; index = members_[index].next) {
    const Member& member = members_[index];
    is_counted_[rule_.channels.channel_of(member.cells.peak)] = false;
    if (!is_finite) continue;
    scales.weigh(member.weight, member.frame, member.cells.peak, totals,
                 [](u128& total, u128 amount) { total += amount; });
  }
  scales.read_off(totals, closed.summary);
  if (!is_finite) closed.summary.sum = number(infinite);
  closed.is_accepted = rule_.accepts(group.size, closed.summary.channels);
  return closed;
}

void GroupSweep::release(const Open& group) {
  for (u32 index = group.head; index != kNone;) {
    for_each_place(members_[index].cells, [&](const Links::Place& place) {
      if (u32& site = sites_[rule_.links.site_of(place)]; site == index) site = kNone;
    });
    const u32 next = std::exchange(members_[index].next, free_member_);
    free_member_ = std::exchange(index, next);
  }
}

[[gnu::flatten]] void GroupSweep::close_before(u64 frame, std::vector<ClosedGroup>& closed) {
  std::erase_if(open_, [&](u32 index) {
    const Open& group = groups_[index];
    if (group.size != 0) {
      if (group.last + rule_.links.frames >= frame) return false;
      closed.push_back(close(group));
      release(group);
    }
    free_groups_.push_back(index);
    return true;
  });
  added_ = 0;
  left_open_ = open_.size();
}

ClosedGroup GroupSweep::alone(const GroupHit& hit) {
  const u32 member = store({hit.weight, hit.frame, hit.last, hit.cells, kNone, kNone});
  const Open group{hit.strength, hit.frame, hit.first, hit.last, hit.label, hit.cells.peak, member, 1, true};
  const ClosedGroup closed = close(group);
  release(group);
  return closed;
}

u64 GroupSweep::earliest_frame() const {
  u64 earliest = kUnbounded;
  for (const u32 index : open_) earliest = std::min(earliest, groups_[index].first);
  return earliest;
}

// It follows a close_before(), so no open group is empty.
void GroupSweep::keep(Archive& state) {
  std::vector<Open> groups;
  std::vector<Member> members;
  for (const u32 index : open_) {
    groups.push_back(groups_[index]);
    for (u32 member = groups_[index].head; member != kNone; member = members_[member].next) {
      members.push_back(members_[member]);
      members.back().group = static_cast<u32>(groups.size() - 1);
    }
  }
  state.keep_plain(groups);
  state.keep_plain(members);
  if (!state.loading()) return;
  std::vector<ClosedGroup> forgotten;
  close_before(kUnbounded, forgotten);
  for (Open& group : groups) {
    group.head = kNone;
    group.size = 0;
    std::ignore = open(group);
  }
  for (const Member& saved : members) {
    const u32 member = store(saved);
    append(open_.at(saved.group), member);
    paint(member);
  }
}

}  // namespace sluice
