// Atomic operations that compile for both devices.
#pragma once

// Words that a kernel's threads share, on either device. These order no other access to memory.

#include "sluice/kernels/portable.hpp"

namespace sluice {

SLUICE_HOST_DEVICE inline u64 peek(const u64* shared) {
#ifdef __CUDA_ARCH__
  return *static_cast<const volatile u64*>(shared);
#else
  return __atomic_load_n(shared, __ATOMIC_RELAXED);
#endif
}

SLUICE_HOST_DEVICE inline void tally(u64* count, u64 amount) {
  if (amount == 0) return;
#ifdef __CUDA_ARCH__
  atomicAdd(reinterpret_cast<unsigned long long*>(count), amount);
#else
  __atomic_fetch_add(count, amount, __ATOMIC_RELAXED);
#endif
}

// The rest return the value before.
SLUICE_HOST_DEVICE inline u64 raise_to(u64* shared, u64 value) {
  u64 seen = peek(shared);
#ifdef __CUDA_ARCH__
  if (seen < value) seen = atomicMax(reinterpret_cast<unsigned long long*>(shared), value);
#else
  while (seen < value && !__atomic_compare_exchange_n(shared, &seen, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
#endif
  return seen;
}

SLUICE_HOST_DEVICE inline u64 lower_to(u64* shared, u64 value) {
#ifdef __CUDA_ARCH__
  return atomicMin(reinterpret_cast<unsigned long long*>(shared), value);
#else
  u64 seen = peek(shared);
  while (seen > value && !__atomic_compare_exchange_n(shared, &seen, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
  return seen;
#endif
}

SLUICE_HOST_DEVICE inline u64 count_up(u64* shared) {
#ifdef __CUDA_ARCH__
  return atomicAdd(reinterpret_cast<unsigned long long*>(shared), 1);
#else
  return __atomic_fetch_add(shared, 1, __ATOMIC_RELAXED);
#endif
}

}  // namespace sluice
