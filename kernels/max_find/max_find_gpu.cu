// The samples are read once, for the maximum of each small *part*. The n largest of a slice lie in its n best parts,
// so a thread block picks those parts, and then the winners among their elements.
#include <bit>
#include <cmath>

#include "sluice/kernels/base/divisor.hpp"
#include "sluice/kernels/max_find/max_find.hpp"
#include "sluice/kernels/max_find/take_best.cuh"
#include "sluice/kernels/select/stepped_samples.hpp"

namespace sluice {
namespace {

// The slices that one page needs, and where their winners go.
template <class Samples>
struct MaxJob {
  using T = SampleOf<Samples>;
  static constexpr bool kIsStepped = !std::is_pointer_v<Samples>;

  MaxSearch search;
  MaxTuning tuning;
  Divisor slices_of_group;
  MaxScratch scratch;
  Samples samples;
  u64 elements;
  TypedLevel<T> level;
  u64* nans;
  u64 first_slice;
  u64 end_slice;

  struct Range {
    u64 begin;
    u64 end;
  };

  [[nodiscard]] SLUICE_HOST_DEVICE Range elements_of(u64 slice) const {
    const u64 group = slices_of_group.quotient(slice);
    const u64 group_end = std::min(search.group_begin(group + 1), elements);
    const u64 begin = search.group_begin(group) + (slices_of_group.remainder(slice) * tuning.slice_size);
    return {std::min(begin, group_end), std::min(begin + tuning.slice_size, group_end)};
  }
};

// Calls `offer(sample, at)` for one member's share of the `size` samples from `first`.
template <class Job, class Offer>
__device__ __forceinline__ void offer_share(const Job& job, u64 first, u32 size, u32 member, u32 team,
                                            const Offer& offer) {
  if constexpr (Job::kIsStepped) {
    constexpr u32 kRun = 8;  // steps cost less on a vector
    for (u32 at = member * kRun; at < size; at += team * kRun) {
      const auto run = job.samples.template load<kRun>(first + at, min(size - at, kRun));
#pragma unroll
      for (u32 lane = 0; lane < kRun; ++lane) {
        if (at + lane < size) offer(run[lane], at + lane);
      }
    }
  } else {
#pragma unroll 8
    for (u32 at = member; at < size; at += team) offer(job.samples[first + at], at);
  }
}

// A team of 2^team_bits threads reads a small slice once for each rank, for the best that ranks after the last.
template <class Job, class T = Job::T>
__global__ void __launch_bounds__(kThreadsPerBlock) rank_small_slices(const __grid_constant__ Job job, u32 team_bits) {
  const u32 team = 1U << team_bits;
  const u32 member = threadIdx.x & (team - 1);
  const u64 slice = job.first_slice + (thread_number() >> team_bits);
  const auto [begin, end] = job.elements_of(slice);
  const u64 first = begin;
  // A team with nothing left stays for its warp's shuffles.
  u32 size = slice < job.end_slice ? static_cast<u32>(end - begin) : 0;
  BestItem<T> last;
  for (u32 rank = 0; rank < job.tuning.kept; ++rank) {
    BestItem<T> best;
    u32 nans = 0;
    const auto offer = [&](T stored, u32 at) {
      const T sample = orient(stored, job.search.polarity);
      nans += sample != sample ? 1 : 0;  // NOLINT(misc-redundant-expression): NaN
      if (!(sample >= job.level.least)) return;
      if (rank == 0 || sample < last.sample || (sample == last.sample && at > last.item)) best.offer(sample, at);
    };
    offer_share(job, first, size, member, team, offer);
    if (std::is_floating_point_v<T> && rank == 0) add_warp_nans(job.nans, nans);
    best.share_among(team);
    const bool wins = best.item != kNoItem && job.level.reachable;
    if (member == 0 && slice < job.end_slice) {
      const u64 place = (slice * job.tuning.kept) + rank;
      job.scratch.is_winner[place] = wins ? 1 : 0;
      if (wins) job.scratch.winners[place] = {to_key(best.sample), begin + best.item};
    }
    last = best;
    if (!wins) size = 0;
  }
}

// Parts have 2^bits elements, and are aligned as vectors are, not as slices are.
struct MaxParts {
  u32 bits;
  u32 misaligned;  // the first begins this many elements before the samples

