// A value that threads share. It can be reached only under its lock, and a thread can wait for it to change.
#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <utility>

#include "sluice/pipeline/settings/quantity.hpp"

namespace sluice {

template <class T>
class Guarded {
  struct Unlock {
    std::unique_lock<std::mutex> lock;
    std::condition_variable* waiters = nullptr;

    void operator()(const T* /*value*/) {
      if (waiters != nullptr) waiters->notify_all();
      lock.unlock();
    }
  };

 public:
  Guarded() = default;
  explicit Guarded(T value) : value_(std::move(value)) {}

  // These hold the lock for as long as their result lasts.
  [[nodiscard]] std::unique_ptr<const T, Unlock> read() const { return {&value_, {std::unique_lock(mutex_)}}; }
  std::unique_ptr<T, Unlock> edit() { return {&value_, {std::unique_lock(mutex_), &changed_}}; }
  // Waits until `is_ready(value)`, or for the timeout.
  std::unique_ptr<T, Unlock> edit_when(const auto& is_ready, Duration timeout = Duration::max()) {
    std::unique_lock lock(mutex_);
    const auto holds = [&] { return std::invoke(is_ready, std::as_const(value_)); };
    if (timeout == Duration::max()) changed_.wait(lock, holds);
    if (timeout > Duration{} && !holds()) changed_.wait_for(lock, timeout, holds);
    return {&value_, {std::move(lock), &changed_}};
  }

 private:
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  T value_{};
};

}  // namespace sluice
