// Saves state as bytes, and loads it again.
#pragma once

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>
#include <queue>
#include <span>

#include "sluice/kernels/base/number.hpp"
#include "sluice/kernels/device/device.hpp"
#include "sluice/kernels/marks/column.hpp"
#include "sluice/pipeline/settings/mistake.hpp"
#include "sluice/pipeline/stream.hpp"
#include "sluice/pipeline/system/counter.hpp"

namespace sluice {

// Saves state for a checkpoint or a farm's message, or loads it. One `keep(Archive&)` lists a class's members for both
// directions, or for another's class a `keep_in(Archive&, T&)`.
// That list is part of the checkpoint format: altering it takes a new version, and a way to load the old, such as
// keep_added().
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

  // For members that the first version of the format lacks. A mark precedes them, and without it they stay as they are.
  template <class... T>
  void keep_added(T&... values) {
    constexpr std::string_view kMark = "\xff+added+";
    if (loading_ && !unread_.starts_with(kMark)) return;
    loading_ ? unread_.remove_prefix(kMark.size()) : append(std::as_bytes(std::span(kMark)));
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

  // Items that hold no pointers, as they lie in memory.
  template <class Items>
  void keep_plain(Items& items) {
    using Item = Items::value_type;
    static_assert(std::is_trivially_copyable_v<Item>);
    u64 size = items.size();
    keep(size);
    if (!loading_) return append(std::as_bytes(std::span(items)));
    if (size > unread_.size() / sizeof(Item)) refuse();
    items.resize(size);
    if (size != 0) std::memcpy(static_cast<void*>(items.data()), advance(size * sizeof(Item)), size * sizeof(Item));
  }

  // Loading leaves the bytes where they are, in what was saved.
  void keep_view(std::span<const std::byte>& bytes) {
    u64 size = bytes.size();
    keep(size);
    if (!loading_) return append(bytes);
    bytes = {advance(size), size};
  }

 private:
  [[noreturn]] static void refuse() { throw InputError("the checkpoint's state does not fit this pipeline"); }

  void append(std::span<const std::byte> bytes) {
    saved_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }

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
    } else if constexpr (requires { keep_in(*this, value); }) {
      keep_in(*this, value);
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

  template <class T>
  void keep(std::optional<T>& value) {
    bool is_set = value.has_value();
    keep(is_set);
    if (loading_) value = is_set ? std::optional(T{}) : std::nullopt;
    if (is_set) keep(*value);
  }

  template <class Key, class T>
  void keep(std::map<Key, T>& map) {
    std::vector<std::pair<Key, T>> items(map.begin(), map.end());
    keep(items);
    if (loading_) map = {items.begin(), items.end()};
  }

  // In the heap's own order, so that equal items still come out as they would have.
  template <class T, class Order>
  void keep(std::priority_queue<T, std::vector<T>, Order>& queue) {
    struct Opened : std::priority_queue<T, std::vector<T>, Order> {
      static auto items() { return &Opened::c; }
    };
    keep(queue.*Opened::items());
  }

  void keep(bool& flag) {
    std::uint8_t byte = loading_ ? 0 : static_cast<std::uint8_t>(flag);
    keep(byte);
    if (byte > 1) refuse();
    if (loading_) flag = byte == 1;
  }
  void keep(std::string& text) { keep_plain(text); }
  void keep(Duration& time) {
    i64 count = time.count();
    keep(count);
    time = Duration(count);
  }
  void keep(Number& value) { keep(value.integer); }
  void keep(FrameLabel& label) {
    // The first version of the format has one byte here, for `near_gap` alone.
    auto last = static_cast<std::uint8_t>((2 * label.column) + (label.near_gap ? 1 : 0));
    (*this)(label.event, label.timestamp, label.has_event, label.has_timestamp, last);
    label.near_gap = last % 2 != 0;
    label.column = last / 2;
  }
  void keep(ColumnEntry& entry) { (*this)(entry.element, entry.index); }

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
