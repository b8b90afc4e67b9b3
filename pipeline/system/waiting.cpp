#include "sluice/pipeline/system/waiting.hpp"

#include <thread>

namespace sluice {
namespace {

// About what sleeping and being woken costs several times over, and long enough for a small block on a GPU.
constexpr Duration kAdaptivePolling = std::chrono::microseconds(100);

}  // namespace

bool Backoff::poll_again() {
  if (!is_waiting_) since_ = Clock::now();
  is_waiting_ = true;
  if (never_sleeps(wait_)) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
    return true;
  }
  if (wait_ == Wait::sleep || waited() > kAdaptivePolling) return false;
  std::this_thread::yield();  // on a shared core, what we wait for may need it
  return true;
}

}  // namespace sluice
