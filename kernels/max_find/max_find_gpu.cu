#include <bit>

#include "sluice/kernels/max_find/max_find.hpp"
#include "sluice/kernels/select/select_gpu.cuh"

namespace sluice {
namespace {

constexpr u64 kNoElement = kUnbounded;  // with key 0, any real sample outranks it
constexpr u64 kElementsPerThread = 8;   // a smaller team serves parts that would leave a warp idle

// The best of one thread's share that ranks after `previous`.
template <class T>
__device__ LocatedSample best_after(const LocatedSample& previous, const T* samples, u64 begin, u64 end, u32 step,
                                    TypedLevel<T> level) {
  const T ceiling = from_key<T>(previous.key);
  const bool unlimited = previous.element == kNoElement;
  T best = level.least;
  u64 where = kNoElement;
#pragma unroll 4
  for (u64 element = begin; element < end; element += step) {
    const T sample = samples[element];
    const bool better = where == kNoElement ? level.passes(sample) : sample > best;
    if (better && (unlimited || sample < ceiling || (sample == ceiling && element > previous.element))) {
      best = sample;
      where = element;
    }
  }
  return {where == kNoElement ? 0 : to_key(best), where};
}

// A team of threads lists each part's maxima, best first, filling up with kNoElement.
template <class T>
__global__ void list_part_maxima(MaxSearch search, MaxParts parts, u32 team_size, const T* samples, u64 elements,
                                 LocatedSample* maxima) {
  const u64 part = thread_number() / team_size;
  const u32 member = threadIdx.x % team_size;
  const u64 group = part / parts.per_group;
  const u64 begin = search.group_begin(group) + (part % parts.per_group * parts.size);
  u64 end = std::min(std::min(begin + parts.size, search.group_begin(group + 1)), elements);
  const bool writes = member == 0 && search.group_begin(group) < elements;

  LocatedSample best{0, kNoElement};
  for (u64 rank = 0; rank < parts.kept; ++rank) {
    best = best_after(best, samples, begin + member, end, team_size, search.level.as<T>());
    for (u32 partner = team_size / 2; partner > 0; partner /= 2) {
      const LocatedSample other{__shfl_xor_sync(kWholeWarp, best.key, static_cast<int>(partner)),
                                __shfl_xor_sync(kWholeWarp, best.element, static_cast<int>(partner))};
      if (outranks(other, best)) best = other;
    }
    if (writes) maxima[(part * parts.kept) + rank] = best;
    if (best.element == kNoElement) end = 0;  // the team stays for its warp's shuffles, but reads no more
  }
}

// Accepts the partial maxima that win their whole group or, in the hybrid form, all of them.
struct WinnerProbe {
  using Piece = LocatedSample;
  const LocatedSample* maxima;
  MaxParts parts;
  u64 count;
  bool partial;

  __device__ static u32 rounds_worth_probing(u64 /*begin*/, u64 /*end*/, bool /*counting*/) { return kAllRounds; }

  __device__ bool operator()(u64 item, Piece& piece) const {
    piece = maxima[item];
    if (piece.element == kNoElement) return false;
    if (partial) return true;
    const LocatedSample* list = maxima + (item - (item % parts.maxima(1)));
    u64 rank = 0;
    for (u64 part = 0; part < parts.per_group && rank < count; ++part, list += parts.kept) {
      rank += count_outranking(list, piece);
    }
    return rank < count;
  }

  __device__ u64 count_outranking(const LocatedSample* sorted, const LocatedSample& sample) const {
    u64 low = 0;
    for (u64 high = parts.kept; low < high;) {
      const u64 middle = (low + high) / 2;
      if (outranks(sorted[middle], sample)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }
};

}  // namespace

void find_maxima_on_gpu(const Queue& queue, const MaxSearch& search, const SearchArea& area, std::byte* scratch,
                        const Page& page) {
  const MaxParts parts(search.group_size, search.count);
  const u64 groups = search.group_of(area.end - 1) + 1;
  const auto team_size =
      static_cast<u32>(std::min<u64>(std::bit_ceil(ceil_div(parts.size, kElementsPerThread)), kWarpSize));
  auto* maxima = reinterpret_cast<LocatedSample*>(scratch);
  visit_sample_type(area.type, [&]<class T>(T) {
    launch(queue, groups * parts.per_group * team_size, list_part_maxima<T>, search, parts, team_size,
           reinterpret_cast<const T*>(area.samples), area.end, maxima);
  });
  select_items(queue, WinnerProbe{maxima, parts, search.count, search.partial}, 0, parts.maxima(groups),
               scratch + padded(parts.maxima(groups) * sizeof(LocatedSample)), page);
}

}  // namespace sluice
