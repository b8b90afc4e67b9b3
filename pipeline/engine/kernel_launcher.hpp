#pragma once

#include "sluice/pipeline/planning/plan.hpp"
#include "sluice/pipeline/system/thread_pool.hpp"

namespace sluice {

// Runs one stage's parallel part on its device, and holds the memory for it.
// On the CPU a window is cut into *shares* for the pool's threads. On a GPU it is one share.
class KernelLauncher : Immovable {
 public:
  // Written by kernels, in host memory.
  struct Status {
    PageEnd page;
    Receipt receipt;
    u32 fault;
  };

  struct Share {
    Window window;
    std::byte* output = nullptr;
    std::byte* scratch = nullptr;  // the same in every lane: their work is ordered by the queue
    Memory results;                // a Status, then a page of pieces

    [[nodiscard]] Status& status() const { return *reinterpret_cast<Status*>(results.get()); }
    [[nodiscard]] std::byte* pieces() const { return results.get() + padded(sizeof(Status)); }
  };

  // `nans` is set if this stage is to count the source's.
  KernelLauncher(const Plan& plan, const PlannedStage& stage, Queue& queue, ThreadPool& pool, u64* nans);

  // Runs a window of zeros, so that the first real block does not wait for kernels to load.
  void warm_up(const Window& window, std::byte* output);
  // Records a graph, to be replayed whenever this lane gets a window just like this one.
  void record(u64 lane_number, const Window& window, std::byte* output);

  void start(u64 lane_number, const Window& window, std::byte* output);
  // For a stage that signs receipts; any other is done when its queue's work is.
  [[nodiscard]] bool has_signed(u64 lane_number) const;
  // Starts the lane's work again if the queue has fallen idle without signing.
  void restart_if_lost(u64 lane_number);
  // Ends a resident kernel.
  void dismiss() const;
  // With no lane in flight. It forgets its graphs, which hold the old values.
  void replace_constants(std::span<const std::byte> constants);
  // With no lane in flight, or between two steps of a SpanSearch.
  void keep(Archive& state);

  // These are for a lane whose work is done.
  [[nodiscard]] std::span<const Share> shares(u64 lane_number) const;
  [[nodiscard]] Duration time_taken(u64 lane_number) const;
  PageEnd first_page(const Share& share);
  PageEnd next_page(const Share& share, u64 resume_at);

  // These are for a SpanSearch, whose steps have the same memory whatever the lane.
  [[nodiscard]] Queue& queue() const { return queue_; }
  [[nodiscard]] Work work_on(const Window& span) const { return work_on(span, scratch_[0].get(), nullptr); }
  [[nodiscard]] std::span<std::byte> span_page() const {
    return {lanes_[0].shares[0].pieces(), stage_.page_pieces * stage_.needs.piece_bytes};
  }

  // With no lane in flight.
  [[nodiscard]] std::vector<u64> read_tallies() const;

 private:
  // All that the kernels' arguments depend on.
  using Signature = std::tuple<const std::byte*, std::byte*, u64, u64>;

  struct Lane {
    std::vector<Share> shares;
    size_t used = 0;
    std::unique_ptr<Event> started;
    std::unique_ptr<Event> ended;
    std::vector<std::pair<Signature, std::unique_ptr<CapturedGraph>>> replays;
  };

  void divide(Lane& lane, const Window& window, std::byte* output) const;
  [[nodiscard]] Work work_on(const Window& window, std::byte* scratch, u64* nans) const;
  void run(const Share& share, u64 resume_at, bool signs, u64* nans) const;
  [[nodiscard]] Signature signature_of(const Share& share) const;

  const PlannedStage& stage_;
  Device& device_;
  Queue& queue_;
  ThreadPool& pool_;
  u64* nans_;
  u64 input_frame_bytes_;
  u64 output_frame_bytes_;
  bool timed_;
  std::vector<Memory> scratch_;
  Memory constants_ = no_memory();
  u64 constants_capacity_ = 0;
  Memory mailbox_ = no_memory();
  Memory tallies_ = no_memory();
  std::vector<Lane> lanes_;
};

}  // namespace sluice
