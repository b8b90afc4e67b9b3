// A worker's part in one job.
#pragma once

#include <utility>

#include "sluice/tools/farm/messages.hpp"
#include "sluice/tools/farm/post.hpp"

namespace sluice::farm {

class Shift : Immovable {
 public:
  virtual ~Shift() = default;
  // Until the job ends, or it has told the collector of a failure.
  virtual void work() = 0;
};

// These claim all that the work needs, or throw. Their arguments must outlive the shift.
std::unique_ptr<Shift> prepare_to_read_ranges(Post& post, const Job& job, Plan& plan);
std::unique_ptr<Shift> prepare_to_take_deals(Post& post, Plan& plan);
std::unique_ptr<Shift> prepare_to_run_own_input(Post& post, const Job& job, Plan& plan);

// Beside a search, it tells the collector that the work is going on, and stops the search if the job ends.
inline std::jthread watch_over(Post& post, const Plan& plan, Control& control, std::function<double()> progress) {
  const Duration period = std::min<Duration>(plan.farm.wait / 8, std::chrono::milliseconds(100));
  return std::jthread([&post, &control, period, progress = std::move(progress)](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any nap;
    for (double last = progress(); !nap.wait_for(lock, stop, period, [&] { return stop.stop_requested(); });) {
      if (post.for_worker().holds(Subject::end_job)) control.abort(Outcome::done, "");
      if (const double now = progress(); std::exchange(last, now) != now) post.send(kCollectorRank, Subject::pulse);
    }
  });
}

}  // namespace sluice::farm
