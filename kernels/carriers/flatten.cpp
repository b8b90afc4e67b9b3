#include "sluice/kernels/carriers/flatten_steps.hpp"

namespace sluice {
namespace flattening {
namespace {

struct Tables {
  Table<Spread> tiles;
  Table<Spread> joined;
  Table<Spread> bandpass;
  Table<Spread> blocks;
  Table<Spread> levels;
  TileShape* shapes;

  Tables(u64 frames, u64 channels, Carver& scratch) {
    const u64 block_count = ceil_div(channels, kFlattenBlock);
    const u64 tile_count = block_count * kTilesInBlock;
    const auto take = [&](u64 rows, u64 columns) {
      return Table<Spread>{scratch.take<Spread>(rows * columns), columns};
    };
    tiles = take(frames, tile_count);
    joined = take(1, tile_count);
    bandpass = take(1, tile_count);
    blocks = take(frames, block_count);
    levels = take(frames, block_count);
    shapes = scratch.take<TileShape>(tile_count);
  }
};

}  // namespace
}  // namespace flattening

u64 flatten_scratch_bytes(u64 frames, u64 most_channels) {
  Carver scratch;
  const flattening::Tables tables(frames, most_channels, scratch);
  return scratch.used();
}

void flatten(const Queue& queue, const Spectra& spectra, const CarrierCells& cells, std::byte* scratch) {
  using namespace flattening;
  constexpr u64 kMedianCost = 128;
  Carver carver(scratch);
  const Tables tables(cells.frames, cells.channels, carver);
  const Grid channels{1, tables.tiles.columns * kTile, cells.frames};
  const Grid tiles{cells.frames, tables.tiles.columns, kTile};
  const Grid bandpass{1, tables.tiles.columns, kMedianCost};
  const Grid blocks{cells.frames, tables.blocks.columns, kMedianCost};

  const JoinFrames join{{}, tables.tiles, cells.frames, tables.joined.items};
  const RunningMedians<kLevelBlocks> smooth_blocks{{}, tables.blocks, tables.levels, false};

  run_grid(queue, channels, LoadCells{spectra, cells});
  run_grid(queue, tiles, MeasureTiles{{}, cells, tables.tiles});
  run_grid(queue, bandpass, join);
  run_grid(queue, blocks, MeasureGains{{}, tables.tiles, tables.joined.items, tables.blocks});
  run_grid(queue, blocks, smooth_blocks);
  run_grid(queue, tiles, RemoveGains{{}, cells, tables.tiles, tables.levels});

  run_grid(queue, bandpass, join);
  run_grid(queue, bandpass, RunningMedians<kBandpassTiles>{{}, tables.joined, tables.bandpass, true});
  run_grid(queue, bandpass, ShapeTiles{{}, cells, tables.bandpass, tables.shapes});
  run_grid(queue, tiles, RemoveBandpass{{}, cells, tables.shapes});

  run_grid(queue, tiles, MeasureTiles{{}, cells, tables.tiles});
  run_grid(queue, blocks, MeasureBlocks{{}, tables.tiles, tables.blocks});
  run_grid(queue, blocks, smooth_blocks);
  run_grid(queue, channels, LevelFrames{cells, tables.levels});
}

}  // namespace sluice
