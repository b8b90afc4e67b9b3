#include "sluice/tools/farm/worker_task.hpp"

#include <ctime>
#include <utility>

namespace sluice::farm {

// A kernel on the CPU shows no progress until it is done, but it does use a core.
Watch::Watch(MpiTransport& transport, Control& control, std::function<double()> progress)
    : thread_([this, &transport, &control, progress = std::move(progress)](const std::stop_token& stop) {
        constexpr std::clock_t kBusyTicks = CLOCKS_PER_SEC * kPulsePeriod.count() / std::nano::den / 4;
        std::clock_t ticks = std::clock();
        for (double done = progress(); !stop.stop_requested();) {
          std::this_thread::sleep_for(kPulsePeriod);
          if (transport.for_worker().holds(Subject::end_job)) control.abort(Outcome::done, "");
          const std::clock_t earlier_ticks = std::exchange(ticks, std::clock());
          const double earlier = std::exchange(done, progress());
          Pulse pulse{done != earlier || ticks - earlier_ticks > kBusyTicks};
          if (is_busy_) transport.send(kCollectorRank, Subject::pulse, pack(pulse));
        }
      }) {}

}  // namespace sluice::farm
