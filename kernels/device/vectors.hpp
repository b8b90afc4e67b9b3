// Moves a few consecutive items between memory and registers, at any alignment. A GPU moves 16 bytes at a time.
#pragma once

#include <array>
#include <bit>

#include "sluice/kernels/portable.hpp"

namespace sluice {

template <class T, u32 Lanes>
using PerLane = std::array<T, Lanes>;

template <class To, class From, size_t Lanes>
SLUICE_HOST_DEVICE std::array<To, Lanes> cast_lanes(const std::array<From, Lanes>& values) {
  std::array<To, Lanes> cast;
  for (size_t lane = 0; lane < Lanes; ++lane) cast[lane] = static_cast<To>(+values[lane]);
  return cast;
}

#ifdef __CUDA_ARCH__
// A vector as the aligned chunks that one instruction moves.
template <class T, size_t Lanes>
struct VectorChunks {
  static constexpr u32 kVectorBytes = Lanes * sizeof(T);
  static constexpr bool kExist = Lanes > 1 && (Lanes & (Lanes - 1)) == 0 && kVectorBytes >= 4 && sizeof(T) <= 8;
  static constexpr u32 kBytes = !kExist ? 4 : kVectorBytes < 16 ? kVectorBytes : 16;
  static constexpr u32 kWords = kBytes / 4;
  static constexpr u32 kCount = kVectorBytes / kBytes;

  struct alignas(kBytes) Chunk {
    u32 words[kWords];
  };

  // It loads the chunks that hold any of the items, and shifts them into place.
  __device__ static std::array<T, Lanes> load(const T* from, u32 count) {
    const u32 skew = static_cast<u32>(reinterpret_cast<std::uintptr_t>(from)) % kBytes;
    const auto* chunks = reinterpret_cast<const Chunk*>(reinterpret_cast<const char*>(from) - skew);
    u32 words[(kCount + 1) * kWords] = {};
#pragma unroll
    for (u32 index = 0; index <= kCount; ++index) {
      if (index != 0 && index * kBytes >= skew + (count * sizeof(T))) continue;
      const Chunk chunk = chunks[index];
#pragma unroll
      for (u32 word = 0; word < kWords; ++word) words[(index * kWords) + word] = chunk.words[word];
    }
    if (skew != 0) shift(words, skew);
    std::array<T, Lanes> values;
    __builtin_memcpy(&values, words, kVectorBytes);
    return values;
  }

  __device__ static void store(const std::array<T, Lanes>& values, T* to) {
    Chunk chunks[kCount];
    __builtin_memcpy(chunks, &values, kVectorBytes);
#pragma unroll
    for (u32 index = 0; index < kCount; ++index) reinterpret_cast<Chunk*>(to)[index] = chunks[index];
  }

 private:
  // Registers cannot be indexed at run time, so it takes one bit of the distance at a time.
  template <u32 Words>
  __device__ static void shift(u32 (&words)[Words], u32 bytes) {
#pragma unroll
    for (u32 step = kWords / 2; step != 0 && 4 * step >= sizeof(T); step /= 2) {
#pragma unroll
      for (u32 word = 0; word + step < Words; ++word)
        words[word] = (bytes & (4 * step)) != 0 ? words[word + step] : words[word];
    }
    if constexpr (sizeof(T) < 4) {
#pragma unroll
      for (u32 word = 0; word + 1 < Words; ++word)
        words[word] = __funnelshift_r(words[word], words[word + 1], 8 * bytes);
    }
  }
};
#endif

// Only the first `count` items, at least one, need exist. The other lanes may hold anything.
template <u32 Lanes, class T>
SLUICE_HOST_DEVICE PerLane<T, Lanes> load_vector(const T* from, u32 count = Lanes) {
#ifdef __CUDA_ARCH__
  if constexpr (VectorChunks<T, Lanes>::kExist) {
    return VectorChunks<T, Lanes>::load(from, count);
  } else
#endif
  {
    PerLane<T, Lanes> values;
    for (u32 lane = 0; lane < Lanes; ++lane) values[lane] = lane < count ? from[lane] : T{};
    return values;
  }
}

// Stores the first `count` lanes.
template <class T, size_t Lanes>
SLUICE_HOST_DEVICE void store_vector(const std::array<T, Lanes>& values, T* to, u32 count = Lanes) {
#ifdef __CUDA_ARCH__
  using Chunks = VectorChunks<T, Lanes>;
  if constexpr (Chunks::kExist) {
    if (count == Lanes && reinterpret_cast<std::uintptr_t>(to) % Chunks::kBytes == 0) return Chunks::store(values, to);
  }
#endif
  for (u32 lane = 0; lane < Lanes; ++lane) {
    if (lane < count) to[lane] = values[lane];
  }
}

}  // namespace sluice
