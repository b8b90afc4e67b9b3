#include <algorithm>

#include "sluice/kernels/base/simd.hpp"
#include "sluice/kernels/fir/fir.hpp"
#include "sluice/kernels/fir/fir_tuning.hpp"

namespace sluice {
namespace {

// Filters one tile after another. A few series make a tile of one long row; many make a row for each position.
template <class Value>
class CpuFir {
  using Tuning = FirTuning<Value>;
  static constexpr u32 kLanes = Tuning::kCpuLanes;

 public:
  explicit CpuFir(const FirPass& pass)
      : pass_(pass),
        shape_(pass.shape),
        is_narrow_(shape_.inner < Tuning::kCpuColumns || (shape_.taps - 1) * shape_.inner <= Tuning::kCpuStrip),
        rows_(is_narrow_ ? 1 : shape_.outputs()),
        columns_(is_narrow_ ? shape_.outputs() * shape_.inner : shape_.inner),
        tile_columns_(is_narrow_ ? Tuning::kCpuStrip : Tuning::kCpuColumns),
        tiles_across_(ceil_div(columns_, tile_columns_)),
        tiles_down_(ceil_div(rows_, Tuning::kCpuRows)) {}

  void run(Crew& crew) const {
    crew.share_out(shape_.outer * tiles_down_ * tiles_across_, [&](u64 tile, u64 /*worker*/) {
      const u64 band = tile / tiles_across_;
      filter_tile(band / tiles_down_, band % tiles_down_ * Tuning::kCpuRows, tile % tiles_across_ * tile_columns_);
    });
  }

 private:
  void filter_tile(u64 outer, u64 top, u64 left) const {
    alignas(64) std::array<Value, Tuning::kCpuRows * Tuning::kCpuColumns> sums;
    alignas(64) std::array<Value, std::max(Tuning::kCpuStrip + Tuning::kCpuHalo,
                                           (Tuning::kCpuRows + Tuning::kCpuTaps) * Tuning::kCpuColumns)>
        tile;
    const u64 inner = shape_.inner;
    const Patch outputs{(((outer * shape_.outputs()) + top) * inner) + left,
                        static_cast<u32>(std::min(columns_ - left, tile_columns_)),
                        static_cast<u32>(std::min<u64>(rows_ - top, Tuning::kCpuRows)), inner};
    const u64 taps_at_once = is_narrow_ ? (Tuning::kCpuHalo / inner) + 1 : Tuning::kCpuTaps;
    for (u64 done = 0; done < shape_.taps; done += taps_at_once) {
      const auto taps = static_cast<u32>(std::min(shape_.taps - done, taps_at_once));
      Patch inputs = outputs;
      inputs.first = (((outer * shape_.length) + top + shape_.taps - done - taps) * inner) + left;
      is_narrow_ ? inputs.columns += (taps - 1) * static_cast<u32>(inner) : inputs.rows += taps - 1;
      read_patch(pass_.from, inputs, tile.data(), tile_columns_);
      // Whole runs of lanes are summed, so what lies past the last column must be numbers too.
      for (u64 row = 0; outputs.columns % kLanes != 0 && row < inputs.rows; ++row)
        std::fill_n(&tile[(row * tile_columns_) + inputs.columns], kLanes - (outputs.columns % kLanes), Value{});
      add_taps({reinterpret_cast<const Value*>(pass_.taps) + done, taps, done == 0, is_narrow_ ? inner : tile_columns_},
               outputs, tile.data(), sums.data());
    }
    write_patch(pass_.to, outputs, sums.data(), tile_columns_);
  }

  struct Taps {
    const Value* weights;
    u32 count;
    bool are_first;
    u64 spacing;  // in the tile
  };

  void add_taps(const Taps& taps, const Patch& outputs, const Value* tile, Value* sums) const {
    with_widest_simd([=, pitch = tile_columns_] {
      for (u32 column = 0; column < outputs.columns; column += kLanes) {
        for (u64 row = 0; row < outputs.rows; ++row)
          add_to_lanes(taps, tile + (row * pitch) + column, sums + (row * pitch) + column);
      }
    });
  }

  static void add_to_lanes(const Taps& taps, const Value* oldest, Value* sums) {
    PerLane<Value, kLanes> held;
    const Value* earlier = taps.are_first ? kZeros.data() : sums;
    for (u32 lane = 0; lane < kLanes; ++lane) held[lane] = earlier[lane];
    for (u32 tap = 0; tap < taps.count; ++tap) {
      const Value* samples = oldest + ((taps.count - 1 - tap) * taps.spacing);
      for (u32 lane = 0; lane < kLanes; ++lane) held[lane] = add_product(held[lane], taps.weights[tap], samples[lane]);
    }
    for (u32 lane = 0; lane < kLanes; ++lane) sums[lane] = held[lane];
  }

  alignas(64) static constexpr PerLane<Value, kLanes> kZeros{};

  const FirPass& pass_;
  FirShape shape_;
  bool is_narrow_;
  u64 rows_;  // of the outputs at one place on `outer`
  u64 columns_;
  u64 tile_columns_;
  u64 tiles_across_;
  u64 tiles_down_;
};

}  // namespace

void run_fir(const Queue& queue, const FirPass& pass) {
  if (pass.shape.outer == 0 || pass.shape.length < pass.shape.taps) return;
  if constexpr (kWithCuda) {
    if (queue.on_gpu()) return run_fir_on_gpu(queue, pass);
  }
  visit_value_type(pass.type, [&]<class Value>(Value) {
    if constexpr (!std::is_same_v<Value, float>) CpuFir<Value>(pass).run(queue.crew());
  });
}

}  // namespace sluice
