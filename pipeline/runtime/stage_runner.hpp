#pragma once

#include "sluice/pipeline/runtime/frame_cursor.hpp"
#include "sluice/pipeline/runtime/label_history.hpp"
#include "sluice/pipeline/runtime/outbox.hpp"
#include "sluice/pipeline/runtime/stream_buffer.hpp"

namespace sluice {

// One stage at run time: its memory, its place in the stream, and what each lane remembers of it.
class StageRunner final : Emitter {
 public:
  StageRunner(const Plan& plan, const PlannedStage& stage, Queue& queue, const LabelHistory& labels, Outbox& outbox);

  [[nodiscard]] const PlannedStage& planned() const { return stage_; }
  [[nodiscard]] u64 candidates() const { return candidates_; }

  // Runs the parallel part once on zeros, so that the first real block does not wait for kernels to load.
  void warm_up(const std::byte* input, std::byte* output);

  // Begins a gap-free segment. Returns the first frame that the stage will work on.
  u64 start_segment(u64 input_first) { return cursor_.start(input_first); }

  // Starts the parallel part on whatever input up to `input_end` allows. `output` is a transform's.
  const Window& launch(u64 lane_number, const StreamBuffer& input, u64 input_end, bool segment_ends,
                       StreamBuffer* output);

  // Once the lane's queue work is done: runs the ordered part. Returns the stage's time, if it had any work.
  // With `break_frame`, that is every candidate's decision frame.
  std::optional<Duration> retire(u64 lane_number, std::optional<u64> break_frame);
  // Follows retire() at a break.
  void interrupt(const Break& cause);

 private:
  // Written by kernels, in host memory.
  struct Status {
    PageEnd page;
    u32 fault;
  };

  struct Lane {
    Window window;
    Memory results;  // a Status, then a page of pieces
    std::unique_ptr<Event> started;
    std::unique_ptr<Event> ended;

    [[nodiscard]] Status& status() const { return *reinterpret_cast<Status*>(results.get()); }
    [[nodiscard]] std::byte* pieces() const { return results.get() + padded(sizeof(Status)); }
  };

  void run_parallel_part(const Lane& lane, std::byte* output, u64 resume_at);
  void join_pages(const Lane& lane);

  void emit(const Finding& finding, std::span<const Number> fields) override;
  [[nodiscard]] FrameLabel label_of(u64 frame) const override { return labels_.of(frame * input_stride_); }

  const PlannedStage& stage_;
  Queue& queue_;
  const LabelHistory& labels_;
  Outbox& outbox_;
  u64 input_stride_;
  u64 lookahead_;
  bool published_;
  FrameCursor cursor_;
  Memory scratch_ = no_memory();  // one for all lanes: their work is ordered by the queue
  Memory constants_ = no_memory();
  std::vector<Lane> lanes_;
  std::optional<u64> break_frame_;
  u64 candidates_ = 0;
};

}  // namespace sluice
