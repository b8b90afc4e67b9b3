// The threads that CPU kernels share their work among.
#pragma once

#include <deque>
#include <exception>
#include <span>
#include <thread>

#include "sluice/kernels/device/crew.hpp"
#include "sluice/pipeline/system/waiting.hpp"

namespace sluice {

// Shares one thread's work with helpers, without locks or allocation. Parts are claimed, not dealt out, so a
// helper that is slow to wake holds nothing up.
class ThreadPool final : public Crew {
 public:
  // `threads` counts the caller. Helpers are pinned to `cores`, as far as that list goes.
  ThreadPool(u64 threads, Wait wait, std::span<const u64> cores = {});
  ~ThreadPool() override;

  [[nodiscard]] u64 threads() const override { return helpers_.size() + 1; }

 private:
  struct Helper {
    alignas(64) Doorbell bell;
    std::thread thread;
  };

  void run(u64 parts, const void* task, Call call) override;
  bool do_a_part();
  void serve(Doorbell& bell);

  Wait wait_;
  // Written before `unclaimed_` is raised, and read only after claiming a part.
  bool busy_ = false;
  const void* task_ = nullptr;
  Call call_ = nullptr;
  std::exception_ptr failure_;
  alignas(64) std::atomic<u64> unclaimed_ = 0;
  std::atomic<bool> closing_ = false;
  alignas(64) std::atomic<u64> unfinished_ = 0;
  std::atomic<bool> failed_ = false;
  Doorbell finished_;
  std::deque<Helper> helpers_;
};

}  // namespace sluice
