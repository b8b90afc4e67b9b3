// The GPU's form of the kernel that select.hpp declares: ordered compaction in two steps. A warp counts the pieces in
// each *chunk* of samples, and the counts give the chunks their places. Those that have pieces are then examined
// again, and written straight into the host's page.
//
// Within a chunk the warp keeps a list of the elements that are left, so that all its lanes have work in each test.
#pragma once

#include <algorithm>
#include <array>
#include <bit>

#include "sluice/kernels/device/cuda.cuh"
#include "sluice/kernels/device/vectors.hpp"
#include "sluice/kernels/select/find_passing.hpp"
#include "sluice/kernels/select/select.hpp"

namespace sluice {

// The sum of `value` over this lane and those before it.
template <class Number>
__device__ Number sum_up_to_lane(Number value) {
  for (u32 distance = 1; distance < kWarpSize; distance *= 2) {
    const Number lower = __shfl_up_sync(kWholeWarp, value, distance);
    if (threadIdx.x % kWarpSize >= distance) value += lower;
  }
  return value;
}

template <class Number>
__device__ Number sum_of_all_lanes(Number value) {
  for (int partner = kWarpSize / 2; partner > 0; partner /= 2) value += __shfl_xor_sync(kWholeWarp, value, partner);
  return value;
}

__device__ inline u32 votes_before_lane(u32 votes) {
  return __popc(votes & ((1U << (threadIdx.x % kWarpSize)) - 1));
}

// The whole warp adds its counts of NaNs to the total, if there is one.
__device__ inline void add_warp_nans(u64* total, u32 nans) {
  if (total == nullptr || !__any_sync(kWholeWarp, nans != 0)) return;
  nans = sum_of_all_lanes(nans);
  if (threadIdx.x % kWarpSize == 0) atomicAdd(reinterpret_cast<unsigned long long*>(total), nans);
}

// The elements that one page examines. After an overflow that is about as far again as the last page reached, or else
// a dense block would be searched to its end for every page. The top byte of `resume_at` has that length's logarithm.
struct PageStretch {
  static constexpr u32 kLengthShift = 56;
  static constexpr u64 kLeastLength = u64{1} << 16U;

  u64 begin;
  u64 end;

  static PageStretch of(const SearchArea& area, const Page& page) {
    if (page.resume_at == 0) return {area.begin, area.end};
    const u64 begin = page.resume_at % (u64{1} << kLengthShift);
    return {begin, std::min(begin + (u64{1} << (page.resume_at >> kLengthShift)), area.end)};
  }

  [[nodiscard]] __device__ u64 resume_at(u64 element) const {
    const u64 bits = 64 - __clzll(static_cast<long long>((element - begin) | kLeastLength));
    return element | (bits << kLengthShift);
  }
};

enum class SelectStep : std::uint8_t { count, write };

struct SelectPass {
  PageStretch stretch;
  bool ends_area;
  u32 misaligned;  // the first chunk begins this many elements before the stretch, where a vector does
  u64 chunks;
  u64* counts;
  u64* nans;
  Page page;
  u32 chunks_per_warp = 1;
  bool is_summed = false;  // whether `counts` has been turned into places, followed by the total
  SelectStep first_step = SelectStep::count;
  SelectStep last_step = SelectStep::count;

  [[nodiscard]] __device__ bool has_pieces(u64 chunk) const {
    return is_summed ? counts[chunk] != counts[chunk + 1] && counts[chunk] <= page.capacity : counts[chunk] != 0;
  }

  // For the whole warp.
  [[nodiscard]] __device__ u64 place_of(u64 chunk) const {
    if (is_summed) return counts[chunk];
    u64 place = 0;
    for (u64 earlier = threadIdx.x % kWarpSize; earlier < chunk; earlier += kWarpSize) place += counts[earlier];
    return sum_of_all_lanes(place);
  }

