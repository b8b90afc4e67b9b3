// The buffers of all a run's streams, and the copies between devices.
#pragma once

#include "sluice/pipeline/block.hpp"
#include "sluice/pipeline/combiner.hpp"
#include "sluice/pipeline/engine/stream_buffer.hpp"

namespace sluice {

// The queues of a run's devices.
struct Queues {
  explicit Queues(const Plan& plan) {
    kernels.on(Side::host) = plan.devices.on(Side::host)->make_queue();
    if (const auto& accelerator = plan.devices.on(Side::accelerator)) {
      kernels.on(Side::accelerator) = accelerator->make_queue();
      uploads = accelerator->make_queue();
    }
  }

  BySide<std::unique_ptr<Queue>> kernels;
  std::unique_ptr<Queue> uploads;  // apart from the kernels' queue, so that copies overlap them
};

// Every stream of the graph, on each side where a stage reads it, and the transfers that put it there.
class StreamSet {
 public:
  StreamSet(const Plan& plan, Queues& queues);

  StreamBuffer& buffer(size_t edge, Side side) { return buffers_[edge].on(side); }
  // For each edge: the first frame of the present segment, and the end of the frames written so far.
  [[nodiscard]] const std::vector<u64>& firsts() const { return firsts_; }
  [[nodiscard]] const std::vector<u64>& ends() const { return ends_; }

  // The part of these frames that the present segment has so far.
  [[nodiscard]] Window window_on(size_t edge, Side side, u64 first, u64 end) const {
    first = std::max(first, firsts_[edge]);
    end = std::max(first, std::min(end, ends_[edge]));
    return {first == end ? nullptr : buffers_[edge].on(side).at(first), first, end - first, first, end};
  }

  void start_segment(size_t edge, u64 first) {
    firsts_[edge] = ends_[edge] = first;
    for (StreamBuffer& buffer : buffers_[edge]) buffer.forget_lent();
  }

  void receive(const Block& block, u64 lane_number);
  // In place of a block that never came.
  void pass_over(u64 frames) { ends_[0] += frames; }

  // Where a transform is to write these frames. Null if there are none.
  std::byte* room_for(size_t edge, const FrameRange& frames, u64 lane_number) {
    if (frames.first >= frames.end) return nullptr;
    const Side side = plan_.edges[edge].origin;
    return buffer(edge, side).append(frames.first, frames.end - frames.first, lane_number, *queues_.kernels.on(side));
  }

  // Takes note of a transform's new frames, and copies them to the other side if a stage reads them there.
  void produced(size_t edge, const FrameRange& frames, u64 lane_number);

  // With no block in flight.
  void keep(Archive& state);

 private:
  [[nodiscard]] StreamBuffer make_buffer(const PlannedEdge& edge, Side side) const;
  void upload(const Block& block, u64 lane_number);

  const Plan& plan_;
  Queues& queues_;
  std::vector<BySide<StreamBuffer>> buffers_;
  std::vector<u64> firsts_;
  std::vector<u64> ends_;
  std::unique_ptr<Event> uploaded_;
  bool reads_ring_in_place_;
};

}  // namespace sluice
