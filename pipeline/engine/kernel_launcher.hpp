// Launches one stage's kernels, and collects what they found.
#pragma once

#include "sluice/kernels/device/sample_steps.hpp"
#include "sluice/pipeline/events/lane.hpp"
#include "sluice/pipeline/system/thread_pool.hpp"

namespace sluice {

// Runs one stage's parallel part on its device, and holds the memory for it.
// On the CPU a window is cut into *shares* for the pool's threads. On a GPU it is one share.
class KernelLauncher : Immovable {
 public:
  // Where a lane's kernels find the streams other than the main input.
  struct Ports {
    std::vector<Window> sides;
    std::vector<std::byte*> outputs;
    const std::byte* column = nullptr;  // at the first frame of the lane's window
  };

  // `nans` is set if this stage is to count the source's.
  KernelLauncher(const Plan& plan, const PlannedStage& stage, Queue& queue, ThreadPool& pool, u64* nans);

  // Runs a window of zeros, so that the first real block does not wait for kernels to load.
  void warm_up(const Window& window);

  // To be set before start().
  Ports& ports(u64 lane_number) { return lanes_[lane_number].ports; }
  void start(u64 lane_number, const Window& window);
  // For a stage that signs receipts; any other is done when its queue's work is.
  [[nodiscard]] bool has_signed(u64 lane_number) const;
  // Starts the lane's work again if the queue has fallen idle without signing.
  void restart_if_lost(u64 lane_number);
  // Ends a resident kernel.
  void dismiss() const;
  // With no lane in flight.
  void replace_constants(const PlannedStage& part);
  // Asks the stages that it absorbed for their steps, which point into their constants.
  void gather_steps();
  // With no lane in flight, or between two steps of a SpanSearch.
  void keep(Archive& state);

  // For a lane whose work is done. It throws if a transform has faulted there.
  void collect(u64 lane_number, KernelResults& results);

  // A SpanSearch's steps have the same queue, scratch memory and page whatever the lane.
  [[nodiscard]] Queue& queue() const { return queue_; }
  [[nodiscard]] Work work_on(const Window& span) const { return work_on(span, scratch_[0].get(), nullptr); }
  [[nodiscard]] std::span<std::byte> span_page() const {
    return {lanes_[0].shares[0].pieces(), stage_.page_pieces * stage_.needs.piece_bytes};
  }

  // With no lane in flight.
  [[nodiscard]] std::vector<u64> read_tallies() const;

 private:
  // Written by kernels, in host memory.
  struct Status {
    PageEnd page;
    Receipt receipt;
    u32 fault;
  };

  struct Constants {
    Memory memory = no_memory();
    u64 capacity = 0;
  };

  struct Share {
    Window window;
    std::byte* output = nullptr;
    std::byte* scratch = nullptr;  // the same in every lane: their work is ordered by the queue
    const Ports* ports = nullptr;
    const std::byte* column = nullptr;  // at the window's first frame
    Memory results;                     // a Status, then a page of pieces
    Memory column_entries = no_memory();
    Memory nan_marks = no_memory();  // see MarkNanFrames

    [[nodiscard]] Status& status() const { return *reinterpret_cast<Status*>(results.get()); }
    [[nodiscard]] std::byte* pieces() const { return results.get() + padded(sizeof(Status)); }
    [[nodiscard]] Receipt receipt() const;
  };

  struct LaneWork {
    Ports ports;
    std::vector<Share> shares;
    size_t used = 0;
    std::unique_ptr<Event> started;
    std::unique_ptr<Event> ended;
  };

  void divide(LaneWork& lane, const Window& window) const;
  [[nodiscard]] Work work_on(const Window& window, std::byte* scratch, u64* nans) const;
  void run(const Share& share, u64 resume_at, bool signs, u64* nans) const;
  void mark_nan_frames(const Share& share, const u64* nans_met) const;
  static void collect_nan_frames(const Share& share, std::vector<FrameRange>& frames);
  PiecePage first_page(const Share& share);
  PiecePage next_page(const Share& share, u64 resume_at);
  PiecePage page_of(const Share& share, const PageEnd& end);

  const PlannedStage& stage_;
  Device& device_;
  Queue& queue_;
  ThreadPool& pool_;
  u64* nans_;
  const StreamInfo& input_;
  u64 input_frame_bytes_;
  u64 output_frame_bytes_;
  bool timing_;
  bool timed_by_events_;
  std::vector<Memory> scratch_;
  std::map<u32, Constants> constants_;  // by the number of each part
  SampleSteps steps_;
  Memory mailbox_ = no_memory();
  Memory tallies_ = no_memory();
  Memory nans_met_ = no_memory();  // by a veto's search, unless it counts the source's
  Memory veto_cells_ = no_memory();
  std::vector<LaneWork> lanes_;
};

}  // namespace sluice
