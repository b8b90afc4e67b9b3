#include "sluice/pipeline/control/changes.hpp"

#include "sluice/pipeline/planning/replacements.hpp"
#include "sluice/pipeline/source_preview.hpp"

namespace sluice {

Change Changes::set(const std::vector<std::string>& typed, const std::function<void(Value&)>& edit, bool is_patient) {
  const std::scoped_lock lock(one_at_a_time_);
  auto wanted = std::make_shared<Value>(*settings_);
  edit(*wanted);
  const Replacements replacements = plan_replacements(plan_, *settings_, *wanted);
  Change made = make({Change::Kind::set, typed}, {.replacements = replacements.changed, .is_patient = is_patient},
                     std::move(wanted));
  replacements.plan->edges[0].stream.noise.preview->hand_over();
  return made;
}

Change Changes::set_paused(bool paused) {
  const std::scoped_lock lock(one_at_a_time_);
  if (executor_.paused() == paused) throw InputError(paused ? "the run is paused already" : "the run is not paused");
  return make({paused ? Change::Kind::pause : Change::Kind::resume}, {}, settings_);
}

Change Changes::make(Change change, ChangeRequest order, std::shared_ptr<const Value> settings) {
  auto kept = std::make_unique<Change>(std::move(change));
  kept->pipeline = settings;
  order.change = kept.get();
  executor_.change_queue().give(std::move(order));
  change = *kept;
  {
    const std::scoped_lock lock(record_mutex_);
    settings_ = std::move(settings);
    // The executor has come for this change, so it has shown the one before to all who need its pipeline.
    if (!made_.empty()) made_.back()->pipeline.reset();
    made_.push_back(std::move(kept));
  }
  log_(change.describe());
  return change;
}

Value Changes::settings() const {
  const std::scoped_lock lock(record_mutex_);
  return *settings_;
}

std::vector<Change> Changes::made() const {
  const std::scoped_lock lock(record_mutex_);
  std::vector<Change> changes;
  changes.reserve(made_.size());
  for (const auto& change : made_) changes.push_back(*change);
  return changes;
}

}  // namespace sluice
