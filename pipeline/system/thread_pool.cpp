#include "sluice/pipeline/system/thread_pool.hpp"

#include <utility>

#include "sluice/pipeline/system/machine.hpp"

namespace sluice {
namespace {

constexpr Duration kLongestIdle = std::chrono::seconds(1);

}  // namespace

ThreadPool::ThreadPool(u64 threads, Wait wait, std::span<const u64> cores) : wait_(wait) {
  for (size_t place = 0; place + 1 < threads; ++place) {
    Helper& helper = helpers_.emplace_back();
    try {
      helper.thread = std::thread([this, &helper, cores, place] {
        pin_thread(cores, place);
        serve(helper.bell);
      });
    } catch (const std::system_error&) {  // the system has no more threads to give: do with fewer
      helpers_.pop_back();
      break;
    }
  }
}

ThreadPool::~ThreadPool() {
  closing_ = true;
  for (Helper& helper : helpers_) helper.bell.ring();
  for (Helper& helper : helpers_) helper.thread.join();
}

bool ThreadPool::do_a_part() {
  u64 left = unclaimed_.load();
  do {
    if (left == 0) return false;
  } while (!unclaimed_.compare_exchange_weak(left, left - 1));
  try {
    call_(task_, left - 1);
  } catch (const std::exception&) {
    if (!failed_.exchange(true)) failure_ = std::current_exception();
  }
  if (--unfinished_ == 0) finished_.ring();
  return true;
}

void ThreadPool::serve(Doorbell& bell) {
  for (Backoff patience(wait_); !closing_;) {
    if (do_a_part()) {
      patience.reset();
    } else if (!patience.poll_again()) {
      bell.wait(kLongestIdle, [&] { return closing_ || unclaimed_ > 0; });
    }
  }
}

void ThreadPool::run(u64 parts, const void* task, Call call) {
  if (busy_) return Crew::run(parts, task, call);
  busy_ = true;
  task_ = task;
  call_ = call;
  unfinished_ = parts;
  unclaimed_ = parts;
  for (size_t helper = 0; helper + 1 < parts && helper < helpers_.size(); ++helper) helpers_[helper].bell.ring();
  while (do_a_part()) {
  }
  for (Backoff patience(wait_); unfinished_ > 0;) {
    if (!patience.poll_again()) finished_.wait(kLongestIdle, [&] { return unfinished_ == 0; });
  }
  busy_ = false;
  if (failed_.exchange(false)) std::rethrow_exception(std::exchange(failure_, nullptr));
}

}  // namespace sluice
