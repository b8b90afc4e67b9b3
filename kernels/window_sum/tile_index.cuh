// Moves the tile of a window sum between an array and a GPU's shared memory. All the threads of a block do it together.
//
// Rows may begin at any alignment and go round a seam, so a warp moves 32 neighbouring values at a time and not
// vectors. Finding a value's place would cost more than its sums, so it is found once for each row, and once for many
// values.
#pragma once

#include "sluice/kernels/device/tile_tuning.hpp"
#include "sluice/kernels/window_sum/sum_tuning.hpp"
#include "sluice/kernels/window_sum/sweeps.cuh"

namespace sluice {

// Where a tile lies in one array. In shared memory it is followed by a number for each row.
struct alignas(16) TileIndex {
  static constexpr u32 kNoRow = UINT32_MAX;  // in a target. A source gives some other row, which spares a test.

  TileColumns columns;
  u64 first_row;  // in the array; the rows' numbers count from it
  u32 rows;

  __host__ __device__ static u32 slices_for(u32 most_rows) { return (most_rows + kWarpSize - 1) / kWarpSize; }
  __host__ __device__ static u32 bytes_for(u32 most_rows) {
    return sizeof(TileIndex) + (slices_for(most_rows) * kWarpSize * sizeof(u32));
  }

  [[nodiscard]] __device__ const u32* numbers() const { return reinterpret_cast<const u32*>(this + 1); }

  // For one warp. Slice 0 is the columns, and each later one some rows.
  __device__ void fill(const TiledArray& array, TileNumber tile, u32 slice, bool is_target) {
    const TileRegion region = array.region_of(tile);
    if (slice == 0) {
      if (threadIdx.x % kWarpSize == 0)
        *this = {array.columns_of(region, is_target ? array.across.stride : array.pitch()),
                 region.outer * array.down.length, region.rows};
      return;
    }
    const u32 number = ((slice - 1) * kWarpSize) + (threadIdx.x % kWarpSize);
    const TileRow row = array.row_of(region, number);
    reinterpret_cast<u32*>(this + 1)[number] =
        number < region.rows && (!is_target || array.down.has(row.position))
            ? (static_cast<u32>(row.outer - region.outer) * array.down.length) + array.down.index_of(row.position)
        : is_target ? kNoRow
                    : 0;
  }
};

// Where a column of a tile lies in its row of the array.
struct ColumnPlace {
  u64 index;
  u32 to_seam;

