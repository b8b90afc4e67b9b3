// Carries changes, pauses and resumptions from other threads to the executor.
#pragma once

#include <future>

#include "sluice/pipeline/planning/plan.hpp"
#include "sluice/pipeline/ring.hpp"

namespace sluice {

struct ChangeRequest {
  Change* change = nullptr;                                          // the executor fills in its frame
  std::vector<std::pair<size_t, const PlannedStage*>> replacements;  // by the running stage's place in the plan
  bool is_patient = false;                                           // it waits however long the executor is held up
  std::promise<void> done{};
};

// Holds one request at a time. The executor pays a single load for each block to look for one.
class ChangeQueue {
 public:
  // The executor may be waiting on this ring.
  explicit ChangeQueue(Ring& ring) : ring_(ring) {}

  // Returns once the change is made. If the executor has ended or does not come for it, throws an InputError instead.
  void give(ChangeRequest request) {
    using namespace std::chrono_literals;
    std::future<void> done = request.done.get_future();
    waiting_ = &request;
    ring_.nudge();
    const Clock::time_point deadline = request.is_patient ? Clock::time_point::max() : Clock::now() + 3s;
    while (done.wait_for(10ms) != std::future_status::ready) {
      if ((closed_ || Clock::now() > deadline) && waiting_.exchange(nullptr) != nullptr) {
        throw InputError(closed_ ? "the run has ended; nothing was changed"
                                 : "a stage or a sink has held the trigger up for 3 s; nothing was changed");
      }
    }
    done.get();
  }

  [[nodiscard]] bool any() const { return waiting_.load(std::memory_order_relaxed) != nullptr; }
  void close() { closed_ = true; }

  // For the executor. Returns the change that was made, or null if the request has been withdrawn.
  const Change* apply(const std::function<void(ChangeRequest&)>& carry_out) {
    ChangeRequest* request = waiting_.exchange(nullptr);
    if (request == nullptr) return nullptr;
    const Change* change = request->change;
    std::promise<void> done = std::move(request->done);  // the request is gone the moment that this is set
    try {
      carry_out(*request);
    } catch (const std::exception& error) {
      done.set_exception(std::make_exception_ptr(InputError(std::string("the run has failed: ") + error.what())));
      throw;
    }
    done.set_value();
    return change;
  }

 private:
  Ring& ring_;
  std::atomic<ChangeRequest*> waiting_ = nullptr;
  std::atomic<bool> closed_ = false;
};

}  // namespace sluice
