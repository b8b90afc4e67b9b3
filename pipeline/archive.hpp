#pragma once

#include <algorithm>
#include <cstring>
#include <queue>
#include <span>

#include "sluice/kernels/device/device.hpp"
#include "sluice/kernels/number.hpp"
#include "sluice/pipeline/runtime/counter.hpp"
#include "sluice/pipeline/settings/mistake.hpp"
#include "sluice/pipeline/stream.hpp"

namespace sluice {

// Saves state for a checkpoint, or loads it. One `keep(Archive&)` lists a class's members for both directions.
// That list is part of the checkpoint format: altering it takes a new version, and a way to load the old.
class Archive {
 public:
  Archive() = default;
  explicit Archive(std::string_view saved) : loading_(true), unread_(saved) {}

  [[nodiscard]] bool loading() const { return loading_; }
  [[nodiscard]] std::string take() { return std::move(saved_); }

  template <class... T>
  void operator()(T&... values) {
    (keep(values), ...);
  }

  // Bytes on the queue's device. Loading writes to them.
  void keep_memory(const std::byte* memory, u64 bytes, Queue& queue) {
    u64 kept = bytes;
    keep(kept);
    if (kept != bytes) refuse();
    if (bytes == 0) return;
    std::byte* own = advance(bytes);
    loading_ ? queue.copy(const_cast<std::byte*>(memory), own, bytes) : queue.copy(own, memory, bytes);
    queue.finish();
  }

 private:
  [[noreturn]] static void refuse() { throw InputError("the checkpoint's state does not fit this pipeline"); }

  std::byte* advance(u64 bytes) {
    if (!loading_) return reinterpret_cast<std::byte*>(saved_.append(bytes, '\0').data() + saved_.size()) - bytes;
    if (bytes > unread_.size()) refuse();
    const char* place = unread_.data();
    unread_.remove_prefix(bytes);
    return reinterpret_cast<std::byte*>(const_cast<char*>(place));
  }

  template <class T>
  void keep(T& value) {
    if constexpr (requires { value.keep(*this); }) {
      value.keep(*this);
    } else if constexpr (requires { value.begin(); }) {
      keep_range(value);
    } else {
      static_assert(!std::is_class_v<T> && !std::is_pointer_v<T>);
      std::byte* own = advance(sizeof value);
      loading_ ? std::memcpy(&value, own, sizeof value) : std::memcpy(own, &value, sizeof value);
    }
  }

  template <class Range>
  void keep_range(Range& range) {
    if constexpr (requires { range.resize(0); }) {
      u64 size = range.size();
      keep(size);
      if (loading_ && size > unread_.size()) refuse();
      range.resize(size);
    }
    for (auto& item : range) keep(item);
  }

  template <class A, class B>
  void keep(std::pair<A, B>& pair) {
    (*this)(pair.first, pair.second);
  }

  // In the heap's own order, so that equal items still come out as they would have.
  template <class T, class Order>
  void keep(std::priority_queue<T, std::vector<T>, Order>& queue) {
    struct Opened : std::priority_queue<T, std::vector<T>, Order> {
      static auto items() { return &Opened::c; }
    };
    keep(queue.*Opened::items());
  }

  void keep(Number& value) { keep(value.integer); }
  void keep(FrameLabel& label) {
    (*this)(label.event, label.timestamp, label.has_event, label.has_timestamp, label.near_gap);
  }
  void keep(Counter& counter) {
    u64 count = counter.get();
    keep(count);
    counter += count - counter.get();
  }

  bool loading_ = false;
  std::string saved_;
  std::string_view unread_;
};

}  // namespace sluice
