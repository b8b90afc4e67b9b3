// One thread block picks the best few of many items, by radix selection.
#pragma once

#include "sluice/kernels/select/select_gpu.cuh"

namespace sluice {

inline constexpr u32 kNoItem = ~0U;

template <class T>
__device__ T sample_of_partner(T sample, u32 partner) {
  return static_cast<T>(__shfl_xor_sync(kWholeWarp, +sample, static_cast<int>(partner)));
}

// The first of the largest samples that it is offered.
template <class T>
struct BestItem {
  T sample{};
  u32 item = kNoItem;

  // Items must be offered in order.
  __device__ void offer(T other, u32 other_item) {
    if (item == kNoItem || other > sample) *this = {other, other_item};
  }

  // Gives each lane the best of its team, of a power of two of lanes.
  __device__ void share_among(u32 team) {
    for (u32 partner = __any_sync(kWholeWarp, item != kNoItem) ? team / 2 : 0; partner > 0; partner /= 2) {
      const BestItem other{sample_of_partner(sample, partner), sample_of_partner(item, partner)};
      const bool wins = item == kNoItem || other.sample > sample || (other.sample == sample && other.item < item);
      if (other.item != kNoItem && wins) *this = other;
    }
  }
};

template <class T>
using RadixKey = std::conditional_t<sizeof(T) == sizeof(u64), u64, u32>;

// A number with no more bytes than the sample, and in the same order.
template <class T>
__device__ RadixKey<T> radix_key(T sample) {
  constexpr RadixKey<T> kSign = RadixKey<T>{1} << ((8 * sizeof(T)) - 1);
  if constexpr (std::is_floating_point_v<T>) {
    const auto bits = std::bit_cast<RadixKey<T>>(sample + T{});  // -0 must equal +0
    return (bits & kSign) != 0 ? ~bits : bits | kSign;
  } else {
    return static_cast<std::make_unsigned_t<T>>(sample) ^ (std::is_signed_v<T> ? kSign : 0);
  }
}

// `Items` has a `count`, and `bool read(item, T& sample)`, which is false for an item that takes no part.
template <class T>
class BestItems {
 public:
  static constexpr u32 kDigits = 256;

  struct Shared {
    u32 histogram[kDigits];
    uint2 counts[kWarpSize];  // for each warp, its items over the cut and at it
    T bests[kWarpSize];
    u32 best_items[kWarpSize];
    u32 digit;
    u32 over_digit;
    u32 at_digit;
  };

  // Finds the cut one digit at a time, and stops as soon as all the items at it are wanted.
  template <class Items>
  __device__ BestItems(Shared& shared, const Items& items, u32 wanted) : shared_(shared), wanted_at_cut_(wanted) {
#pragma unroll 1
    for (int shift = 8 * (sizeof(T) - 1); shift >= 0; shift -= 8) {
      for (u32 digit = threadIdx.x; digit < kDigits; digit += blockDim.x) shared.histogram[digit] = 0;
      __syncthreads();
#pragma unroll 4
      for (u32 item = threadIdx.x; item < items.count; item += blockDim.x) {
        T sample;
        if (items.read(item, sample) && is_at_cut(sample))
          atomicAdd(&shared.histogram[(radix_key(sample) >> shift) % kDigits], 1);
      }
      __syncthreads();
      if (threadIdx.x < kWarpSize) find_digit();
      __syncthreads();
      if (shared.at_digit == 0) break;
      known_ |= RadixKey<T>{kDigits - 1} << shift;
      cut_ |= RadixKey<T>{shared.digit} << shift;
      wanted_at_cut_ -= shared.over_digit;
      if (shared.at_digit == wanted_at_cut_) break;
    }
  }

