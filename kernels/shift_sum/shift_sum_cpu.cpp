#include <cstring>

#include "sluice/kernels/base/simd.hpp"
#include "sluice/kernels/device/grid_cpu.hpp"
#include "sluice/kernels/shift_sum/shift_sum.hpp"
#include "sluice/kernels/shift_sum/track_sums.hpp"

namespace sluice {
namespace {

constexpr u64 kTaskRows = 32;  // neighbouring rows read nearly the same samples, which the first leaves in the cache
constexpr u64 kTaskColumns = 2048;

// Eight vectors of sums stay in registers while the terms go by.
template <u64 Bytes>
void sum_stretch(const LevelSums& sums, const RowSum& row, u64 left, u64 right) {
  typedef float Vector __attribute__((vector_size(Bytes)));  // NOLINT(modernize-use-using): `using` drops the size
  constexpr u64 kLanes = Bytes / sizeof(float);
  constexpr u64 kVectors = 8;
  static_assert(LevelSums::kStrip % (kVectors * kLanes) == 0);
  for (u64 column = left; column < right; column += kVectors * kLanes) {
    Vector totals[kVectors] = {};  // NOLINT(*-avoid-c-arrays): as a template's argument too
    for (const i64 term : std::span(sums.terms + row.first_term, row.terms)) {
#pragma GCC unroll 8
      for (u64 index = 0; index < kVectors; ++index) {
        Vector loaded;
        std::memcpy(&loaded, sums.input + term + column + (index * kLanes), Bytes);
        totals[index] += loaded;
      }
    }
#pragma GCC unroll 8
    for (u64 index = 0; index < kVectors; ++index) {
      const Vector total = totals[index];
      std::memcpy(sums.output + row.output + column + (index * kLanes), &total, Bytes);
    }
  }
}

}  // namespace

void sum_level_on_cpu(Crew& crew, const LevelSums& sums) {
  if (sums.wanted != nullptr && *sums.wanted == 0) return;
  const u64 across = ceil_div(sums.columns, kTaskColumns);
  const SimdWidth width = simd_width();
  crew.share_out(ceil_div(sums.row_count, kTaskRows) * across, [&](u64 task, u64 /*worker*/) {
    const u64 top = task / across * kTaskRows;
    const u64 left = task % across * kTaskColumns;
    with_widest_simd([=] {
      for (const RowSum& row : std::span(sums.rows + top, std::min(kTaskRows, sums.row_count - top))) {
        const u64 right = left + kTaskColumns < sums.columns ? left + kTaskColumns : sums.columns + row.extra_columns;
        if (width == SimdWidth::avx512) sum_stretch<64>(sums, row, left, right);
        if (width == SimdWidth::avx2) sum_stretch<32>(sums, row, left, right);
        if (width == SimdWidth::baseline) sum_stretch<16>(sums, row, left, right);
      }
    });
  });
}

template void run_grid_on_cpu(Crew&, const Grid&, const ForgetHoles&);

}  // namespace sluice
