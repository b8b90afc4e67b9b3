#pragma once

#include <map>
#include <span>

#include "sluice/pipeline/runtime/block.hpp"
#include "sluice/pipeline/runtime/control.hpp"
#include "sluice/pipeline/runtime/counter.hpp"
#include "sluice/pipeline/runtime/waiting.hpp"

namespace sluice {

class Ring;
class Source;

struct SourceCounts {
  Counter offered;
  Counter missing;
  std::map<std::string, u64> incidents;  // by cause; read only after the run
};

// A source's end of the ring. It numbers frames, cuts them into blocks, and decides when a partial one leaves.
class BlockWriter {
 public:
  struct Limits {
    u64 frame_bytes;
    u64 block_frames;
    Duration linger;  // how long a frame may wait for others while the executor has nothing to do
    Wait wait = Wait::adaptive;
    u64 threads = 1;
  };

  BlockWriter(Ring& ring, const Limits& limits, Control& control, SourceCounts& counts)
      : ring_(ring), limits_(limits), control_(control), counts_(counts) {}

  [[nodiscard]] bool stopping() const { return control_.stopping(); }
  [[nodiscard]] u64 next_frame() const { return next_frame_; }
  [[nodiscard]] u64 block_frames() const { return limits_.block_frames; }

  [[nodiscard]] const Limits& limits() const { return limits_; }

  // Space for one or more whole frames. Waits while the ring is full.
  std::span<std::byte> room();
  // Takes frames that were written at the start of room(), with a label for each or for none.
  void wrote(u64 frames, Clock::time_point arrival, std::span<const FrameLabel> labels = {});
  // Passes on up to a block without copying. The memory is the consumer's, shared or its own as SourceInfo says,
  // and stays unchanged for the whole run.
  void lend(const std::byte* samples, u64 frames, Clock::time_point arrival, std::span<const FrameLabel> labels = {});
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

  // Counts something wrong with the input, and gives the warning, if there is one, the first time.
  void incident(const std::string& cause, const std::string& warning);

  // Runs a source to its end or failure, sends the last partial block, and closes the ring.
  void run(Source& source);

 private:
  Block& open_block();
  void commit();

  Ring& ring_;
  Limits limits_;
  Control& control_;
  SourceCounts& counts_;
  Block* open_ = nullptr;
  u64 next_frame_ = 0;
  bool begun_ = false;
  bool restarts_ = false;
  bool behind_ = false;
};

}  // namespace sluice
