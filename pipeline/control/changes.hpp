// Changes to a run that is going on: new settings, pauses and resumptions.
#pragma once

#include "sluice/pipeline/engine/executor.hpp"

namespace sluice {

// Validates changes to a run, has the executor make them, and keeps their record. For any thread; see Run.
class Changes {
 public:
  Changes(const Plan& plan, Executor& executor, Control::Warn log)
      : plan_(plan), executor_(executor), log_(std::move(log)), settings_(std::make_shared<Value>(plan.document)) {}

  Change set(const std::vector<std::string>& typed, const std::function<void(Value&)>& edit, bool is_patient);
  Change set_paused(bool paused);

  [[nodiscard]] Value settings() const;
  [[nodiscard]] std::vector<Change> made() const;

 private:
  Change make(Change change, ChangeRequest order, std::shared_ptr<const Value> settings);

  const Plan& plan_;
  Executor& executor_;
  Control::Warn log_;
  std::mutex one_at_a_time_;
  mutable std::mutex record_mutex_;  // apart, so that reading never waits for the executor
  std::shared_ptr<const Value> settings_;
  std::vector<std::unique_ptr<Change>> made_;  // the publisher has their addresses
};

}  // namespace sluice