  // For the whole warp. If the page overflows, the first piece without room says where to resume.
  __device__ void end_page() const {
    const u64 pieces = place_of(chunks);
    if (threadIdx.x != 0) return;
    page.end->pieces = std::min(pieces, page.capacity);
    page.end->more = pieces > page.capacity || !ends_area;
    if (pieces <= page.capacity && !ends_area) page.end->resume_at = stretch.resume_at(stretch.end);
  }
};

// Turns the counts into their exclusive prefix sums, followed by the total. They lie at the start of the scratch.
void sum_chunk_counts(const Queue& queue, u64* counts, u64 chunks);

// One warp's work on one chunk.
template <class Search, class Samples>
struct SelectChunk {
  using T = SampleOf<Samples>;
  using Piece = typename Search::Piece;
  static constexpr u32 kElements = sizeof(T) <= 2 ? 2 * kItemsPerWarp : kItemsPerWarp;
  static constexpr bool kStagesPieces = sizeof(Piece) <= 64 && sizeof(Piece) % sizeof(u64) == 0;
  static constexpr u32 kPieceWords = kStagesPieces ? sizeof(Piece) / sizeof(u64) : 1;

  struct Shared {
    std::uint16_t offsets[kElements];
    u64 staged[kWarpSize * kPieceWords];
  };

  const Search& search;
  const Samples& samples;
  const SelectPass& pass;
  Shared& shared;
  u64 first;  // for the first chunk it may wrap below 0
  u32 listed = 0;

  // Lists the elements that pass the screen, with wide loads that are all in flight at once. Where candidates are
  // few, nearly all the time goes here. Returns the NaNs that this lane met.
  __device__ u32 screen(TypedLevel<T> level) {
    constexpr int kPerVector = sizeof(uint4) / sizeof(T);
    constexpr int kPerLoad = kPerVector * kWarpSize;
    const auto own = static_cast<int>(threadIdx.x % kWarpSize) * kPerVector;
    const int from = skipped();
    const auto to = static_cast<int>(std::min<u64>(pass.stretch.end - first, +kElements));
    uint4 vectors[kElements / kPerLoad]{};
#pragma unroll
    for (int load = 0; load < kElements / kPerLoad; ++load) {
      const int offset = own + (load * kPerLoad);
      if (offset < to) vectors[load] = vector_at(first + offset, to - offset);
    }
    const T* leasts = own_leasts();
    u32 nans = 0;
#pragma unroll
    for (int load = 0; load < kElements / kPerLoad; ++load) {
      const int offset = own + (load * kPerLoad);
      const std::array<T, kPerVector> values = oriented(vectors[load]);
      bool all_under = true;
      if (leasts == nullptr) {
#pragma unroll
        for (const T value : values) all_under &= value < level.least;
      } else {
        const std::array<T, kPerVector> own_least = load_vector<kPerVector>(leasts + offset);
#pragma unroll
        for (int at = 0; at < kPerVector; ++at) all_under &= values[at] < own_least[at];
      }
      if (__all_sync(kWholeWarp, all_under)) continue;

      u32 passing = 0;
      u32 unordered = 0;
#pragma unroll
      for (int at = 0; at < kPerVector; ++at) {
        passing |= values[at] >= level.least ? 1U << at : 0;
        if constexpr (std::is_floating_point_v<T>) unordered |= isnan(values[at]) ? 1U << at : 0;
      }
      const u32 inside = ((1U << min(max(to - offset, 0), kPerVector)) - 1) & (~0U << max(from - offset, 0));
      nans += __popc(unordered & inside);
      list(level.reachable && !all_under ? passing & inside : 0, offset);
    }
    __syncwarp();
    return nans;
  }

  // Only `count` samples need exist. A pointer's vectors are aligned, so they lie within its memory in any case.
  __device__ uint4 vector_at(u64 element, u32 count) const {
    if constexpr (std::is_pointer_v<Samples>) {
      return *reinterpret_cast<const uint4*>(samples + static_cast<i64>(element));
    } else {
      constexpr u32 kLanes = sizeof(uint4) / sizeof(T);
      return std::bit_cast<uint4>(samples.template load<kLanes>(element, min(count, kLanes)));
    }
  }

  // The elements at the chunk's start that lie before the stretch.
  __device__ int skipped() const {
    return first + pass.misaligned == pass.stretch.begin ? static_cast<int>(pass.misaligned) : 0;
  }

