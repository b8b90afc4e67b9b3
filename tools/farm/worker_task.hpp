// A worker's part in one job.
#pragma once

#include "sluice/tools/farm/messages.hpp"
#include "sluice/tools/farm/mpi_transport.hpp"

namespace sluice::farm {

class WorkerTask : Immovable {
 public:
  virtual ~WorkerTask() = default;
  // Until the job ends, or it has told the collector of a failure.
  virtual void work() = 0;
};

// Each prepare_to_ function claims all that the work needs, or throws. Its arguments must outlive the task.
std::unique_ptr<WorkerTask> prepare_to_read_ranges(MpiTransport& transport, const Job& job, Plan& plan);
std::unique_ptr<WorkerTask> prepare_to_take_deals(MpiTransport& transport, Plan& plan);
std::unique_ptr<WorkerTask> prepare_to_run_own_input(MpiTransport& transport, const Job& job, Plan& plan);

// A thread beside a search, which sends the collector a Pulse while there is work, and stops the search if the job
// ends.
class Watch : Immovable {
 public:
  // `progress` changes as long as the work goes on.
  Watch(MpiTransport& transport, Control& control, std::function<double()> progress);

  void set_busy(bool is_busy) { is_busy_ = is_busy; }

 private:
  std::atomic<bool> is_busy_ = false;
  std::jthread thread_;
};

}  // namespace sluice::farm
