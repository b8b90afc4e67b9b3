#include "sluice/pipeline/engine/stream_set.hpp"

#include "sluice/pipeline/archive.hpp"

namespace sluice {
namespace {

// Whether the GPU would read each of the source's samples just once.
bool has_one_streaming_reader(const Plan& plan) {
  const auto reads_it = [](const PlannedStage& stage) {
    return stage.reads_edge(0) && stage.side() == Side::accelerator;
  };
  return std::ranges::count_if(plan.stages, reads_it) == 1 &&
         std::ranges::find_if(plan.stages, reads_it)->needs.signs_receipt;
}

}  // namespace

Queues::Queues(const Plan& plan) {
  kernels.on(Side::host) = plan.devices.on(Side::host)->make_queue();
  if (const auto& accelerator = plan.devices.on(Side::accelerator)) {
    kernels.on(Side::accelerator) = accelerator->make_queue();
    uploads = accelerator->make_queue();
  }
}

StreamSet::StreamSet(const Plan& plan, Queues& queues)
    : plan_(plan),
      queues_(queues),
      uploaded_(plan.consumer().make_event()),
      reads_ring_in_place_(has_one_streaming_reader(plan)) {
  for (const PlannedEdge& edge : plan.edges)
    edges_.push_back({{{make_buffer(edge, Side::host), make_buffer(edge, Side::accelerator)}}});
}

StreamBuffer StreamSet::make_buffer(const PlannedEdge& edge, Side side) const {
  const u64 bytes = edge.buffer_frames(side, plan_.lanes) * edge.stream.frame_bytes();
  if (bytes == 0) return StreamBuffer(edge.stream.frame_bytes());
  const bool crosses = side == Side::host && edge.overlap.on(Side::accelerator);
  return {edge, side, plan_.lanes,
          crosses ? plan_.consumer().allocate_shared(bytes) : plan_.devices.on(side)->allocate(bytes)};
}

void StreamSet::start_segment(size_t edge, u64 first) {
  edges_[edge].segment_first = first;
  edges_[edge].end = first;
  for (StreamBuffer& buffer : edges_[edge].buffers) buffer.forget_lent();
}

void StreamSet::keep(Archive& state) {
  for (size_t index = 0; index < edges_.size(); ++index) {
    const PlannedEdge& planned = plan_.edges[index];
    Edge& edge = edges_[index];
    state(edge.segment_first, edge.end);
    for (const Side side : {Side::host, Side::accelerator}) {
      const u64 frames = std::min(planned.overlap.on(side).value_or(0), edge.end - edge.segment_first);
      if (frames == 0) continue;
      StreamBuffer& overlap = edge.buffers.on(side);
      if (state.loading()) overlap.resume(edge.end - frames, frames, planned.lent && side == planned.origin);
      state.keep_memory(overlap.at(edge.end - frames), frames * planned.stream.frame_bytes(),
                        *queues_.kernels.on(side));
    }
  }
}

void StreamSet::upload(const Block& block, u64 lane_number) {
  const u64 bytes = block.frames * plan_.edges[0].stream.frame_bytes();
  StreamBuffer& target = buffer(0, Side::accelerator);
  Queue& kernels = *queues_.kernels.on(Side::accelerator);
  if (bytes <= kSmallBlockBytes && reads_ring_in_place_) return target.show(block.samples, block.first);
  std::byte* place = target.append(block.first, block.frames, lane_number, kernels);
  if (bytes <= kSmallBlockBytes)
    return kernels.copy(place, block.samples, bytes);  // joining two queues would cost more
  queues_.uploads->copy(place, block.samples, bytes);
  queues_.uploads->record(*uploaded_);
  kernels.follow(*uploaded_);
}

void StreamSet::receive(const Block& block, u64 lane_number) {
  const PlannedEdge& source = plan_.edges[0];
  for (const Side side : {Side::accelerator, Side::host}) {
    StreamBuffer& target = buffer(0, side);
    Queue* queue = queues_.kernels.on(side).get();
    if (!target.has_memory()) {
      target.show(block.samples, block.first);
    } else if (side != source.origin) {
      upload(block, lane_number);
    } else if (source.lent) {
      target.borrow(block.samples, block.first, block.frames, block.first - edges_[0].segment_first, *queue);
    } else {
      queue->copy(target.append(block.first, block.frames, lane_number, *queue), block.samples,
                  block.frames * source.stream.frame_bytes());
    }
  }
  edges_[0].end = block.first + block.frames;
}

Window StreamSet::window_on(size_t edge, Side side, u64 first, u64 end) const {
  const Edge& stream = edges_[edge];
  first = std::max(first, stream.segment_first);
  end = std::max(first, std::min(end, stream.end));
  return {first == end ? nullptr : stream.buffers.on(side).at(first), first, end - first, first, end};
}

std::byte* StreamSet::room_for(size_t edge, const FrameRange& frames, u64 lane_number) {
  if (frames.first >= frames.end) return nullptr;
  const Side side = plan_.edges[edge].origin;
  return buffer(edge, side).append(frames.first, frames.end - frames.first, lane_number, *queues_.kernels.on(side));
}

void StreamSet::produced(size_t edge, const FrameRange& frames, u64 lane_number) {
  if (frames.first >= frames.end) return;
  edges_[edge].end = frames.end;
  const Side from = plan_.edges[edge].origin;
  const Side to = from == Side::host ? Side::accelerator : Side::host;
  if (!buffer(edge, to).has_memory()) return;
  const u64 count = frames.end - frames.first;
  Queue& link = *queues_.kernels.on(Side::accelerator);
  link.copy(buffer(edge, to).append(frames.first, count, lane_number, *queues_.kernels.on(to)),
            buffer(edge, from).at(frames.first), count * plan_.edges[edge].stream.frame_bytes());
  if (to == Side::host) link.finish();
}

}  // namespace sluice
