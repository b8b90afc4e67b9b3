// Filters a batch in one thread block: both FFTs and the product between them stay in registers and shared memory.
// That reads and writes each sample once, where a library's FFTs take five passes.
#include <numbers>

#include "sluice/kernels/device/cuda.cuh"
#include "sluice/kernels/fir/fft_fir_steps.hpp"

namespace sluice {
namespace {

// Thread t holds points t, t + 256, t + 512 and so on, before an FFT and after it.
constexpr u32 kRadix = 16;
constexpr u32 kTileFftThreads = kRadix * kRadix;
static_assert(kRadix * kTileFftThreads == FftFirSize::kTileLength);

using FftPoints = PerLane<float2, kRadix>;

__device__ float2 times(float2 a, float2 b) {
  return {fmaf(a.x, b.x, -a.y * b.y), fmaf(a.x, b.y, a.y * b.x)};
}

__device__ void fft_of_4(float2& a, float2& b, float2& c, float2& d) {
  const float2 even_sum{a.x + c.x, a.y + c.y};
  const float2 even_difference{a.x - c.x, a.y - c.y};
  const float2 odd_sum{b.x + d.x, b.y + d.y};
  const float2 odd_difference{b.x - d.x, b.y - d.y};
  a = {even_sum.x + odd_sum.x, even_sum.y + odd_sum.y};
  b = {even_difference.x + odd_difference.y, even_difference.y - odd_difference.x};
  c = {even_sum.x - odd_sum.x, even_sum.y - odd_sum.y};
  d = {even_difference.x - odd_difference.y, even_difference.y + odd_difference.x};
}

__device__ void fft_of_16(FftPoints& points) {
  constexpr float kCosines[]{1,  0.92387953F, 0.70710678F, 0.38268343F, 0, -0.38268343F, -0.70710678F, -0.92387953F,
                             -1, -0.92387953F};  // of sixteenths of a turn
  FftPoints turned;
#pragma unroll
  for (u32 low = 0; low < 4; ++low) {
    fft_of_4(points[low], points[low + 4], points[low + 8], points[low + 12]);
#pragma unroll
    for (u32 bin = 0; bin < 4; ++bin) {
      const u32 turn = low * bin;
      const float2 point = points[low + (4 * bin)];
      turned[bin + (4 * low)] =
          turn == 0 ? point : times(point, {kCosines[turn], -kCosines[turn < 4 ? 4 - turn : turn - 4]});
    }
  }
#pragma unroll
  for (u32 bin = 0; bin < 4; ++bin) fft_of_4(turned[bin], turned[bin + 4], turned[bin + 8], turned[bin + 12]);
  points = turned;
}

// A forward FFT in three rounds, each on one base-16 digit of the index.
__device__ void fft_of_tile(FftPoints& points, const float2* __restrict__ twiddles) {
  constexpr u32 kPitch = kRadix + 1;  // so that the threads that read a column are in different banks
  __shared__ float2 exchange[kTileFftThreads * kPitch];
  const u32 high = threadIdx.x / kRadix;
  const u32 low = threadIdx.x % kRadix;
  const auto turned = [&](u32 bin, u32 place) { return bin == 0 ? points[0] : times(points[bin], twiddles[place]); };
  fft_of_16(points);
  __syncthreads();
#pragma unroll
  for (u32 bin = 0; bin < kRadix; ++bin)
    exchange[(bin * kTileFftThreads) + threadIdx.x] = turned(bin, (bin * kTileFftThreads) + threadIdx.x);
  __syncthreads();
#pragma unroll
  for (u32 point = 0; point < kRadix; ++point)
    points[point] = exchange[(high * kTileFftThreads) + (point * kRadix) + low];
  fft_of_16(points);
  __syncthreads();
#pragma unroll
  for (u32 bin = 0; bin < kRadix; ++bin)
    exchange[(((bin * kRadix) + high) * kPitch) + low] = turned(bin, FftFirSize::kTileLength + (bin * kRadix) + low);
  __syncthreads();
#pragma unroll
  for (u32 point = 0; point < kRadix; ++point) points[point] = exchange[(threadIdx.x * kPitch) + point];
  fft_of_16(points);
}

// Calls `visit(point, part, element)` for each of this thread's values that lies in its series of `length`, and among
// the first `wanted` of its row.
template <class Visit>
__device__ void for_each_tile_value(const FftFirRows& rows, u64 length, u64 wanted, const Visit& visit) {
  FftFirRows::Place place = rows.place_of(blockIdx.x, 0);
#pragma unroll
  for (u32 part = 0; part < 2; ++part, place.position += rows.size.stretch) {
    const auto start = static_cast<i64>(place.position);
    const auto within = [&](i64 column) {
      return static_cast<u32>(min(max(column, i64{0}), static_cast<i64>(wanted)));
    };
    const u32 begin = within(-start);
    const u32 count = within(static_cast<i64>(length) - start) - begin;
    u64 element = rows.element_of(place, length) + (threadIdx.x * rows.shape.inner);
#pragma unroll
    for (u32 point = 0; point < kRadix; ++point, element += kTileFftThreads * rows.shape.inner) {
      if (threadIdx.x + (point * kTileFftThreads) - begin < count) visit(point, part, element);
    }
  }
}

__global__ void __launch_bounds__(kTileFftThreads, 3) tile_fft_kernel(TileFft job) {
  const FftFirRows& rows = job.rows;
  FftPoints points{};
  const auto gather = [&]<class T>(T) {
    for_each_tile_value(rows, rows.shape.length, rows.size.stretch + rows.shape.taps - 1,
                        [&](u32 point, u32 part, u64 element) {
                          (part == 0 ? points[point].x : points[point].y) =
                              static_cast<float>(reinterpret_cast<const T*>(job.from.data)[element]);
                        });
  };
  switch (job.from.type) {
    case SampleType::int8: gather(std::int8_t{}); break;
    case SampleType::uint8: gather(std::uint8_t{}); break;
    case SampleType::int16: gather(std::int16_t{}); break;
    case SampleType::uint16: gather(std::uint16_t{}); break;
    default: gather(float{});
  }

  const auto* twiddles = reinterpret_cast<const float2*>(job.twiddles);
  fft_of_tile(points, twiddles);
#pragma unroll
  for (u32 point = 0; point < kRadix; ++point) {
    const float2 gain = reinterpret_cast<const float2*>(job.filter)[(point * kTileFftThreads) + threadIdx.x];
    const float2 product = times(points[point], gain);
    points[point] = {product.x, -product.y};
  }
  fft_of_tile(points, twiddles);

  u32 spoilt = 0;  // a bit for each value
  for_each_tile_value(rows, rows.shape.outputs(), rows.size.stretch, [&](u32 point, u32 part, u64 element) {
    const float value = part == 0 ? points[point].x : -points[point].y;
    spoilt |= isfinite(value) ? 0 : 1U << ((part * kRadix) + point);
    job.to[element] = value;
  });
  for (; spoilt != 0; spoilt &= spoilt - 1) {
    const u32 bit = __ffs(static_cast<int>(spoilt)) - 1;
    const FftFirRows::Place place =
        rows.place_of(blockIdx.x, (bit / kRadix * rows.size.stretch) + (bit % kRadix * kTileFftThreads) + threadIdx.x);
    job.to[rows.element_of(place, rows.shape.outputs())] =
        static_cast<float>(sum_directly(job.from, job.taps, rows.shape, rows.element_of(place, rows.shape.length)));
  }
}

}  // namespace

std::vector<float> tile_fft_twiddles() {
  std::vector<float> twiddles;
  for (const u32 length : {kRadix * kTileFftThreads, kTileFftThreads}) {
    const u32 places = length / kRadix;
    for (u32 entry = 0; entry < length; ++entry) {
      const u32 steps = (entry / places) * (entry % places);
      const double angle = -2 * std::numbers::pi * steps / length;
      twiddles.insert(twiddles.end(), {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))});
    }
  }
  return twiddles;
}

void run_tile_fft(const Queue& queue, u64 rows, const TileFft& job) {
  launch_shaped(queue, {rows, kTileFftThreads}, tile_fft_kernel, job);
}

}  // namespace sluice
