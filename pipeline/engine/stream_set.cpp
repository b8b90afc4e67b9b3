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

StreamSet::StreamSet(const Plan& plan, Queues& queues)
    : plan_(plan),
      queues_(queues),
      firsts_(plan.edges.size()),
      ends_(plan.edges.size()),
      uploaded_(plan.consumer().make_event()),
      reads_ring_in_place_(has_one_streaming_reader(plan)) {
  for (const PlannedEdge& edge : plan.edges)
    buffers_.push_back({{make_buffer(edge, Side::host), make_buffer(edge, Side::accelerator)}});
}

StreamBuffer StreamSet::make_buffer(const PlannedEdge& edge, Side side) const {
  const u64 bytes = edge.buffer_frames(side, plan_.lanes) * edge.stream.frame_bytes();
  if (bytes == 0) return {edge, side, plan_.lanes, no_memory()};
  const bool crosses = side == Side::host && edge.overlap.on(Side::accelerator);
  return {edge, side, plan_.lanes,
          crosses ? plan_.consumer().allocate_shared(bytes) : plan_.devices.on(side)->allocate(bytes)};
}

void StreamSet::keep(Archive& state) {
  for (size_t index = 0; index < buffers_.size(); ++index) {
    const PlannedEdge& planned = plan_.edges[index];
    state(firsts_[index], ends_[index]);
    for (const Side side : {Side::host, Side::accelerator}) {
      const u64 frames = std::min(planned.overlap.on(side).value_or(0), ends_[index] - firsts_[index]);
      if (frames == 0) continue;
      StreamBuffer& overlap = buffer(index, side);
      if (state.loading()) overlap.resume(ends_[index] - frames, frames, planned.lent && side == planned.origin);
      state.keep_memory(overlap.at(ends_[index] - frames), frames * planned.stream.frame_bytes(),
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
      target.borrow(block.samples, block.first, block.frames, block.first - firsts_[0], *queue);
    } else {
      queue->copy(target.append(block.first, block.frames, lane_number, *queue), block.samples,
                  block.frames * source.stream.frame_bytes());
    }
  }
  ends_[0] = block.first + block.frames;
}

void StreamSet::produced(size_t edge, const FrameRange& frames, u64 lane_number) {
  if (frames.first >= frames.end) return;
  ends_[edge] = frames.end;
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