  __device__ ColumnPlace(const TileColumns& columns, u64 length, u32 column)
      : index(columns.first_index + column - columns.begin) {
    auto left = static_cast<int>(columns.seam - column);
#pragma unroll 1
    for (; left <= 0; index -= length) left += static_cast<int>(min(length, u64{TileColumns::kFar}));
    to_seam = static_cast<u32>(left);
  }
};

// The compiler would take several instructions over each address, and work it out afresh for each access. These three
// keep it from that.
template <class T>
__device__ T* kept(T* address) {
  asm volatile("" : "+l"(address));
  return address;
}

template <class T>
__device__ T* rows_after(T* first, u32 rows, u32 row_bytes) {
  T* address = nullptr;
  asm("mad.wide.u32 %0, %1, %2, %3;" : "=l"(address) : "r"(rows), "r"(row_bytes), "l"(first));
  return address;
}

// All of a warp must call it.
__device__ inline std::byte* kept_shared(void* address) {
  return static_cast<std::byte*>(
      __cvta_shared_to_generic(__shfl_sync(kWholeWarp, static_cast<u32>(__cvta_generic_to_shared(address)), 0)));
}

// One of the values that a thread moves at once.
template <class T>
struct TileLane {
  T* element;
  bool exists;      // in the array
  u32 first_place;  // in the tile: that of the thread's first value, and the distance from there
  u32 distance;
  bool is_in_tile;
};

// A thread takes one column of several rows. A source has every lane, since its rows and columns all go round.
template <u32 Lanes, class T, class Move>
__device__ void share_out_columns(const TiledArray& array, const TileIndex& index, T* data, const Move& move) {
  const TileColumns columns = index.columns;
  const u32 rows = index.rows;
  const u32 pitch = array.pitch();
  const u64 length = array.across.length;
#pragma unroll 1
  for (u32 item = threadIdx.x; item < (rows + Lanes - 1) / Lanes * pitch; item += blockDim.x) {
    const u32 top = array.by_pitch.quotient(item) * Lanes;
    const u32 column = item - (top / Lanes * pitch);
    const bool has_column = column - columns.begin < columns.end - columns.begin;
    T* first = kept(data + ColumnPlace(columns, length, column).index);
    u32 numbers[Lanes];
    load_aligned<Lanes>(index.numbers() + top, numbers);
    move([&](u32 lane) {
      return TileLane<T>{rows_after(first, numbers[lane], static_cast<u32>(length * sizeof(T))),
                         std::is_const_v<T> || (has_column && numbers[lane] != TileIndex::kNoRow),
                         (top * pitch) + column, lane * pitch, lane < rows - top};
    });
  }
}

// A warp takes a run of columns in one row, up to each seam in turn.
template <u32 Lanes, class T, class Move>
__device__ void share_out_runs(const TiledArray& array, const TileIndex& index, T* data, const Move& move) {
  const TileColumns columns = index.columns;
  const u32 rows = index.rows;
  const u32 pitch = array.pitch();
  const u64 length = array.across.length;
  constexpr u32 kRun = Lanes * kWarpSize;
  const u32 runs = (pitch + kRun - 1) / kRun;
#pragma unroll 1
  for (u32 row = 0, run = threadIdx.x / kWarpSize;; run += blockDim.x / kWarpSize) {
#pragma unroll 1
    for (; run >= runs; run -= runs) ++row;
    if (row >= rows) return;
    const u32 number = index.numbers()[row];
    const u32 end = min((run + 1) * kRun, pitch);
#pragma unroll 1
    for (u32 begin = max(run * kRun, columns.begin); begin < end;) {
      const bool exists = number != TileIndex::kNoRow && begin < columns.end;
      const ColumnPlace place(columns, length, exists ? begin : columns.begin);
      const u32 next = exists && place.to_seam < columns.end - begin ? min(begin + place.to_seam, end) : end;
      const u32 column = begin + (threadIdx.x % kWarpSize);
      const int existing = exists ? static_cast<int>(min(next, columns.end) - column) : 0;
      T* first = kept(data + (number * length) + place.index + (threadIdx.x % kWarpSize));
      move([&](u32 lane) {
        const auto offset = static_cast<int>(lane * kWarpSize);
        return TileLane<T>{first + offset, offset < existing, (row * pitch) + column, lane * kWarpSize,
                           offset < static_cast<int>(next - column)};
      });
      begin = next;
    }
  }
}

// Calls `move(lane_at)` for each thread's share of a tile, where `lane_at(n)` gives its nth TileLane.
template <u32 Lanes, class T, class Move>
__device__ void share_out_tile(const TiledArray& array, const TileIndex& index, T* data, const Move& move) {
  data += index.first_row * array.across.length;
  if (array.pitch() < Lanes * kWarpSize && array.across.length <= UINT32_MAX / sizeof(T)) {
    share_out_columns<Lanes>(array, index, data, move);
  } else {
    share_out_runs<Lanes>(array, index, data, move);
  }
}

template <class Sum>
inline constexpr u32 kMovedAtOnce = 64 / sizeof(Sum);

// What the array lacks becomes 0, or some other sample.
template <class T, class Sum>
__device__ void stage_plain(const TileSource& source, const TileIndex& index, Sum* to) {
  constexpr u32 kLanes = kMovedAtOnce<Sum>;
  share_out_tile<kLanes>(source.array, index, reinterpret_cast<const T*>(source.reader.data), [&](const auto& lane_at) {
    std::conditional_t<sizeof(T) < sizeof(int), int, T> samples[kLanes];
#pragma unroll
    for (u32 lane = 0; lane < kLanes; ++lane) samples[lane] = lane_at(lane).exists ? __ldg(lane_at(lane).element) : 0;
#pragma unroll
    for (u32 lane = 0; lane < kLanes; ++lane) {
      Sum* place = to + lane_at(lane).first_place + lane_at(lane).distance;
      if (lane_at(lane).is_in_tile) *place = static_cast<Sum>(samples[lane]);
    }
  });
}

// Steps look up their levels once for a vector, so here a thread takes neighbouring values.
template <class Sum>
__device__ void stage_vectors(const TileSource& source, const TileIndex& index, Sum* to) {
  constexpr u32 kLanes = kVectorLanes<Sum>;
  const auto& [reader, array] = source;
#pragma unroll 1
  for (u32 first = threadIdx.x * kLanes; first < index.rows * array.pitch(); first += blockDim.x * kLanes) {
    const u32 row = array.by_pitch.quotient(first);
    const u32 column = first - (row * array.pitch());
    const u32 number = index.numbers()[row];
    if (column >= index.columns.end) {
      store_aligned(PerLane<Sum, kLanes>{}, to + first);
      continue;
    }
    const u64 start = (index.first_row + number) * array.across.length;
    u32 done = 0;
#pragma unroll 1
    do {  // more than once only at a seam
      const ColumnPlace place(index.columns, array.across.length, column + done);
      const u32 count = min(kLanes - done, place.to_seam);
      const PerLane<Sum, kLanes> values = reader.template load<Sum, kLanes>(start + place.index, count);
      if (done == 0) {
        store_aligned(values, to + first);
      } else {
#pragma unroll
        for (u32 lane = 0; lane + 1 < kLanes; ++lane) {
          if (lane < count) to[first + done + lane] = values[lane];
        }
      }
      done += count;
    } while (done < kLanes && column + done < index.columns.end);
  }
}

// The usual types have code of their own.
template <class Sum>
__device__ void stage_tile(const TileSource& source, const TileIndex& index, Sum* to) {
  const auto holds = [&](SampleType type) { return source.reader.steps.count == 0 && source.reader.stored() == type; };
  if constexpr (std::is_integral_v<Sum>) {
    if (holds(SampleType::uint16)) return stage_plain<std::uint16_t>(source, index, to);
    if (holds(SampleType::int16)) return stage_plain<std::int16_t>(source, index, to);
    if (holds(SampleType::int32)) return stage_plain<std::int32_t>(source, index, to);
  } else {
    if (holds(SampleType::float32)) return stage_plain<float>(source, index, to);
  }
  if constexpr (std::is_same_v<Sum, std::int32_t>) {
    if (holds(SampleType::uint8)) return stage_plain<std::uint8_t>(source, index, to);
    if (holds(SampleType::int8)) return stage_plain<std::int8_t>(source, index, to);
  } else if constexpr (sizeof(Sum) == sizeof(u64)) {
    if (holds(std::is_integral_v<Sum> ? SampleType::int64 : SampleType::float64))
      return stage_plain<Sum>(source, index, to);
  }
  stage_vectors(source, index, to);
}

}  // namespace sluice
