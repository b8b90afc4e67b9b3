// Changes to a run that is going on: new settings, pauses and resumptions.
#pragma once

#include "sluice/pipeline/engine/executor.hpp"
#include "sluice/pipeline/planning/replacements.hpp"
#include "sluice/pipeline/source_preview.hpp"

namespace sluice {

// Validates changes to a run, has the executor make them, and keeps their record. For any thread; see Run.
class Changes {
 public:
  Changes(const Plan& plan, Executor& executor, Control::Warn log)
      : plan_(plan), executor_(executor), log_(std::move(log)), settings_(std::make_shared<Value>(plan.document)) {}

  Change set(const std::vector<std::string>& typed, const std::function<void(Value&)>& edit, bool is_patient) {
    const std::scoped_lock lock(one_at_a_time_);
    auto wanted = std::make_shared<Value>(*settings_);
    edit(*wanted);
    const Replacements replacements = plan_replacements(plan_, *settings_, *wanted);
    Change made = make({.kind = Change::Kind::set, .settings = typed, .pointing = replacements.pointing},
                       {.replacements = replacements.changed, .is_patient = is_patient}, std::move(wanted));
    replacements.plan->edges[0].stream.noise.preview->hand_over();
    return made;
  }

  Change set_paused(bool paused) {
    const std::scoped_lock lock(one_at_a_time_);
    if (executor_.paused() == paused) throw InputError(paused ? "the run is paused already" : "the run is not paused");
    return make({paused ? Change::Kind::pause : Change::Kind::resume}, {}, settings_);
  }

  [[nodiscard]] Value settings() const {
    const std::scoped_lock lock(record_mutex_);
    return *settings_;
  }

  [[nodiscard]] std::vector<Change> made() const {
    const std::scoped_lock lock(record_mutex_);
    std::vector<Change> changes;
    changes.reserve(made_.size());
    for (const auto& change : made_) changes.push_back(*change);
    return changes;
  }

 private:
  Change make(Change change, ChangeRequest request, std::shared_ptr<const Value> settings) {
    auto kept = std::make_unique<Change>(std::move(change));
    kept->pipeline = settings;
    request.change = kept.get();
    executor_.change_queue().give(std::move(request));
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

  const Plan& plan_;
  Executor& executor_;
  Control::Warn log_;
  std::mutex one_at_a_time_;
  mutable std::mutex record_mutex_;  // apart, so that reading never waits for the executor
  std::shared_ptr<const Value> settings_;
  std::vector<std::unique_ptr<Change>> made_;  // the publisher has their addresses
};

}  // namespace sluice
