#include "sluice/pipeline/engine/change_queue.hpp"

namespace sluice {

using namespace std::chrono_literals;

void ChangeQueue::give(ChangeRequest order) {
  constexpr Duration kPatience = 3s;
  std::future<void> done = order.done.get_future();
  waiting_ = &order;
  wake_executor_();
  const Clock::time_point deadline = order.is_patient ? Clock::time_point::max() : Clock::now() + kPatience;
  while (done.wait_for(10ms) != std::future_status::ready) {
    if ((closed_ || Clock::now() > deadline) && waiting_.exchange(nullptr) != nullptr) {
      throw InputError(closed_ ? "the run has ended; nothing was changed"
                               : "a stage or a sink has held the trigger up for 3 s; nothing was changed");
    }
  }
  done.get();
}

const Change* ChangeQueue::obey(const std::function<void(ChangeRequest&)>& carry_out) {
  ChangeRequest* order = waiting_.exchange(nullptr);
  if (order == nullptr) return nullptr;
  const Change* change = order->change;
  std::promise<void> done = std::move(order->done);  // the order is gone the moment that this is set
  try {
    carry_out(*order);
  } catch (const std::exception& error) {
    done.set_exception(std::make_exception_ptr(InputError(std::string("the run has failed: ") + error.what())));
    throw;
  }
  done.set_value();
  return change;
}

}  // namespace sluice
