// Puts UDP packets in the order of their numbers, and tells losses from restarts.
#pragma once

#include <deque>

#include "sluice/stages/sources/frame_assembler.hpp"

namespace sluice {

// Puts packets in order for the assembler, and counts all that is amiss with their numbers.
//
// A packet that is a little early is held until the hole before it is filled or given up. One whose number is far from
// the stream's is a *rival*: it is believed only if the next packets follow it and not the stream.
class PacketOrder {
 public:
  struct Limits {
    u64 packets;                // that may be held behind a hole
    Duration time;              // for which they are
    bool is_unwrapped = false;  // the counter, when the stream is first heard
  };

  struct Packet {
    u64 counter;                         // its number, wrapped
    std::span<const std::byte> samples;  // none at the end of the stream
    Clock::time_point arrival;           // at the earliest
    Clock::time_point received;
  };

  // The largest `packets` with which this counter can still tell early from late.
  static u64 most_packets(const PacketLayout& layout);

  PacketOrder(const PacketLayout& layout, const Limits& limits, FrameAssembler& frames, BlockWriter& writer);

  // The next packet's number, unless some are waiting.
  [[nodiscard]] std::optional<u64> next_in_step() const;
  [[nodiscard]] bool is_next(u64 counter) const { return next_in_step() && nearest(counter, next_) == next_; }
  [[nodiscard]] bool ended() const { return ended_; }

  void take(const Packet& packet);
  // A header and its samples, as they came. Those that cannot be a packet are counted.
  void take_unchecked(std::span<const std::byte> packet, bool may_be_end, Clock::time_point arrival,
                      Clock::time_point now);
  // Nothing is ready to be received. Gives up what has waited too long, and returns the time until it should again.
  Duration expire(Clock::time_point now);
  // Passes on all that it holds.
  void finish();

 private:
  struct Kept {
    Packet packet;
    std::vector<std::byte> samples;
  };

  enum class State : std::uint8_t { unheard, opening, flowing };  // while opening, an earlier packet may yet be first

  [[nodiscard]] i64 nearest(u64 counter, i64 number) const;
  [[nodiscard]] i64 end_of_held() const { return held_.empty() ? next_ : held_.rbegin()->first; }
  [[nodiscard]] bool was_given_up(i64 number) const;
  [[nodiscard]] bool joins_rivals(u64 counter) const;
  [[nodiscard]] bool rivals_are_believed() const;
  // Rivals that come before any stream has begun are believed in the end, since nothing contradicts them.
  [[nodiscard]] bool opens_with_rivals() const {
    return state_ == State::unheard && !rivals_.empty() && !rivals_.begin()->second.samples.empty();
  }
  [[nodiscard]] bool has_its_size(i64 number, const Packet& packet);

  void accept(i64 number, const Packet& packet);
  static bool keep(std::map<i64, Kept>& packets, i64 number, const Packet& packet);
  void pass_on(i64 number, const Packet& packet);
  void pass_on_held();
  void give_up_hole();
  void add_rival(const Packet& packet);
  void check_opening(u64 counter) const;
  void follow_rivals();
  void dismiss_rivals();
  void count_unused(i64 number, const Packet& packet);

  const PacketLayout& layout_;
  Limits limits_;
  FrameAssembler& frames_;
  BlockWriter& writer_;
  i64 period_;
  i64 reach_;  // numbers closer than this belong together
  State state_ = State::unheard;
  bool ended_ = false;
  i64 first_ = 0;
  i64 next_ = 0;
  Clock::time_point moved_at_;
  std::map<i64, Kept> held_;
  std::map<i64, Kept> rivals_;
  u64 witnesses_ = 0;
  u64 overtaken_rivals_ = 0;
  std::deque<std::pair<i64, i64>> holes_;  // the latest that were given up
};

}  // namespace sluice