  // The narrowing's levels, from the chunk's first element on, or null.
  __device__ const T* own_leasts() const {
    if constexpr (requires { Narrowing{search.narrowing}; }) {
      static_assert(kElements <= Narrowing::kOverhang);
      const Narrowing& narrowing = search.narrowing;
      if (narrowing.leasts != nullptr)
        return reinterpret_cast<const T*>(narrowing.leasts) + ((first + narrowing.period) % narrowing.period);
    }
    return nullptr;
  }

  // Orients all the samples of a vector at once: it flips the bits that orient() flips in a zero.
  __device__ std::array<T, sizeof(uint4) / sizeof(T)> oriented(const uint4& vector) const {
    u64 flipped = search.screen.polarity == Polarity::positive ? 0 : kUnbounded;
    if constexpr (std::is_floating_point_v<T>) flipped &= sizeof(T) == 8 ? kKeySignBit : kKeySignBit | (1U << 31U);
    u64 words[2];
    memcpy(words, &vector, sizeof vector);
    for (u64& word : words) word ^= flipped;
    std::array<T, sizeof(uint4) / sizeof(T)> values;
    memcpy(values.data(), words, sizeof words);
    return values;
  }

  __device__ void list(u32 bits, int offset) {
    const u32 end = listed + sum_up_to_lane<u32>(__popc(bits));
    for (u32 place = end - __popc(bits); bits != 0; bits &= bits - 1)
      shared.offsets[place++] = static_cast<std::uint16_t>(offset + __ffs(static_cast<int>(bits)) - 1);
    listed = __shfl_sync(kWholeWarp, end, kWarpSize - 1);
  }

  // It stops once the warp can examine all that are left at once.
  __device__ void glance() {
    if constexpr (requires { search.glance(samples, first, 0U); }) {
      for (u32 round = 0; round < search.glances() && listed > kWarpSize; ++round) {
        u32 kept = 0;
        for (u32 index = threadIdx.x % kWarpSize; index / kWarpSize * kWarpSize < listed; index += kWarpSize) {
          const std::uint16_t offset = index < listed ? shared.offsets[index] : 0;
          const bool stays = index < listed && search.glance(samples, first + offset, round);
          const u32 votes = __ballot_sync(kWholeWarp, stays);
          __syncwarp();
          if (stays) shared.offsets[kept + votes_before_lane(votes)] = offset;
          kept += __popc(votes);
        }
        listed = kept;
        __syncwarp();
      }
    }
  }

  // Returns the place after the chunk's pieces.
  __device__ u64 examine(u64 place, bool writes) {
    for (u32 index = threadIdx.x % kWarpSize; index / kWarpSize * kWarpSize < listed; index += kWarpSize) {
      const u64 element = first + (index < listed ? shared.offsets[index] : 0);
      Piece piece{};
      const bool accepted = index < listed && search.examine(samples, element, piece);
      const u32 votes = __ballot_sync(kWholeWarp, accepted);
      if (writes && votes != 0 && place <= pass.page.capacity) {
        if (accepted && place + votes_before_lane(votes) == pass.page.capacity)
          pass.page.end->resume_at = pass.stretch.resume_at(element);
        write(piece, accepted, votes, place);
      }
      place += __popc(votes);
    }
    __syncwarp();
    return place;
  }

