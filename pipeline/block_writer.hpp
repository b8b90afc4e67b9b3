// What a source writes its frames to.
#pragma once

#include <map>
#include <span>

#include "sluice/pipeline/block.hpp"
#include "sluice/pipeline/control.hpp"
#include "sluice/pipeline/source.hpp"
#include "sluice/pipeline/system/counter.hpp"
#include "sluice/pipeline/system/waiting.hpp"

namespace sluice {

class Ring;

// Something wrong with the input. See BlockWriter::incident.
struct Incident {
  std::string cause;
  std::string warning;
  u64 times = 1;
  bool warns_each_time = false;
};

// What a network source received and did not search, among its incidents. Its frames may be in no other count.
struct Discards {
  u64 count = 0;
  std::string causes;  // as in "late_messages, malformed_messages"

  static Discards among(const std::map<std::string, u64>& incidents) {
    Discards discards;
    for (const char* cause : {"malformed_messages", "oversized_messages", "late_messages", "stray_messages",
                              "connections_cut_short", "malformed_packets", "oversized_packets", "short_packets",
                              "late_packets", "stray_packets", "incomplete_frames", "late_hits", "stray_hits"}) {
      const auto found = incidents.find(cause);
      if (found == incidents.end()) continue;
      discards.causes.append(discards.count == 0 ? "" : ", ").append(cause);
      discards.count += found->second;
    }
    return discards;
  }
};

// Says which parts of a source this process is to read, where several read the same one. It is used on the source's
// thread. A *place* counts the frames from the start of the stream, missing ones too, whatever their numbers.
class ReadSchedule {
 public:
  struct ReadRange {
    u64 frames;  // a block ends after them
    bool is_wanted;
  };

  // What lies ahead of this place, given where the latest frames ended. It may wait.
  virtual ReadRange range_from(u64 place, u64 written_end) = 0;
  // In place of counting it.
  virtual void note(u64 place, Incident incident) = 0;

 protected:
  ~ReadSchedule() = default;
};

// What a source has offered and lost. Any thread may read these counts.
class SourceCounts {
 public:
  Counter offered;
  Counter missing;
  Counter dropped;  // under overload
  Counter held_nanoseconds;

  // Returns whether it is the first of its cause.
  bool add_incident(const std::string& cause, u64 times) {
    const std::scoped_lock lock(mutex_);
    return (incidents_[cause] += times) == times;
  }

  [[nodiscard]] std::map<std::string, u64> incidents() const {
    const std::scoped_lock lock(mutex_);
    return incidents_;
  }

 private:
  mutable std::mutex mutex_;
  std::map<std::string, u64> incidents_;
};

// A source's end of the ring. It numbers frames, cuts them into blocks, and decides when a partial one leaves.
class BlockWriter {
 public:
  struct Limits {
    u64 frame_bytes;
    u64 block_frames;  // for a table, rows
    Duration linger;   // how long a frame may wait for others while the executor has nothing to do
    Wait wait = Wait::adaptive;
    u64 threads = 1;
    OnOverload on_overload = OnOverload::hold;
    Position resume_at{};              // a checkpoint covers the frames before it, which go no further
    ReadSchedule* schedule = nullptr;  // only for a source that can be read again
  };

  BlockWriter(Ring& ring, const Limits& limits, Control& control, SourceCounts& counts)
      : ring_(ring), limits_(limits), control_(control), counts_(counts) {}

  [[nodiscard]] bool stopping() const { return control_.stopping(); }
  [[nodiscard]] u64 next_frame() const { return next_frame_; }
  [[nodiscard]] Position position() const { return {restarts_, next_frame_}; }
  // See ReadSchedule.
  [[nodiscard]] u64 place() const { return place_; }
  [[nodiscard]] u64 block_frames() const { return limits_.block_frames; }

  [[nodiscard]] const Limits& limits() const { return limits_; }

  // Whether room() would neither wait nor drop.
  [[nodiscard]] bool has_room() const;
  // Space for one or more whole frames. While the ring is full it waits, or makes room by dropping frames.
  std::span<std::byte> room();
  // The tables of the block that room() is in, for the source to add to.
  std::vector<std::byte>& scales() { return open_block().scales; }
  // Says that these cells are missing from the frames that the next wrote() takes. Stages see NaNs there.
  void mark_hole(u64 frames, u64 first_cell, u64 end_cell) {
    open_block().holes.push_back({next_frame_, next_frame_ + frames, first_cell, end_cell});
  }
  // For a source of a table: takes all the rows of the next `frames` frames, in order of frame. A row is its frame, its
  // cell and a value for each of `columns`. The work follows the rows, however many frames are empty.
  void wrote_rows(std::span<const Number> rows, size_t columns, u64 frames, Clock::time_point arrival);
  // Takes frames that were written at the start of room(), with a label for each or for none.
  void wrote(u64 frames, Clock::time_point arrival, std::span<const FrameLabel> labels = {});
  // Passes on up to a block without copying. The memory is the consumer's, shared or its own as SourceInfo says,
  // and stays unchanged until the executor has finished with the block.
  void lend(const std::byte* samples, u64 frames, Clock::time_point arrival, std::span<const FrameLabel> labels = {});
  // Those that were sent, and that the executor has not finished with. Unless some are dropped, they are the latest.
  [[nodiscard]] u64 blocks_in_use() const;
  // Until the executor has finished with every block sent so far.
  void wait_until_drained();

  // Nothing more is ready. Returns how long the source may wait for data before it calls this again.
  Duration idle();

  // Moves the numbering forward. Once the stream has begun, the frames passed over are counted as missing.
  void skip_to(u64 frame);
  // The same for frames that are known to be lost, which count even before the first.
  void lose(u64 frames);
  // The numbering begins again at 0.
  void restart();
  // For a recorded stream: goes on at a later position. A gap that was made by dropping frames is never masked.
  void jump_to(Position next, bool after_drop);
  // For a stream that others have read: goes on at this position and place, after a break if `afresh`.
  void arrive_at(Position next, u64 place, bool afresh);

  // How many of the next frames a checkpoint covers, or another process. A source that can seek need not write them.
  [[nodiscard]] u64 frames_covered();
  void pass_over_covered(u64 frames);

  // Counts something wrong with the input, and gives the warning, if there is one, the first time.
  void incident(const std::string& cause, const std::string& warning, u64 times = 1) {
    incident({cause, warning, times});
  }
  void incident(Incident met);

  // Runs a source to its end or failure, sends the last partial block, and closes the ring.
  void run(Source& source);
  // Ends the open block, full or not.
  void commit();

 private:
  Block& open_block();
  Block& overflow();
  [[nodiscard]] u64 covered_from(u64 frame) const;
  void leave_out_covered(Block& block);

  Ring& ring_;
  Limits limits_;
  Control& control_;
  SourceCounts& counts_;
  Block* open_ = nullptr;
  std::vector<std::byte> waste_memory_;
  Block waste_;  // takes the frames that are dropped as they come
  u64 next_frame_ = 0;
  u64 place_ = 0;
  u64 written_end_ = 0;  // a place
  ReadSchedule::ReadRange range_{kUnbounded, true};
  bool afresh_ = false;
  bool begun_ = false;
  u64 restarts_ = 0;
  u64 serial_ = 0;
  bool behind_ = false;
};

}  // namespace sluice
