// A pipeline that is planned once, and then searches one small array after another with no threads or queues between.
#pragma once

#include "sluice/pipeline/engine/parallel_stages.hpp"
#include "sluice/pipeline/events/publisher.hpp"
#include "sluice/tools/python/native/documents.hpp"

namespace sluice::python {

class Planned : Immovable {
 public:
  explicit Planned(const Request& request);

  [[nodiscard]] bool fits(const Samples& samples) const { return samples.layout() == like_.layout(); }
  [[nodiscard]] bool uses_gpu() const { return plan_.consumer().is_gpu(); }
  [[nodiscard]] ColumnSink& candidates() const { return candidates_of(plan_); }

  // Searches samples that fit, as a stream of their own. If a run would have more to say of them than their
  // candidates, such as a warning or a failure, it returns false and is of no further use.
  bool search(const Samples& samples);

 private:
  void retire();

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
