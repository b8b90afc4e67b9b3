#include "sluice/tools/python/native/planned.hpp"

#include "sluice/pipeline/archive.hpp"
#include "sluice/pipeline/source_preview.hpp"

namespace sluice::python {

Planned::Planned(const Request& request) : like_(request.array.value()), plan_(request.plan()) {
  // Only a run can interrupt a long search of spans, or check the noise of frames that the planner could not see.
  has_more_to_say_ = like_.bytes() == 0 || std::ranges::any_of(plan_.stages, &PlannedStage::span_search) ||
                     !plan_.edges[0].stream.noise.preview->unsettled.empty();
  if (has_more_to_say_) return;
  candidates().open(plan_.catalog, control_);
  outbox_.when_full = [this] { publisher_.deliver_waiting(); };
  Archive state;
  kernels_.keep(state, ordered_);
  first_state_ = state.take();
}

void Planned::retire() {
  while (!kernels_.oldest_is_done()) kernels_.look_for_trouble();
  kernels_.retire(ordered_);
}

bool Planned::search(const Samples& samples) try {
  if (has_more_to_say_) return false;
  Archive state(first_state_);
  kernels_.keep(state, ordered_);
  copier_->copy(copy_.get(), samples.data, samples.bytes());
  copier_->finish();
  const StreamInfo& stream = plan_.source_info.stream;
  for (Block block; block.first < stream.frames(); block.first += block.frames) {
    block.samples = copy_.get() + (block.first * stream.frame_bytes());
    block.frames = std::min(plan_.block_frames, stream.frames() - block.first);
    kernels_.launch(block);
    retire();
  }
  for (bool has_ended = false; !has_ended; retire()) has_ended = kernels_.launch(Break{});
  publisher_.deliver_waiting();
  ordered_.warn_of_omissions();
  const auto warns = [](const PlannedStage& stage) { return !stage.stage->status().warning.empty(); };
  return !has_more_to_say_ && !control_.aborted() && std::ranges::none_of(plan_.stages, warns) &&
         kernels_.read_nan_count() != stream.frames() * stream.values();
} catch (const std::runtime_error&) {
  return false;
}

}  // namespace sluice::python