  // Each store crosses the link on its own, so the warp lines its pieces up and stores them as one run of words.
  __device__ void write(const Piece& piece, bool accepted, u32 votes, u64 place) {
    Piece* to = reinterpret_cast<Piece*>(pass.page.pieces) + place;
    const auto count = static_cast<u32>(std::min<u64>(__popc(votes), pass.page.capacity - place));
    const u32 rank = votes_before_lane(votes);
    if constexpr (kStagesPieces) {
      u64 words[kPieceWords];
      memcpy(words, &piece, sizeof piece);
#pragma unroll
      for (u32 word = 0; word < kPieceWords; ++word) {
        if (accepted) shared.staged[(rank * kPieceWords) + word] = words[word];
      }
      __syncwarp();
      for (u32 word = threadIdx.x % kWarpSize; word < count * kPieceWords; word += kWarpSize)
        reinterpret_cast<u64*>(to)[word] = shared.staged[word];
      __syncwarp();
    } else if (accepted && rank < count) {
      to[rank] = piece;
    }
  }
};

// Only a grid of one thread block may take both steps.
template <class Search, class Samples, class T>
__global__ void __launch_bounds__(kThreadsPerBlock, 4)
    select_kernel(const __grid_constant__ Search search, const __grid_constant__ Samples samples, TypedLevel<T> level,
                  const __grid_constant__ SelectPass pass) {
  using Chunk = SelectChunk<Search, Samples>;
  __shared__ typename Chunk::Shared shared[kThreadsPerBlock / kWarpSize];
  const u32 lane = threadIdx.x % kWarpSize;
  const u64 first_chunk = thread_number() / kWarpSize * pass.chunks_per_warp;
  for (bool writes = pass.first_step == SelectStep::write;; writes = true) {
    if (writes && thread_number() < kWarpSize) pass.end_page();
    const bool is_own = lane < pass.chunks_per_warp && first_chunk + lane < pass.chunks;
    u32 left = __ballot_sync(kWholeWarp, is_own && (!writes || pass.has_pieces(first_chunk + lane)));
    for (; left != 0; left &= left - 1) {
      const u64 number = first_chunk + __ffs(static_cast<int>(left)) - 1;
      Chunk chunk{search, samples, pass, shared[threadIdx.x / kWarpSize],
                  pass.stretch.begin - pass.misaligned + (number * Chunk::kElements)};
      const u32 nans = chunk.screen(level);
      if (std::is_floating_point_v<T> && !writes) add_warp_nans(pass.nans, nans);
      chunk.glance();
      const u64 end = chunk.examine(writes ? pass.place_of(number) : 0, writes);
      if (!writes && lane == 0) pass.counts[number] = end;
    }
    if (writes || pass.last_step == SelectStep::count) return;
    __syncthreads();
  }
}

template <class Search, class Samples>
void select_among(const Queue& queue, const Search& search, const Samples& samples, const SearchArea& area,
                  std::byte* scratch, const Page& page) {
  using T = SampleOf<Samples>;
  constexpr u64 kWarpsPerBlock = kThreadsPerBlock / kWarpSize;
  constexpr u64 kMostChunksOfOneBlock = 2 * kWarpsPerBlock;
  constexpr u64 kMostChunksUnsummed = 1024;
  constexpr u64 kWritingWarps = 16384;

  const PageStretch stretch = PageStretch::of(area, page);
  u32 misaligned = 0;
  if constexpr (std::is_pointer_v<Samples>)
    misaligned = static_cast<u32>(reinterpret_cast<u64>(samples + stretch.begin) % sizeof(uint4) / sizeof(T));
  const u64 chunks = ceil_div(stretch.end - stretch.begin + misaligned, SelectChunk<Search, Samples>::kElements);
  u64* nans = page.resume_at == 0 ? area.nans : nullptr;  // a later page meets them again
  SelectPass pass{stretch, stretch.end == area.end, misaligned, chunks, reinterpret_cast<u64*>(scratch), nans, page};
  const auto take = [&](SelectStep first, SelectStep last, u64 warps) {
    pass.first_step = first;
    pass.last_step = last;
    pass.chunks_per_warp = static_cast<u32>(std::clamp<u64>(ceil_div(chunks, warps), 1, kWarpSize));
    launch(queue, std::max<u64>(ceil_div(chunks, pass.chunks_per_warp), 1) * kWarpSize,
           select_kernel<Search, Samples, T>, search, samples, search.screen.level.template as<T>(), pass);
  };

  // For a small block, launches take longer than the work.
  if (chunks <= kMostChunksOfOneBlock) return take(SelectStep::count, SelectStep::write, kWarpsPerBlock);
  take(SelectStep::count, SelectStep::count, chunks);
  pass.is_summed = chunks > kMostChunksUnsummed;
  if (pass.is_summed) sum_chunk_counts(queue, pass.counts, chunks);
  take(SelectStep::write, SelectStep::write, kWritingWarps);
}

template <class Search>
void select_on_gpu(const Queue& queue, const Search& search, const SearchArea& area, std::byte* scratch,
                   const Page& page) {
  visit_searched_samples<Search>(
      area, [&](const auto& samples) { select_among(queue, search, samples, area, scratch, page); });
}

}  // namespace sluice