  [[nodiscard]] SLUICE_HOST_DEVICE u64 part_of(u64 element) const { return (element + misaligned) >> bits; }
  // It may wrap below 0.
  [[nodiscard]] __device__ u64 first_of(u64 part) const { return (part << bits) - misaligned; }
};

// The larger, or the one that is no NaN.
template <class T>
__device__ T larger_number(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::fmax(a, b);
  } else {
    return std::max(a, b);
  }
}

constexpr u32 kVectorsInFlight = 4;

// One that lies past the `end` is replaced by the `first`.
template <u32 kPerVector, class Job>
__device__ __forceinline__ auto load_vector(const Job& job, i64 at, i64 first, i64 end) {
  if constexpr (Job::kIsStepped) {
    return job.samples.template load<kPerVector>(at, static_cast<u32>(min(end - at, i64{kPerVector})));
  } else {
    return *reinterpret_cast<const uint4*>(job.samples + (at < end ? at : first));
  }
}

template <class Values>
__device__ __forceinline__ void orient_all(Values& values, Polarity polarity) {
  if (polarity != Polarity::negative) return;
#pragma unroll
  for (auto& value : values) value = orient(value, Polarity::negative);
}

// A team of 2^team_bits threads reads each part. The first and the last may take in samples from outside the block.
template <class Job, class T = Job::T>
__global__ void __launch_bounds__(kThreadsPerBlock)
    find_part_maxima(const __grid_constant__ Job job, MaxParts parts, u64 first_part, u64 end_part, u32 team_bits) {
  constexpr u32 kPerVector = Job::kIsStepped ? 8 : sizeof(uint4) / sizeof(T);
  constexpr u32 kLoads = Job::kIsStepped ? 1 : kVectorsInFlight;
  const u32 member = threadIdx.x & ((1U << team_bits) - 1);
  const u64 part = first_part + (thread_number() >> team_bits);
  const u32 stride = kPerVector << team_bits;
  const auto end = static_cast<i64>(part < end_part ? std::min(parts.first_of(part + 1), job.elements) : 0);
  T best = std::is_floating_point_v<T> ? std::numeric_limits<T>::quiet_NaN() : std::numeric_limits<T>::min();
  u32 nans = 0;
  for (auto first = static_cast<i64>(parts.first_of(part) + (member * kPerVector)); first < end;
       first += kLoads * stride) {
    std::conditional_t<Job::kIsStepped, PerLane<T, kPerVector>, uint4> vectors[kLoads];
#pragma unroll
    for (u32 load = 0; load < kLoads; ++load)
      vectors[load] = load_vector<kPerVector>(job, first + (load * stride), first, end);
#pragma unroll
    for (u32 load = 0; load < kLoads; ++load) {
      T values[kPerVector];
      memcpy(values, &vectors[load], sizeof values);
      orient_all(values, job.search.polarity);
#pragma unroll
      for (u32 at = 0; at < kPerVector; ++at) {
        const T value = values[at];
        best = larger_number(best, value);
        // NOLINTNEXTLINE(misc-redundant-expression): NaN
        if (value != value) nans += static_cast<u64>(first + (load * stride) + at) < job.elements ? 1 : 0;
      }
    }
  }
  for (u32 partner = (1U << team_bits) / 2; partner > 0; partner /= 2)
    best = larger_number(best, sample_of_partner(best, partner));
  if (member == 0 && part < end_part) reinterpret_cast<T*>(job.scratch.part_maxima)[part] = best;
  if (std::is_floating_point_v<T>) add_warp_nans(job.nans, nans);
}

template <class T>
struct PartMaxima {
  const T* maxima;
  TypedLevel<T> level;
  u32 count;

