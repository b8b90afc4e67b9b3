#include "sluice/kernels/base/simd.hpp"
#include "sluice/kernels/intensity/power_tiles.hpp"

namespace sluice {
namespace {

template <class Real>
void add_plane(const Real* plane, u64 row_pitch, u64 rows, u64 columns, Real* sums) {
  // Two polarisations side by side are common, and with the pitch known they take vectors.
  if (columns == 1 && row_pitch == 2) {
    for (u64 row = 0; row < rows; ++row) sums[row] += plane[2 * row];
    return;
  }
  for (u64 row = 0; row < rows; ++row) {
    SLUICE_INDEPENDENT_LANES
    for (u64 at = 0; at < columns; ++at) sums[(row * columns) + at] += plane[(row * row_pitch) + at];
  }
}

template <class Real>
void add_tile_powers(const PowerTiles& tiles, const PowerTiles::Tile& tile) {
  alignas(64) std::array<Real, 2 * PowerTiles::kPowers> samples;
  alignas(64) std::array<Real, PowerTiles::kPowers> powers;
  const Patch& inputs = tile.inputs;
  const Amplitude amplitude = tiles.pass.amplitude;
  const u64 pitch = u64{tile.pitch} * tiles.parts;
  read_patch(tiles.pass.from, inputs, amplitude == Amplitude::none ? powers.data() : samples.data(), pitch);
  Real* sums = reinterpret_cast<Real*>(tiles.pass.to.data) + tile.first_output;
  std::fill_n(sums, tile.rows * tile.columns, Real{});

  with_widest_simd([&] {
    const u64 count = inputs.columns / tiles.parts;
    for (u64 row = 0; row < inputs.rows && amplitude != Amplitude::none; ++row) {
      const Real* from = &samples[row * pitch];
      Real* to = &powers[row * tile.pitch];
      if (amplitude == Amplitude::complex) {
        for (u64 at = 0; at < count; ++at) to[at] = power_of(from + (2 * at), Amplitude::complex);
      } else {
        for (u64 at = 0; at < count; ++at) to[at] = power_of(from + at, Amplitude::real);
      }
    }
    const Real* plane = powers.data();
    for (u64 left = tiles.pass.chosen_planes; left != 0; left >>= 1U, plane += tiles.columns) {
      if (left % 2 != 0) add_plane(plane, tiles.row_pitch, tile.rows, tile.columns, sums);
    }
  });
}

}  // namespace

void add_powers(const Queue& queue, const TotalPower& pass) {
  if (pass.rows == 0) return;
  const PowerTiles tiles(pass);
  if constexpr (kWithCuda) {
    if (queue.on_gpu()) return add_powers_on_gpu(queue, tiles);
  }
  queue.crew().share_out(tiles.count(), [&](u64 number, u64 /*worker*/) {
    pass.to.holds<float>() ? add_tile_powers<float>(tiles, tiles.at(number))
                           : add_tile_powers<double>(tiles, tiles.at(number));
  });
}

}  // namespace sluice