  // Calls `take(place, item, sample)` for the best, of equals the first, with places in the order of the items.
  // Returns how many they are. Each warp has a stretch of the items, which it counts and then reads again.
  template <class Items, class Take>
  __device__ u32 take(const Items& items, const Take& take) const {
    const u32 warp = threadIdx.x / kWarpSize;
    const u32 lane = threadIdx.x % kWarpSize;
    const u32 share = (items.count + blockDim.x - 1) / blockDim.x * kWarpSize;
    const u32 begin = (warp * share) + lane;
    uint2 before{};
#pragma unroll 4
    for (u32 item = begin; item < begin + share; item += kWarpSize) {
      T sample;
      if (item >= items.count || !items.read(item, sample)) continue;
      before.x += is_over_cut(sample) ? 1 : 0;
      before.y += is_at_cut(sample) ? 1 : 0;
    }
    const uint2 own{sum_of_all_lanes(before.x), sum_of_all_lanes(before.y)};
    if (lane == 0) shared_.counts[warp] = own;
    __syncthreads();
    const uint2 counts = lane < blockDim.x / kWarpSize ? shared_.counts[lane] : uint2{};
    before = {sum_of_all_lanes(lane < warp ? counts.x : 0), sum_of_all_lanes(lane < warp ? counts.y : 0)};

    const bool has_any = own.x != 0 || (own.y != 0 && before.y < wanted_at_cut_);
    for (u32 item = begin; has_any && item < begin + share; item += kWarpSize) {
      T sample{};
      const bool takes_part = item < items.count && items.read(item, sample);
      const bool is_over = takes_part && is_over_cut(sample);
      const bool is_at = takes_part && is_at_cut(sample);
      const uint2 votes{__ballot_sync(kWholeWarp, is_over), __ballot_sync(kWholeWarp, is_at)};
      const u32 ties = before.y + votes_before_lane(votes.y);
      if (is_over || (is_at && ties < wanted_at_cut_))
        take(before.x + votes_before_lane(votes.x) + min(ties, wanted_at_cut_), item, sample);
      before = {before.x + __popc(votes.x), before.y + __popc(votes.y)};
    }
    __syncthreads();
    return sum_of_all_lanes(counts.x) + min(sum_of_all_lanes(counts.y), wanted_at_cut_);
  }

 private:
  [[nodiscard]] __device__ bool is_over_cut(T sample) const { return (radix_key(sample) & known_) > cut_; }
  [[nodiscard]] __device__ bool is_at_cut(T sample) const { return (radix_key(sample) & known_) == cut_; }

  // One warp finds the digit of the last item that is wanted. If there are too few, `at_digit` is 0.
  __device__ void find_digit() const {
    constexpr u32 kPerLane = kDigits / kWarpSize;
    u32 digit = kDigits - 1 - (threadIdx.x * kPerLane);
    u32 own = 0;
    for (u32 lower = 0; lower < kPerLane; ++lower) own += shared_.histogram[digit - lower];
    u32 over = sum_up_to_lane(own) - own;
    if (threadIdx.x == kWarpSize - 1 && over + own < wanted_at_cut_) shared_.at_digit = 0;
    if (over >= wanted_at_cut_ || over + own < wanted_at_cut_) return;
    while (over + shared_.histogram[digit] < wanted_at_cut_) over += shared_.histogram[digit--];
    shared_.digit = digit;
    shared_.over_digit = over;
    shared_.at_digit = shared_.histogram[digit];
  }

  Shared& shared_;
  RadixKey<T> known_ = 0;  // the bits of the cut that have been found
  RadixKey<T> cut_ = 0;
  u32 wanted_at_cut_;
};

// The same as BestItems::take(), with a shorter way to a single best.
template <class T, class Items, class Take>
__device__ u32 take_best(typename BestItems<T>::Shared& shared, const Items& items, u32 wanted, const Take& take) {
  if (wanted > 1) return BestItems<T>(shared, items, wanted).take(items, take);
  BestItem<T> best;
#pragma unroll 4
  for (u32 item = threadIdx.x; item < items.count; item += blockDim.x) {
    T sample;
    if (items.read(item, sample)) best.offer(sample, item);
  }
  best.share_among(kWarpSize);
  const u32 lane = threadIdx.x % kWarpSize;
  if (lane == 0) {
    shared.bests[threadIdx.x / kWarpSize] = best.sample;
    shared.best_items[threadIdx.x / kWarpSize] = best.item;
  }
  __syncthreads();
  best = lane < blockDim.x / kWarpSize ? BestItem<T>{shared.bests[lane], shared.best_items[lane]} : BestItem<T>{};
  best.share_among(kWarpSize);
  if (threadIdx.x == 0 && best.item != kNoItem) take(0, best.item, best.sample);
  __syncthreads();
  return best.item != kNoItem ? 1 : 0;
}

}  // namespace sluice
