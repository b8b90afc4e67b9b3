#include "sluice/kernels/device/tile.cuh"
#include "sluice/kernels/intensity/power_tiles.hpp"

namespace sluice {
namespace {

template <class Real>
__global__ void __launch_bounds__(kThreadsPerBlock) total_power_kernel(PowerTiles tiles) {
  constexpr u32 kLanes = PowerTiles::kLanes * sizeof(float) / sizeof(Real);
  constexpr u32 kOutputs = 4;  // that a thread sums at once
  alignas(16) __shared__ Real powers[PowerTiles::kPowers];
  const PowerTiles::Tile tile = tiles.at(blockIdx.x);
  for_each_vector<Real, kLanes>(tiles.pass.from, tile.inputs, [&](u32 row, u32 column, auto values) {
    Real* to = powers + (row * tile.pitch);
    if (tiles.pass.amplitude == Amplitude::complex) {
      PerLane<Real, kLanes / 2> squares;
      for (u32 lane = 0; lane < kLanes / 2; ++lane) squares[lane] = power_of(&values[2 * lane], Amplitude::complex);
      return store_vector(squares, to + (column / 2));
    }
    for (Real& value : values) value = power_of(&value, tiles.pass.amplitude);
    store_vector(values, to + column);
  });
  __syncthreads();

  Real* to = reinterpret_cast<Real*>(tiles.pass.to.data) + tile.first_output;
  const u32 outputs = tile.rows * tile.columns;
  for (u32 first = threadIdx.x; first < outputs; first += kOutputs * kThreadsPerBlock) {
    PerLane<u32, kOutputs> places;
    for (u32 lane = 0; lane < kOutputs; ++lane) {
      const u32 output = min(first + (lane * kThreadsPerBlock), outputs - 1);
      places[lane] = output + (small_quotient(output, tiles.columns) * (tiles.row_pitch - tiles.columns));
    }
    PerLane<Real, kOutputs> sums{};
    const Real* plane = powers;
#pragma unroll 1
    for (u64 left = tiles.pass.chosen_planes; left != 0; left >>= 1U, plane += tiles.columns) {
      for (u32 lane = 0; lane < kOutputs && left % 2 == 1; ++lane) sums[lane] += plane[places[lane]];
    }
    for (u32 lane = 0; lane < kOutputs; ++lane) {
      if (first + (lane * kThreadsPerBlock) < outputs) to[first + (lane * kThreadsPerBlock)] = sums[lane];
    }
  }
}

}  // namespace

void add_powers_on_gpu(const Queue& queue, const PowerTiles& tiles) {
  launch_shaped(queue, {tiles.count(), kThreadsPerBlock},
                tiles.pass.to.holds<float>() ? total_power_kernel<float> : total_power_kernel<double>, tiles);
}

}  // namespace sluice
