// A pipeline that is planned once, and then searches one small array after another with no threads or queues between.
#pragma once

#include "sluice/pipeline/archive.hpp"
#include "sluice/pipeline/engine/parallel_stages.hpp"
#include "sluice/pipeline/events/publisher.hpp"
#include "sluice/pipeline/source_preview.hpp"
#include "sluice/tools/python/native/documents.hpp"

namespace sluice::python {

class Planned : Immovable {
 public:
  explicit Planned(const Request& request) : like_(request.array.value()), plan_(request.plan()) {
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

  [[nodiscard]] bool fits(const Samples& samples) const { return samples.layout() == like_.layout(); }
  [[nodiscard]] bool uses_gpu() const { return plan_.consumer().is_gpu(); }
  [[nodiscard]] ColumnSink& candidates() const { return candidates_of(plan_); }

  // Searches samples that fit, as a stream of their own. If a run would have more to say of them than their
  // candidates, such as a warning or a failure, it returns false and is of no further use.
  bool search(const Samples& samples) try {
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

 private:
  void retire() {
    while (!kernels_.oldest_is_done()) kernels_.look_for_trouble();
    kernels_.retire(ordered_);
  }

  Samples like_;
  Plan plan_;
  bool has_more_to_say_ = false;
  Control control_{[this](const std::string& /*warning*/) { has_more_to_say_ = true; }};
  // Kernels read a little past their last frame, and a GPU cannot reach Python's memory.
  Memory copy_ = like_.gpu ? like_.gpu->allocate(like_.bytes()) : plan_.consumer().allocate_shared(like_.bytes());
  std::unique_ptr<Queue> copier_ = (like_.gpu ? like_.gpu : open_cpu())->make_queue();
  Outbox outbox_;
  SpanNotes notes_{&outbox_};
  ParallelStages kernels_{plan_, notes_, control_};
  OrderedStages ordered_{plan_, outbox_, std::bind_front(&ParallelStages::make_node, &kernels_)};
  Publisher publisher_{plan_, outbox_, control_};
  std::string first_state_;  // as a checkpoint has it
};

}  // namespace sluice::python