  __device__ bool read(u32 item, T& sample) const { return level.passes(sample = maxima[item]); }
};

// The elements of the listed parts that lie within a slice.
template <class Samples, class T = SampleOf<Samples>>
struct ListedElements {
  // Through a reference, a pointer would be fetched again for each sample.
  std::conditional_t<std::is_pointer_v<Samples>, Samples, const Samples&> samples;
  u64 begin;  // of the slice
  u64 size;
  const u32* parts;  // from the slice's first
  u32 part_bits;
  u32 before;  // the elements of that part that precede the slice
  TypedLevel<T> level;
  Polarity polarity;
  u32 count;

  [[nodiscard]] __device__ u64 offset_of(u32 item) const {
    return (u64{parts[item >> part_bits]} << part_bits) + (item & ((1U << part_bits) - 1)) - before;
  }
  __device__ bool read(u32 item, T& sample) const {
    const u64 offset = offset_of(item);
    // With no branch, several loads can be in flight.
    sample = orient(samples[begin + (offset < size ? offset : 0)], polarity);
    return offset < size && level.passes(sample);
  }
};

// It spares the CPU a sort. Each thread finds the rank of one.
__device__ void sort_if_few(LocatedSample* winners, u32 count) {
  if (count == 1 || count > blockDim.x) return;
  LocatedSample own{};
  u32 rank = 0;
  if (threadIdx.x < count) {
    own = winners[threadIdx.x];
#pragma unroll 8
    for (u32 other = 0; other < count; ++other) rank += outranks(winners[other], own) ? 1 : 0;
  }
  __syncthreads();
  if (threadIdx.x < count) winners[rank] = own;
}

// A thread block for each slice. The slice's first and last part may owe their maxima to its neighbours, so they do
// not compete with the inner ones, and are always listed.
template <class Job, class T = Job::T>
__global__ void __launch_bounds__(1024) rank_large_slices(const __grid_constant__ Job job, MaxParts parts) {
  __shared__ typename BestItems<T>::Shared shared;
  const u64 slice = job.first_slice + blockIdx.x;
  const auto kept = static_cast<u32>(job.tuning.kept);
  const auto [begin, end] = job.elements_of(slice);
  const u64 first_part = parts.part_of(begin);
  const u32 part_count = begin == end ? 0 : static_cast<u32>(parts.part_of(end - 1) + 1 - first_part);
  const T* maxima = reinterpret_cast<const T*>(job.scratch.part_maxima) + first_part;
  bool any_passes = false;
  for (u32 part = threadIdx.x; part < part_count && !any_passes; part += blockDim.x)
    any_passes = job.level.passes(maxima[part]);

  u32 found = 0;
  if (__syncthreads_or(any_passes)) {
    u32* listed = job.scratch.best_parts + (slice * (kept + 2));
    const PartMaxima<T> inner{maxima + 1, job.level, max(part_count, 2) - 2};
    const u32 best = take_best<T>(shared, inner, kept, [&](u32 place, u32 part, T) { listed[1 + place] = 1 + part; });
    if (threadIdx.x == 0) {
      listed[0] = 0;
      listed[1 + best] = 1 + inner.count;
    }
    __syncthreads();
    const auto before = static_cast<u32>(begin - parts.first_of(first_part));
    const ListedElements<decltype(job.samples)> elements{job.samples,
                                                         begin,
                                                         end - begin,
                                                         listed,
                                                         parts.bits,
                                                         before,
                                                         job.level,
                                                         job.search.polarity,
                                                         (best + 2) << parts.bits};
    LocatedSample* winners = job.scratch.winners + (slice * kept);
    const u64 first = begin;
    found = take_best<T>(shared, elements, kept, [&](u32 place, u32 item, T sample) {
      winners[place] = {to_key(sample), first + elements.offset_of(item)};
    });
    sort_if_few(winners, found);
  }
  for (u32 rank = threadIdx.x; rank < kept; rank += blockDim.x)
    job.scratch.is_winner[(slice * kept) + rank] = rank < found ? 1 : 0;
}

u32 bits_to_hold(u64 count) {
  return static_cast<u32>(std::countr_zero(std::bit_ceil(count)));
}

template <class Job, class T = Job::T>
void rank_slices(const Queue& queue, const Job& job) {
  constexpr u64 kElementsPerThread = 16;
  const u64 slices = job.end_slice - job.first_slice;
  const u64 size = job.tuning.slice_size;
  if (job.tuning.is_small()) {
    const u32 team_bits = bits_to_hold(std::min<u64>(ceil_div(size, kElementsPerThread), kWarpSize));
    return launch(queue, slices << team_bits, rank_small_slices<Job>, job, team_bits);
  }

  MaxParts parts{bits_to_hold(job.tuning.part_size(sizeof(T))), 0};
  if constexpr (!Job::kIsStepped)
    parts.misaligned = static_cast<u32>(reinterpret_cast<u64>(job.samples) % sizeof(uint4) / sizeof(T));
  const u64 first_part = parts.part_of(job.elements_of(job.first_slice).begin);
  const u64 end_part = parts.part_of(job.elements_of(job.end_slice - 1).end - 1) + 1;
  const u32 team_bits =
      bits_to_hold(std::min<u64>((sizeof(T) << parts.bits) / sizeof(uint4) / kVectorsInFlight, kWarpSize));
  launch(queue, (end_part - first_part) << team_bits, find_part_maxima<Job>, job, parts, first_part, end_part,
         team_bits);

  const u64 items = std::min((job.tuning.kept + 2) << parts.bits, size);
  const u64 threads =
      std::clamp<u64>(std::bit_ceil(std::max(items / (slices < 1024 ? 4 : 16), job.tuning.kept)), kWarpSize, 1024);
  launch_shaped(queue, {slices, static_cast<u32>(threads)}, rank_large_slices<Job>, job, parts);
}

// Its samples are MaxScratch::is_winner.
struct WinnerSearch {
  using Piece = LocatedSample;

