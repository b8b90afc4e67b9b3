// Lets a CPU kernel share its work among threads without knowing whose they are.
#pragma once

#include <algorithm>
#include <atomic>

#include "sluice/kernels/portable.hpp"

namespace sluice {

// The threads that a CPU kernel may share its work with. This base has only the caller's.
class Crew : Immovable {
 public:
  virtual ~Crew() = default;

  [[nodiscard]] virtual u64 threads() const { return 1; }

  // Calls `task(part)` for each part, and returns when all are done. Throws the first exception from any.
  // Called from one of several parts, it does the work on that part's thread.
  template <class Task>
  void for_each(u64 parts, const Task& task) {
    if (parts == 1) return task(0);
    run(parts, &task, [](const void* erased, u64 part) { (*static_cast<const Task*>(erased))(part); });
  }

  // Calls `task(item, worker)` for each item. Calls with the same worker, a number under threads(), never overlap.
  template <class Task>
  void share_out(u64 items, const Task& task) {
    std::atomic<u64> next = 0;
    for_each(std::min(items, threads()), [&](u64 worker) {
      for (u64 item = next++; item < items; item = next++) task(item, worker);
    });
  }

 protected:
  using Call = void (*)(const void*, u64);

  virtual void run(u64 parts, const void* task, Call call) {
    for (u64 part = 0; part < parts; ++part) call(task, part);
  }
};

inline Crew& lone_thread() {
  static Crew crew;
  return crew;
}

}  // namespace sluice
