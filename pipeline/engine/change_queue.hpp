// Carries changes, pauses and resumptions from other threads to the executor.
#pragma once

#include <future>

#include "sluice/pipeline/planning/plan.hpp"

namespace sluice {

struct ChangeRequest {
  Change* change = nullptr;                                          // the executor fills in its frame
  std::vector<std::pair<size_t, const PlannedStage*>> replacements;  // by the running stage's place in the plan
  bool is_patient = false;                                           // it waits however long the executor is held up
  std::promise<void> done{};
};

// Carries one order at a time to the executor, which pays a single load for each block to look for one.
class ChangeQueue {
 public:
  explicit ChangeQueue(std::function<void()> wake_executor) : wake_executor_(std::move(wake_executor)) {}

  // Returns once it is obeyed. If the executor has ended or does not come for it, throws an InputError instead.
  void give(ChangeRequest order);

  // For the executor.

  [[nodiscard]] bool any() const { return waiting_.load(std::memory_order_relaxed) != nullptr; }
  // Returns the change that was made, or null if the order has been withdrawn.
  const Change* obey(const std::function<void(ChangeRequest&)>& carry_out);
  void close() { closed_ = true; }

 private:
  std::function<void()> wake_executor_;
  std::atomic<ChangeRequest*> waiting_ = nullptr;
  std::atomic<bool> closed_ = false;
};

}  // namespace sluice
