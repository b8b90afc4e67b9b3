#include "sluice/kernels/carriers/screen_steps.hpp"
#include "sluice/kernels/device/grid_cpu.hpp"

namespace sluice {

template void run_grid_on_cpu(Crew&, const Grid&, const screening::CountCells&);
template void run_grid_on_cpu(Crew&, const Grid&, const screening::DoubleWidth<1>&);
template void run_grid_on_cpu(Crew&, const Grid&, const screening::DoubleWidth<2>&);
template void run_grid_on_cpu(Crew&, const Grid&, const screening::SumParts&);
template void run_grid_on_cpu(Crew&, const Grid&, const screening::ClearSeeds&);
namespace screening {
namespace {

// The sums of these vectors of columns stay in registers while a path's terms go by, and so do the best so far.
template <u64 Bytes, u64 Vectors>
void keep_best_in_strip(const KeepBestPaths& op, u64 first_path, u64 end_path, u64 column) {
  typedef Count Vector __attribute__((vector_size(Bytes)));  // NOLINT(modernize-use-using): `using` drops the size
  constexpr u64 kLanes = Bytes / sizeof(Count);
  // NOLINTBEGIN(*-avoid-c-arrays): as a template's argument too
  Vector best[Vectors];
  Vector winners[Vectors] = {};
  for (Vector& lanes : best) lanes = Vector{} + std::numeric_limits<Count>::min();
  for (u64 path = first_path; path < end_path; ++path) {
    Vector sums[Vectors] = {};
    // NOLINTEND(*-avoid-c-arrays)
    const RowSum& row = op.sums.rows[path];
    for (const i64 term : std::span(op.sums.terms + row.first_term, row.terms)) {
#pragma GCC unroll 4
      for (u64 index = 0; index < Vectors; ++index) {
        Vector loaded;
        std::memcpy(&loaded, op.sums.input + term + column + (index * kLanes), Bytes);
        sums[index] += loaded;
      }
    }
    const Vector number = Vector{} + static_cast<Count>(path - first_path);
#pragma GCC unroll 4
    for (u64 index = 0; index < Vectors; ++index) {
      winners[index] = sums[index] > best[index] ? number : winners[index];
      best[index] = sums[index] > best[index] ? sums[index] : best[index];
    }
  }
#pragma GCC unroll 4
  for (u64 index = 0; index < Vectors; ++index) {
    const auto sums = __builtin_bit_cast(PerLane<Count, kLanes>, best[index]);
    const auto paths = __builtin_bit_cast(PerLane<Count, kLanes>, winners[index]);
    const u64 first = column + (index * kLanes);
    u64 bits = 0;
    for (u64 lane = 0; lane < kLanes; ++lane)
      bits = std::max(bits, CarrierSeed::of(sums[lane], first_path + static_cast<u64>(paths[lane]), first + lane).bits);
    raise_to(&op.seeds[first / CarrierSeed::kPatch].bits, bits);
  }
}

template <u64 Bytes>
void keep_best_between(const KeepBestPaths& op, u64 first_path, u64 end_path, u64 left, u64 right) {
  constexpr u64 kLanes = Bytes / sizeof(Count);
  for (; left + (4 * kLanes) <= right; left += 4 * kLanes) keep_best_in_strip<Bytes, 4>(op, first_path, end_path, left);
  for (; left < right; left += kLanes) keep_best_in_strip<Bytes, 1>(op, first_path, end_path, left);
}

}  // namespace

void keep_best_paths_on_cpu(Crew& crew, const KeepBestPaths& op, u64 columns) {
  constexpr u64 kTaskPaths = 1024;
  constexpr u64 kTaskColumns = 2048;
  const u64 across = ceil_div(columns, kTaskColumns);
  const SimdWidth width = simd_width();
  crew.share_out(ceil_div(op.paths, kTaskPaths) * across, [&](u64 task, u64 /*worker*/) {
    const u64 top = task / across * kTaskPaths;
    const u64 bottom = std::min(top + kTaskPaths, op.paths);
    const u64 left = task % across * kTaskColumns;
    const u64 right = std::min(left + kTaskColumns, columns);
    with_widest_simd([=] {
      if (width == SimdWidth::avx512) keep_best_between<64>(op, top, bottom, left, right);
      if (width == SimdWidth::avx2) keep_best_between<32>(op, top, bottom, left, right);
      if (width == SimdWidth::baseline) keep_best_between<16>(op, top, bottom, left, right);
    });
  });
}

}  // namespace screening
}  // namespace sluice
