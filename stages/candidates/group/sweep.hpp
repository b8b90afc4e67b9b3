// Links hits into groups, going through them in the order of their starts.
#pragma once

#include <vector>

#include "sluice/kernels/group/summary.hpp"
#include "sluice/pipeline/archive.hpp"

namespace sluice {

// The cells that a hit covers: `length` of them along the one frame axis that runs may follow.
struct HitCells {
  u32 peak;
  u32 before_peak = 0;
  u32 length = 1;
};

struct GroupHit {
  i128 strength;  // its value, such that the greater wins
  Number weight;
  u64 frame;
  u64 first;
  u64 last;
  FrameLabel label;
  HitCells cells;

  [[nodiscard]] auto order() const { return std::tie(first, cells.peak, frame, last, strength, weight.integer); }
};

struct ClosedGroup {
  GroupSummary summary;  // its `value` is a strength, until the stage has turned it back
  FrameLabel label;
  bool is_cut = false;
  bool is_accepted = true;  // or else only `first` and `last` are set
};

// Each site remembers the hit there that ends latest, which is all that a later hit can link to. So the work for a
// hit is a look at each neighbouring site.
class GroupSweep {
 public:
  // `run_axis` counts as Links::axes does.
  GroupSweep(const GroupRule& rule, u32 run_axis);

  // Hits must come in their order().
  void add(const GroupHit& hit);
  // Closes the groups that no hit from this frame on can join.
  void close_before(u64 frame, std::vector<ClosedGroup>& closed);
  // The group of one hit that came too late for the sweep.
  [[nodiscard]] ClosedGroup alone(const GroupHit& hit);

  // Whether so many hits have come since close_before() that calling it costs little for each.
  [[nodiscard]] bool is_worth_closing() const { return added_ > 2048 + (2 * left_open_); }
  [[nodiscard]] u64 earliest_frame() const;
  void keep(Archive& state);

 private:
  static constexpr u32 kNone = UINT32_MAX;

  struct Member {
    Number weight;
    u64 frame;
    u64 last;
    HitCells cells;
    u32 group;
    u32 next;  // in its group, or among the free ones
  };

  struct Open {
    i128 strength;
    u64 frame;
    u64 first;
    u64 last;
    FrameLabel label;
    u32 cell;
    u32 head;
    u32 size;  // 0 once it has been merged into another
    bool is_cut;
  };

  template <class Visit>
  void for_each_place(const HitCells& cells, const Visit& visit) const;
  [[nodiscard]] u32 store(const Member& member);
  [[nodiscard]] u32 open(const Open& group);
  static void take_over(Open& into, const Open& other);
  void append(u32 group, u32 member);
  [[nodiscard]] u32 merge(u32 a, u32 b);
  void paint(u32 member);
  [[nodiscard]] ClosedGroup close(const Open& group);
  void release(const Open& group);

  const GroupRule& rule_;
  u32 run_axis_;
  std::vector<u32> sites_;        // a member, or kNone
  std::vector<bool> is_counted_;  // for each channel, while a group is being closed
  std::vector<Member> members_;
  u32 free_member_ = kNone;
  std::vector<Open> groups_;
  std::vector<u32> open_;  // the groups in use
  std::vector<u32> free_groups_;
  u64 added_ = 0;
  u64 left_open_ = 0;
};

}  // namespace sluice
