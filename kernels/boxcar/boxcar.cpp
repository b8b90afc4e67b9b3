#include "sluice/kernels/boxcar/boxcar.hpp"

#include <cmath>

#include "sluice/kernels/boxcar/on_chip.hpp"

namespace sluice {
namespace {

constexpr u64 kCpuTileCells = 32;
constexpr u64 kGpuTileCells = 256;
constexpr u64 kCpuTileSamples = u64{1} << 16U;
constexpr u64 kGpuTileSamples = u64{1} << 24U;

// Whole frames are one long row, which leaves no lanes over. They are taken if the halo stays small beside the tile.
u64 cpu_tile_cells(u64 cells, u64 widest) {
  return cells <= std::max(kCpuTileCells, kCpuTileSamples / saturating_mul(8, widest)) ? cells : kCpuTileCells;
}

}  // namespace

Boxcars::Boxcars(std::vector<u64> widths, const std::vector<double>& variances, const std::vector<u64>& group_ends,
                 u64 cells, u64 most_frames, bool on_gpu)
    : widths_(std::move(widths)),
      cells_(cells),
      rungs_(ceil_div(std::bit_width(widths_.back()), 2)),
      tile_cells_(on_gpu ? std::min(cells, kGpuTileCells) : cpu_tile_cells(cells, widths_.back())),
      tile_frames_(
          std::min(most_frames, std::max((on_gpu ? kGpuTileSamples : kCpuTileSamples) / tile_cells_, widths_.back()))) {
  std::vector<BoxcarStep> steps;
  for (u32 tag = 0; tag < widths_.size(); ++tag) {
    u64 frame = (widths_.back() / 2) - (widths_[tag] / 2);
    for (u64 left = widths_[tag]; left != 0;) {
      const u64 rung = (std::bit_width(left) - 1) / 2;
      steps.push_back({frame, 0, static_cast<std::uint8_t>(tag), static_cast<std::uint8_t>(rung), 0});
      frame += frames_of_rung(rung);
      left -= frames_of_rung(rung);
    }
    steps.back().scale = static_cast<float>(1 / std::sqrt(variances[tag]));
    if (tag + 1 != group_ends[groups()]) continue;
    steps.back().ends_group = 1;
    first_steps_.push_back(static_cast<u32>(steps.size()));
  }
  std::vector<u64> places;
  places.reserve(steps.size());
  for (const BoxcarStep& step : steps) places.push_back((step.rung * rung_size()) + (step.frame * tile_cells_));
  for (const auto bytes : {std::as_bytes(std::span(steps)), std::as_bytes(std::span(places))})
    table_.insert(table_.end(), bytes.begin(), bytes.end());
}

void Boxcars::run(const Queue& queue, const BoxcarWork& work, const std::byte* constants, std::byte* scratch) const {
  if constexpr (kWithCuda) {
    const BoxcarLadder ladder{reinterpret_cast<const BoxcarStep*>(constants),
                              first_steps_.back(),
                              static_cast<u32>(rungs_),
                              widths_.back(),
                              groups(),
                              cells_};
    if (queue.on_gpu() && run_boxcars_on_chip(queue, ladder, work)) return;
  }
  const u64 across = ceil_div(cells_, tile_cells_);
  const u64 down = ceil_div(work.end - work.begin, tile_frames_);
  const u64 frames = ceil_div(work.end - work.begin, down);
  queue.crew().share_out(across * down, [&](u64 index, u64 worker) {
    BoxcarWork tile = work;
    tile.begin = std::min(work.begin + (index / across * frames), work.end);
    tile.end = std::min(tile.begin + frames, work.end);
    tile.output += (tile.begin - work.begin) * groups() * cells_;
    tile.winners += (tile.begin - work.begin) * groups() * cells_;
    run_tile(queue, tile, index % across * tile_cells_, constants,
             reinterpret_cast<float*>(scratch + (worker * scratch_bytes())));
  });
}

void Boxcars::run_tile(const Queue& queue, const BoxcarWork& tile, u64 left, const std::byte* constants,
                       float* ladder) const {
  // A tile of whole frames is one long row, which keeps the lanes full however few the cells.
  const auto grid = [&](u64 frames, u64 pitch, u64 cost) {
    return tile_cells_ == pitch ? Grid{1, frames * pitch, cost}
                                : Grid{frames, std::min(tile_cells_, cells_ - left), cost};
  };
  const u64 frames = tile.end - tile.begin + widths_.back() - 1;
  const auto origin = static_cast<i64>(((tile.begin - (widths_.back() / 2)) * cells_) + left);
  run_grid(queue, grid(frames, cells_, 1),
           FillLowestRung{tile.input, size_of(tile.input.stored()), origin, static_cast<i64>(tile.frames * cells_),
                          cells_, ladder, tile_cells_});
  for (u64 rung = 1; rung < rungs_; ++rung) {
    float* upper = ladder + (rung * rung_size());
    run_grid(queue, {1, (frames + 1 - frames_of_rung(rung)) * tile_cells_, 4},
             ClimbRung{upper - rung_size(), frames_of_rung(rung - 1) * tile_cells_, upper});
  }
  const auto* all_steps = reinterpret_cast<const BoxcarStep*>(constants);
  const auto* places = reinterpret_cast<const u64*>(all_steps + first_steps_.back());
  for (u64 group = 0; group < groups(); ++group) {
    const u32 steps = first_steps_[group + 1] - first_steps_[group];
    run_grid(queue, grid(tile.end - tile.begin, groups() * cells_, steps),
             PickBestBoxcar{all_steps + first_steps_[group], places + first_steps_[group], steps, ladder, tile_cells_,
                            tile.output + (group * cells_) + left, tile.winners + (group * cells_) + left,
                            groups() * cells_});
  }
}

}  // namespace sluice
