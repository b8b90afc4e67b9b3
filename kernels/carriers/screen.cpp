#include <bit>
#include <numbers>

#include "sluice/kernels/carriers/screen_steps.hpp"
#include "sluice/kernels/drift/drift_tree.hpp"

namespace sluice {
namespace {

constexpr u64 kWidestScale = 512;
constexpr u64 kScreenLeafFrames = 16;
constexpr u64 kScreenTreeBytes = u64{32} << 20U;

u64 stride_of_width(u64 width) {
  return std::max<u64>(width / 2, 1);
}

void keep_best_paths(const Queue& queue, const screening::KeepBestPaths& op, u64 columns) {
  if constexpr (kWithCuda) {
    if (queue.on_gpu())
      return run_grid_on_gpu(queue, {ceil_div(op.paths, screening::KeepBestPaths::kGroup), columns}, op);
  }
  keep_best_paths_on_cpu(queue.crew(), op, columns);
}

}  // namespace

CarrierScreen::CarrierScreen(u64 frames, u64 most_drift, u64 most_channels)
    : frames_(frames), most_drift_(most_drift), most_channels_(most_channels) {
  const double most_crossed = static_cast<double>(most_drift) / static_cast<double>(std::max<u64>(frames - 1, 1));
  const u64 widest =
      std::clamp<u64>(std::bit_floor(static_cast<u64>(most_crossed * std::numbers::sqrt2)), 2, kWidestScale);
  // There is room for the last patch, for rounding to patches, and for what vectors read past a row's end.
  const u64 widest_patch = CarrierSeed::kPatch * stride_of_width(widest);
  margin_ = ceil_to(most_drift, widest_patch) + (4 * widest_patch);
  for (u64 width = 1; width <= widest; width *= 2) add_scale(width);
}

void CarrierScreen::add_scale(u64 width) {
  const u64 stride = stride_of_width(width);
  // A slow carrier is found by its middle at the first two scales, however wide it is.
  const u64 least = width <= 2 ? 0 : width * (frames_ - 1) / (2 * stride);
  // A faster carrier that stays one channel wide shows well enough at the second scale.
  const u64 most = width == 1 ? std::min(most_drift_, frames_ - 1) : ceil_div(most_drift_, stride);
  std::vector<i64> drifts;
  for (auto drift = static_cast<i64>(least); drift <= static_cast<i64>(most); ++drift) {
    drifts.push_back(-drift);
    if (drift != 0) drifts.push_back(drift);
  }
  const std::vector<SumLevel> levels = plan_drift_tree(frames_, drifts, 0, kScreenLeafFrames);
  const u64 columns = ceil_to(ceil_div(most_channels_, stride), CarrierSeed::kPatch);
  const u64 pitch = columns + (2 * margin_ / stride);
  const u64 strip =
      levels.size() == 1 ? columns : std::min(columns, ShiftSums::columns_within(kScreenTreeBytes, levels));
  scales_.push_back({width, stride, pitch, rows_size_, scales_.empty() ? 0 : seed_count(), strip, constants_.size(),
                     std::move(drifts), ShiftSums(levels, pitch, strip)});
  const ShiftSums& tree = scales_.back().tree;
  constants_.insert(constants_.end(), tree.constants().begin(), tree.constants().end());
  rows_size_ += frames_ * pitch;
  level_size_ = std::max(level_size_, tree.level_size());
}

u64 CarrierScreen::scratch_bytes() const {
  return padded((rows_size_ + (2 * level_size_)) * sizeof(screening::Count));
}

Track CarrierScreen::track_of(u64 scale, u64 patch, CarrierSeed seed) const {
  const Scale& own = scales_[scale];
  const auto first = static_cast<i64>(((patch * CarrierSeed::kPatch) + seed.column()) * own.stride);
  return Track::from_channel(first, own.drifts[seed.path()] * static_cast<i64>(own.stride),
                             static_cast<i64>(own.width));
}

std::int16_t* CarrierScreen::rows_of(const Job& job, const Scale& scale) const {
  return reinterpret_cast<screening::Count*>(job.scratch) + scale.rows_offset + (margin_ / scale.stride);
}

void CarrierScreen::make_rows(const Job& job, u64 first_start, u64 end_start) const {
  using namespace screening;
  const u64 patch = patch_channels(scales() - 1);
  const auto around = static_cast<i64>(ceil_to(reach(), patch));
  const i64 first_channel = static_cast<i64>(first_start / patch * patch) - around;
  const i64 end_channel = static_cast<i64>(ceil_to(end_start, patch)) + around;
  const auto limit = static_cast<int>(std::numeric_limits<Count>::max() / frames_);
  const auto channels = static_cast<u64>(end_channel - first_channel);
  run_grid(job.queue, {frames_, channels},
           CountCells{job.cells, first_channel, CarrierSeed::kSumAtLevel / job.level, static_cast<float>(limit),
                      rows_of(job, scales_[0]), scales_[0].pitch});
  for (u64 scale = 1; scale < scales(); ++scale) {
    const Scale& narrow = scales_[scale - 1];
    const Scale& wide = scales_[scale];
    const Count* from = rows_of(job, narrow) + (first_channel / static_cast<i64>(narrow.stride));
    Count* to = rows_of(job, wide) + (first_channel / static_cast<i64>(wide.stride));
    const Grid grid{frames_, channels / wide.stride};
    if (scale == 1) {
      run_grid(job.queue, grid, DoubleWidth<1>{from, narrow.pitch, limit, to, wide.pitch});
    } else {
      run_grid(job.queue, grid, DoubleWidth<2>{from, narrow.pitch, limit, to, wide.pitch});
    }
  }
}

void CarrierScreen::sum_paths(const Job& job, u64 scale, u64 first_patch, u64 end_patch) const {
  using namespace screening;
  constexpr u64 kPatch = CarrierSeed::kPatch;
  const Scale& own = scales_[scale];
  const std::byte* constants = job.constants + own.constants_offset;
  CarrierSeed* seeds = job.seeds + own.first_seed;
  run_grid(job.queue, {1, end_patch - first_patch}, ClearSeeds{seeds + first_patch});
  for (u64 first = first_patch * kPatch; first < end_patch * kPatch; first += own.strip) {
    const u64 columns = std::min(own.strip, (end_patch * kPatch) - first);
    const Count* input = rows_of(job, own) + first;
    const std::span<const ShiftSums::Level> levels = own.tree.levels();
    for (size_t index = 0; index < levels.size(); ++index) {
      const ShiftSums::Level& level = levels[index];
      const CountSums sums{ShiftSums::rows_in(constants, level), own.tree.terms_in(constants), input};
      if (index + 1 == levels.size()) {
        keep_best_paths(job.queue, {sums, level.rows, seeds + (first / kPatch)}, columns);
        break;
      }
      Count* output = reinterpret_cast<Count*>(job.scratch) + rows_size_ + (index % 2 * level_size_);
      run_grid(job.queue, {level.rows, ceil_to(columns + level.most_extra_columns, kPatch)},
               SumParts{sums, columns, output});
      input = output;
    }
  }
}

void CarrierScreen::run(const Job& job) const {
  make_rows(job, 0, job.cells.channels);
  for (u64 scale = 0; scale < scales(); ++scale) sum_paths(job, scale, 0, patches(scale, job.cells.channels));
}

void CarrierScreen::renew(const Job& job, u64 first_channel, u64 end_channel,
                          const std::function<void(u64, u64)>& renewed) const {
  const u64 first_start = saturating_sub(first_channel, reach());
  const u64 end_start = std::min(end_channel + reach(), job.cells.channels);
  make_rows(job, first_start, end_start);
  for (u64 scale = 0; scale < scales(); ++scale) {
    const u64 last_end = patches(scale, end_start);
    for (u64 first = first_start / patch_channels(scale); first < last_end; ++first) {
      u64 end = first;
      while (end < last_end && job.seeds[seed_number(scale, end)].is_over_level()) ++end;
      if (end != first) sum_paths(job, scale, first, end);
      for (; first < end; ++first) renewed(scale, first);
    }
  }
}

}  // namespace sluice
