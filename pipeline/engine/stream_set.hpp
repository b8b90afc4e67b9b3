// The buffers of all a run's streams, and the copies between devices.
#pragma once

#include "sluice/pipeline/block.hpp"
#include "sluice/pipeline/combiner.hpp"
#include "sluice/pipeline/engine/stream_buffer.hpp"

namespace sluice {

// The queues of a run's devices.
struct Queues {
  explicit Queues(const Plan& plan);

  BySide<std::unique_ptr<Queue>> kernels;
  std::unique_ptr<Queue> uploads;  // apart from the kernels' queue, so that copies overlap them
};

// Every stream of the graph, on each side where a stage reads it, and the transfers that put it there.
class StreamSet {
 public:
  StreamSet(const Plan& plan, Queues& queues);

  StreamBuffer& buffer(size_t edge, Side side) { return edges_[edge].buffers.on(side); }
  // Of the frames written so far.
  [[nodiscard]] u64 end_of(size_t edge) const { return edges_[edge].end; }
  // The part of these frames that the present segment has so far.
  [[nodiscard]] Window window_on(size_t edge, Side side, u64 first, u64 end) const;
  void start_segment(size_t edge, u64 first);

  void receive(const Block& block, u64 lane_number);
  // In place of a block that never came.
  void pass_over(u64 frames) { edges_[0].end += frames; }
  // Where a transform is to write these frames. Null if there are none.
  std::byte* room_for(size_t edge, const FrameRange& frames, u64 lane_number);
  // Takes note of a transform's new frames, and copies them to the other side if a stage reads them there.
  void produced(size_t edge, const FrameRange& frames, u64 lane_number);

  // With no block in flight.
  void keep(Archive& state);

 private:
  struct Edge {
    BySide<StreamBuffer> buffers;
    u64 segment_first = 0;
    u64 end = 0;
  };

  [[nodiscard]] StreamBuffer make_buffer(const PlannedEdge& edge, Side side) const;
  void upload(const Block& block, u64 lane_number);

  const Plan& plan_;
  Queues& queues_;
  std::vector<Edge> edges_;
  std::unique_ptr<Event> uploaded_;
  bool reads_ring_in_place_;
};

}  // namespace sluice