  Screen screen;
  const LocatedSample* winners;

  __device__ bool examine(const std::uint8_t* /*is_winner*/, u64 place, Piece& piece) const {
    piece = winners[place];
    return true;
  }
};

}  // namespace

void find_maxima_on_gpu(const Queue& queue, const MaxSearch& search, const SearchArea& area, std::byte* scratch,
                        const Page& page) {
  const MaxTuning tuning(search);
  Carver memory(scratch);
  const MaxScratch arrays(memory, search, area.end);
  const SearchArea places{SampleType::uint8, reinterpret_cast<const std::byte*>(arrays.is_winner), 0,
                          (search.group_of(area.end - 1) + 1) * tuning.slices * tuning.kept};
  const PageStretch stretch = PageStretch::of(places, page);
  const auto rank = [&]<class Samples>(const Samples& samples) {
    rank_slices(queue, MaxJob<Samples>{search, tuning, Divisor(tuning.slices), arrays, samples, area.end,
                                       search.level.as<SampleOf<Samples>>(), page.resume_at == 0 ? area.nans : nullptr,
                                       stretch.begin / tuning.kept, ceil_div(stretch.end, tuning.kept)});
  };
  visit_sample_type(area.type, [&]<class T>(T) {
    if constexpr (SteppedType<T>) {
      if (area.steps != nullptr) return rank(SteppedSamples<T>(area));
    }
    rank(reinterpret_cast<const T*>(area.samples));
  });
  select_among(queue, WinnerSearch{{Level{1, true}}, arrays.winners},
               reinterpret_cast<const std::uint8_t*>(places.samples), places, arrays.selection, page);
}

}  // namespace sluice
