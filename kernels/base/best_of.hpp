// Keeps the best few of many items, in memory that the caller gives.
#pragma once

#include <algorithm>

#include "sluice/kernels/portable.hpp"

namespace sluice {

// Keeps the `capacity` best items offered in `heap`, the worst of them first. Returns how many it now holds.
template <class Item, class Outranks>
u64 keep_best(Item* heap, u64 size, u64 capacity, const Item& item, const Outranks& outranks) {
  if (size == capacity) {
    if (!outranks(item, heap[0])) return size;
    std::pop_heap(heap, heap + size, outranks);
    --size;
  }
  heap[size] = item;
  std::push_heap(heap, heap + size + 1, outranks);
  return size + 1;
}

}  // namespace sluice
