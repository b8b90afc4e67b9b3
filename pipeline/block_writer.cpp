#include "sluice/pipeline/block_writer.hpp"

#include <cstring>
#include <thread>
#include <utility>

#include "sluice/pipeline/ring.hpp"

namespace sluice {
namespace {

constexpr Duration kStopCheckPeriod = std::chrono::milliseconds(50);
constexpr Duration kBacklogCheckPeriod = std::chrono::microseconds(20);

}  // namespace

Block& BlockWriter::open_block() {
  if (open_ == nullptr) {
    open_ = ring_.try_acquire();
    if (open_ == nullptr) open_ = &overflow();
    open_->samples = open_->slot;
    open_->frames = 0;
    open_->labels.clear();
    open_->scales.clear();
    open_->holes.clear();
    open_->rows.clear();
  }
  return *open_;
}

Block& BlockWriter::overflow() {
  behind_ = true;
  ring_.times_full += 1;
  if (limits_.on_overload == OnOverload::hold) {
    const Clock::time_point start = Clock::now();
    Block& block = ring_.acquire();
    counts_.held_nanoseconds += (Clock::now() - start).count();
    return block;
  }
  // Blocks that are being worked on cannot be dropped. If there are no others, the newest frames must be.
  Block* oldest = limits_.on_overload == OnOverload::drop_oldest ? ring_.try_retract() : nullptr;
  if (oldest == nullptr) return waste_;
  counts_.dropped += oldest->frames;
  return *oldest;
}

u64 BlockWriter::covered_from(u64 frame) const {
  const Position& end = limits_.resume_at;
  if (Position{restarts_, frame} >= end) return 0;
  return restarts_ < end.restarts ? kUnbounded : end.frame - frame;
}

void BlockWriter::leave_out_covered(Block& block) {
  const u64 covered = std::min(covered_from(next_frame_ - block.frames), block.frames);
  if (covered == 0) return;
  serial_ = 0;
  block.frames -= covered;
  block.labels.erase(block.labels.begin(),
                     block.labels.begin() + std::min<i64>(std::ssize(block.labels), static_cast<i64>(covered)));
  const std::byte* rest = block.samples + (covered * limits_.frame_bytes);
  if (block.frames == 0) {
    block.samples = block.slot;
    block.scales.clear();
  } else if (block.samples == block.slot) {
    std::memmove(block.slot, rest, block.frames * limits_.frame_bytes);
  } else {
    block.samples = rest;
  }
}

u64 BlockWriter::frames_covered() {
  if (limits_.schedule == nullptr) return covered_from(next_frame_);
  range_ = limits_.schedule->range_from(place_, written_end_);
  return range_.is_wanted ? 0 : range_.frames;
}

void BlockWriter::pass_over_covered(u64 frames) {
  commit();
  next_frame_ += frames;
  place_ += frames;
  begun_ = true;
  serial_ = 0;
}

void BlockWriter::commit() {
  if (open_ != nullptr) leave_out_covered(*open_);
  if (open_ == &waste_ && waste_.frames == 0) open_ = nullptr;  // there may be room by the time that frames come
  if (open_ == nullptr || open_->frames == 0) return;
  Block& block = *std::exchange(open_, nullptr);
  block.first = next_frame_ - block.frames;
  block.restarts = restarts_;
  block.serial = serial_++;
  block.place = place_ - block.frames;
  block.starts_afresh = std::exchange(afresh_, false);
  block.behind = behind_;
  counts_.offered += block.frames;
  &block == &waste_ ? counts_.dropped += block.frames : ring_.commit(block);
}

bool BlockWriter::has_room() const {
  return (open_ != nullptr && open_ != &waste_) || ring_.free_items() > 0;
}

std::span<std::byte> BlockWriter::room() {
  if (limits_.schedule != nullptr) range_ = limits_.schedule->range_from(place_, written_end_);
  Block& block = open_block();
  if (&block == &waste_ && waste_memory_.empty()) {
    waste_memory_.resize(limits_.block_frames * limits_.frame_bytes);
    block.samples = block.slot = waste_memory_.data();
  }
  return {block.slot + (block.frames * limits_.frame_bytes),
          std::min(limits_.block_frames - block.frames, range_.frames) * limits_.frame_bytes};
}

void BlockWriter::wrote(u64 frames, Clock::time_point arrival, std::span<const FrameLabel> labels) {
  if (frames == 0) return;
  Block& block = open_block();
  if (!range_.is_wanted) {
    block.scales.clear();
    block.holes.clear();
    return pass_over_covered(frames);
  }
  if (block.frames == 0) block.arrival = arrival;
  if (!labels.empty()) {
    block.labels.resize(block.frames);
    block.labels.insert(block.labels.end(), labels.begin(), labels.end());
  }
  block.frames += frames;
  next_frame_ += frames;
  written_end_ = place_ += frames;
  begun_ = true;
  // Behind other blocks, leaving early would gain nothing.
  if (block.frames == limits_.block_frames || frames == range_.frames || &block == &waste_ ||
      (!ring_.consumer_has_backlog() && Clock::now() - block.arrival >= limits_.linger)) {
    commit();
  }
}

void BlockWriter::wrote_rows(std::span<const Number> rows, size_t columns, u64 frames, Clock::time_point arrival) {
  const size_t row_size = 2 + columns;
  const u64 capacity = limits_.block_frames * row_size;
  while (frames != 0) {
    const u64 covered = std::min(frames_covered(), frames);
    u64 taken = covered != 0 ? covered : std::min(frames, range_.frames);
    // A block ends with the frame that fills it.
    if (const u64 last = covered != 0 ? kUnbounded : capacity - open_block().rows.size() - row_size; last < rows.size())
      taken = std::min(taken, saturating_sub(static_cast<u64>(rows[last].integer), next_frame_) + 1);
    size_t end = 0;
    for (u64 latest = next_frame_; end < rows.size(); end += row_size) {
      const auto frame = static_cast<u64>(rows[end].integer);
      if (frame >= next_frame_ + taken) break;
      if (frame < std::exchange(latest, frame)) throw InputError("the source's rows are not in order of frame");
    }
    if (covered != 0) {
      pass_over_covered(taken);
    } else {
      std::vector<Number>& kept = open_block().rows;
      kept.insert(kept.end(), rows.begin(), rows.begin() + static_cast<i64>(end));
      const bool is_full = kept.size() >= capacity;
      wrote(taken, arrival);
      if (is_full) commit();
    }
    rows = rows.subspan(end);
    frames -= taken;
  }
  if (!rows.empty()) throw InputError("the source's rows lie beyond the frames that they came with");
}

u64 BlockWriter::blocks_in_use() const {
  return ring_.size() - ring_.free_items() - (open_ != nullptr && open_ != &waste_ ? 1 : 0);
}

void BlockWriter::wait_until_drained() {
  commit();
  while (blocks_in_use() != 0) std::this_thread::yield();
}

void BlockWriter::lend(const std::byte* samples, u64 frames, Clock::time_point arrival,
                       std::span<const FrameLabel> labels) {
  commit();
  open_block().samples = samples;
  wrote(frames, arrival, labels);
  commit();
}

Duration BlockWriter::idle() {
  behind_ = false;
  if (!ring_.consumer_has_backlog()) commit();
  if (never_sleeps(limits_.wait)) return {};
  return open_ != nullptr && open_->frames > 0 ? kBacklogCheckPeriod : kStopCheckPeriod;
}

void BlockWriter::skip_to(u64 frame) {
  if (frame == next_frame_) return;
  commit();
  if (begun_) {
    counts_.missing += frame - next_frame_;
    place_ += frame - next_frame_;
  }
  next_frame_ = frame;
}

void BlockWriter::lose(u64 frames) {
  begun_ = begun_ || frames > 0;
  skip_to(next_frame_ + frames);
}

void BlockWriter::restart() {
  commit();
  next_frame_ = 0;
  begun_ = false;
  ++restarts_;
}

void BlockWriter::jump_to(Position next, bool after_drop) {
  if (next.restarts != restarts_) {
    restart();
    restarts_ = next.restarts;
  }
  if (after_drop && next.frame != next_frame_) {
    commit();
    ++serial_;
  }
  skip_to(next.frame);
}

void BlockWriter::arrive_at(Position next, u64 place, bool afresh) {
  commit();
  counts_.missing += place - std::exchange(place_, place);
  restarts_ = next.restarts;
  next_frame_ = next.frame;
  afresh_ = afresh;
}

void BlockWriter::incident(Incident met) {
  if (met.times == 0) return;
  if (limits_.schedule != nullptr) return limits_.schedule->note(place_, std::move(met));
  const bool is_first = counts_.add_incident(met.cause, met.times);
  if ((is_first || met.warns_each_time) && !met.warning.empty()) control_.warn(met.warning);
}

void BlockWriter::run(Source& source) {
  try {
    source.produce(*this);
    commit();
    if (const Discards discards = Discards::among(counts_.incidents());
        counts_.offered.get() == 0 && discards.count != 0)
      throw InputError("nothing was searched, since all input was skipped as " + discards.causes);
  } catch (const std::exception&) {
    control_.fail_with_current_exception();
  }
  commit();
  ring_.close();
}

}  // namespace sluice
