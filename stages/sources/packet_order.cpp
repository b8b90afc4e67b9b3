#include "sluice/stages/sources/packet_order.hpp"

#include <algorithm>
#include <utility>

namespace sluice {
namespace {

constexpr u64 kWitnesses = 3;
constexpr u64 kLeastReach = 16;  // packets
constexpr size_t kHolesRemembered = 256;

}  // namespace

u64 PacketOrder::most_packets(const PacketLayout& layout) {
  return layout.period() == 0 ? kUnbounded : layout.period() / 4 / layout.full_span();
}

PacketOrder::PacketOrder(const PacketLayout& layout, const Limits& limits, FrameAssembler& frames, BlockWriter& writer)
    : layout_(layout),
      limits_(limits),
      frames_(frames),
      writer_(writer),
      period_(static_cast<i64>(layout.period())),
      reach_(static_cast<i64>(std::min(std::max(limits.packets + 1, kLeastReach), most_packets(layout)) *
                              layout.full_span())) {}

// Of all the numbers that the counter may stand for, the one nearest to `number`.
i64 PacketOrder::nearest(u64 counter, i64 number) const {
  if (period_ == 0) return static_cast<i64>(counter);
  const i64 ahead = (((static_cast<i64>(counter) - number) % period_) + period_) % period_;
  return number + (ahead < period_ / 2 ? ahead : ahead - period_);
}

std::optional<u64> PacketOrder::next_in_step() const {
  return state_ == State::flowing && held_.empty() && rivals_.empty() ? std::optional<u64>(next_) : std::nullopt;
}

bool PacketOrder::was_given_up(i64 number) const {
  const auto holds = [&](const auto& hole) { return hole.first <= number && number < hole.second; };
  return std::ranges::any_of(holes_, holds);
}

void PacketOrder::take(const Packet& packet) {
  if (ended_) return;
  const i64 number = nearest(packet.counter, end_of_held());
  if (state_ != State::unheard && number >= next_ && number <= end_of_held() + reach_) {
    dismiss_rivals();
    return accept(number, packet);
  }
  // A second packet 0 may be a sender that restarted early.
  const bool is_just_behind = state_ != State::unheard && number < next_ && number >= next_ - reach_;
  if (is_just_behind && (was_given_up(number) || (number != 0 && !joins_rivals(packet.counter))))
    return count_unused(number, packet);
  add_rival(packet);
}

void PacketOrder::take_unchecked(std::span<const std::byte> packet, bool may_be_end, Clock::time_point arrival,
                                 Clock::time_point now) {
  const auto skip = [&](const char* cause, const std::string& what) {
    writer_.incident(cause, fmt::format("skipping a packet {}. Any more are only counted", what));
  };
  if (packet.size() < layout_.header_bytes())
    return skip("malformed_packets",
                fmt::format("of {} bytes, less than a header of {}", packet.size(), layout_.header_bytes()));
  const std::span<const std::byte> samples = packet.subspan(layout_.header_bytes());
  if (samples.size() > layout_.payload()) {
    return skip("oversized_packets",
                fmt::format("with {} bytes of samples, where 'payload' allows {}", samples.size(), layout_.payload()));
  }
  if (layout_.parts() == 1 && samples.size() % layout_.frame_bytes() != 0)
    return skip("short_packets",
                fmt::format("whose {} bytes are not whole frames of {}", samples.size(), layout_.frame_bytes()));
  if (samples.empty() && !may_be_end) return writer_.incident("empty_packets", "");
  const std::optional<u64> counter = layout_.read_number(packet.data());
  if (!counter) return skip("malformed_packets", "with an impossible number; check 'header'");
  take({*counter, samples, arrival, now});
}

// Which part of a frame it is, and so its size, is known only once its number is.
bool PacketOrder::has_its_size(i64 number, const Packet& packet) {
  const u64 size = packet.samples.size();
  if (layout_.parts() == 1 || size == 0 || size == layout_.bytes_of(number)) return true;
  writer_.incident(size < layout_.bytes_of(number) ? "short_packets" : "oversized_packets",
                   fmt::format("skipping a packet with {} bytes of samples, where part {} of a frame has {}. Any more "
                               "are only counted",
                               size, number % layout_.parts(), layout_.bytes_of(number)));
  return false;
}

void PacketOrder::accept(i64 number, const Packet& packet) {
  if (ended_) return count_unused(number, packet);
  if (!has_its_size(number, packet)) return;
  const bool was_overtaken = number < end_of_held() && !packet.samples.empty();
  if (number == next_) {
    moved_at_ = packet.received;
    pass_on(number, packet);
    pass_on_held();
  } else if (number < next_ || !keep(held_, number, packet)) {
    return count_unused(number, packet);
  }
  if (was_overtaken) writer_.incident("reordered_packets", "");
  if (held_.size() > limits_.packets) give_up_hole();
}

bool PacketOrder::keep(std::map<i64, Kept>& packets, i64 number, const Packet& packet) {
  const auto [place, is_new] = packets.try_emplace(number);
  if (!is_new) return false;
  Kept& kept = place->second;
  kept = {packet, {packet.samples.begin(), packet.samples.end()}};
  kept.packet.samples = kept.samples;
  return true;
}

void PacketOrder::pass_on(i64 number, const Packet& packet) {
  if (std::exchange(state_, State::flowing) == State::opening) {
    first_ = number;
    holes_ = {{number - reach_, number}};
  }
  ended_ = packet.samples.empty();
  if (!ended_) frames_.take(number, packet.samples, packet.arrival);
  next_ = number + static_cast<i64>(layout_.span_of(packet.samples.size()));
}

void PacketOrder::pass_on_held() {
  while (!held_.empty() && (ended_ || held_.begin()->first <= next_)) {
    const auto first = held_.extract(held_.begin());
    const Packet& packet = first.mapped().packet;
    first.key() == next_ && !ended_ ? pass_on(next_, packet) : count_unused(first.key(), packet);
  }
}

void PacketOrder::give_up_hole() {
  const i64 end = held_.begin()->first;
  if (state_ == State::flowing) {
    writer_.incident("lost_packets",
                     fmt::format("packets were lost before frame {}. Any more are only counted", layout_.frame_of(end)),
                     ceil_div(end - next_, layout_.full_span()));
    if (holes_.size() == kHolesRemembered) holes_.pop_front();
    holes_.emplace_back(next_, end);
    frames_.pass_to(end);
  }
  next_ = end;
  pass_on_held();
}

bool PacketOrder::joins_rivals(u64 counter) const {
  if (rivals_.empty()) return false;
  const i64 number = nearest(counter, rivals_.rbegin()->first);
  return number >= rivals_.begin()->first - reach_ && number <= rivals_.rbegin()->first + reach_;
}

void PacketOrder::add_rival(const Packet& packet) {
  if (!joins_rivals(packet.counter)) dismiss_rivals();
  const i64 number = nearest(packet.counter, rivals_.empty() ? end_of_held() : rivals_.rbegin()->first);
  const bool is_new = keep(rivals_, number, packet);
  if (!is_new && !packet.samples.empty()) return writer_.incident("repeated_packets", "");
  if (is_new && number < rivals_.rbegin()->first && !packet.samples.empty()) ++overtaken_rivals_;
  ++witnesses_;
  if (rivals_are_believed()) follow_rivals();
}

bool PacketOrder::rivals_are_believed() const {
  const auto& [lowest, first] = *rivals_.begin();
  const bool has_samples = !first.samples.empty();
  if (state_ == State::unheard && first.packet.counter == 0) return true;
  // An end alone is left over from another stream, unless it lies ahead: then the last packets were lost.
  if (!has_samples && (state_ == State::unheard || lowest < next_)) return false;
  // Packets that are late or repeated may well come together, but not for long.
  if (lowest > first_ && lowest < next_ && first.packet.counter != 0)
    return witnesses_ > std::max(limits_.packets, kLeastReach);
  return witnesses_ >= (rivals_.rbegin()->second.samples.empty() ? 2 : kWitnesses);
}

// After an unknown number of wraps, frames would be built from the parts of two.
void PacketOrder::check_opening(u64 counter) const {
  if (!layout_.wraps_within_frame() || limits_.is_unwrapped || static_cast<i64>(counter) <= reach_) return;
  throw InputError(fmt::format(
      "the stream is already at packet {}, and if its counter has wrapped, that does not show where frames begin. "
      "Start "
      "the source first, number the parts with 'part_offset', or if it has not wrapped yet, set 'unwrapped: true'",
      counter));
}

void PacketOrder::follow_rivals() {
  const std::map<i64, Kept> rivals = std::exchange(rivals_, {});
  const i64 lowest = rivals.begin()->first;
  const Packet& first = rivals.begin()->second.packet;
  if (state_ == State::unheard) check_opening(first.counter);
  i64 shift = 0;
  // A narrow counter that goes back to 0 can seem to leap forward.
  if (state_ == State::unheard || lowest < next_ || (first.counter == 0 && !first.samples.empty())) {
    while (!held_.empty()) give_up_hole();
    if (state_ != State::unheard && !ended_) {
      writer_.incident("sender_restarts", fmt::format("the sender's numbers began again at {}", first.counter));
      frames_.restart();
    }
    state_ = State::opening;
    shift = static_cast<i64>(first.counter) - lowest;
    next_ = std::max<i64>(lowest + shift - reach_, 0);
    first_ = next_;
    holes_.clear();
  }
  witnesses_ = 0;
  writer_.incident("reordered_packets", "", std::exchange(overtaken_rivals_, 0));
  for (const auto& [number, rival] : rivals) accept(number + shift, rival.packet);
}

void PacketOrder::dismiss_rivals() {
  for (const auto& [number, rival] : rivals_) count_unused(number, rival.packet);
  rivals_.clear();
  witnesses_ = 0;
  overtaken_rivals_ = 0;
}

void PacketOrder::count_unused(i64 number, const Packet& packet) {
  const bool is_end = packet.samples.empty();
  const bool is_held = held_.contains(number);
  if (is_end && (is_held || (ended_ && number == next_))) return;  // a sender repeats it
  if (!is_end && was_given_up(number)) {
    writer_.incident("late_packets",
                     "skipping a packet that came after its place was given up: raise 'reorder' or 'reorder_timeout'. "
                     "Any more are only counted");
  } else if (!is_end && (is_held || (number >= first_ && number < next_))) {
    writer_.incident("repeated_packets", "");
  } else {
    writer_.incident(
        "stray_packets",
        fmt::format("skipping {} numbered {}, which does not belong to the stream. Any more are only counted",
                    is_end ? "an end packet" : "a packet", packet.counter));
  }
}

Duration PacketOrder::expire(Clock::time_point now) {
  const auto time_left = [&](const std::map<i64, Kept>& packets) {
    Clock::time_point earliest = now;
    for (const auto& [number, kept] : packets) earliest = std::min(earliest, kept.packet.received);
    return limits_.time - (now - std::max(earliest, moved_at_));
  };
  if (opens_with_rivals()) {
    if (time_left(rivals_) > Duration::zero()) return time_left(rivals_);
    follow_rivals();
  }
  while (!held_.empty()) {
    if (const Duration left = time_left(held_); left > Duration::zero()) return left;
    give_up_hole();
  }
  return Duration::max();
}

void PacketOrder::finish() {
  opens_with_rivals() ? follow_rivals() : dismiss_rivals();
  while (!held_.empty()) give_up_hole();
  frames_.finish();
}

}  // namespace sluice
