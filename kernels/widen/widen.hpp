// Turns samples as a source gives them into samples that stages can read.
#pragma once

#include <cmath>

#include <limits>

#include "sluice/kernels/device/grid.hpp"

namespace sluice {

// Of 1, 2, 4 or 8 bits.
SLUICE_HOST_DEVICE inline u32 code_at(const std::uint8_t* bytes, u64 index, u32 bits, bool high_first) {
  const auto low_shift = static_cast<u32>(index * bits % 8);
  const u32 shift = high_first ? 8 - bits - low_shift : low_shift;
  return (bytes[index * bits / 8] >> shift) & ((1U << bits) - 1);
}

// Writes the values that `table` has for each byte of codes. A column is a byte; there is one row.
// Only the size of a byte's values matters, so they are moved as `Words` words.
template <class Word, u32 Words>
struct Unpack {
  static constexpr u32 kEntryBytes = Words * sizeof(Word);
  static constexpr u32 kGpuLanes = kEntryBytes >= 16 ? 1 : 16 / kEntryBytes;

  struct alignas(kEntryBytes < 16 ? kEntryBytes : 16) Entry {
    PerLane<Word, Words> words;
  };

  const std::uint8_t* bytes;
  const Entry* table;
  Word* to;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 /*row*/, u64 first) const {
    const auto codes = load_vector<Lanes>(bytes + first);
    PerLane<Word, Lanes * Words> values;
    for (u32 lane = 0; lane < Lanes; ++lane) {
      const Entry entry = table[codes[lane]];
      for (u32 word = 0; word < Words; ++word) values[(lane * Words) + word] = entry.words[word];
    }
    store(values, to + (first * Words));
  }
};

// Tables in order of time. Each is the number of its first frame, then the four lists of a RowScales.
struct ScaleTables {
  const std::byte* data;
  u64 count;
  u64 cells;

  SLUICE_HOST_DEVICE static u64 bytes_of_one(u64 cells) { return sizeof(u64) + (4 * cells * sizeof(float)); }

  [[nodiscard]] SLUICE_HOST_DEVICE const std::byte* at(u64 table) const { return data + (table * bytes_of_one(cells)); }
  [[nodiscard]] SLUICE_HOST_DEVICE u64 first_frame(u64 table) const { return *reinterpret_cast<const u64*>(at(table)); }
  [[nodiscard]] SLUICE_HOST_DEVICE const float* lists(u64 table) const {
    return reinterpret_cast<const float*>(at(table) + sizeof(u64));
  }

  // The last that begins no later than this frame.
  [[nodiscard]] SLUICE_HOST_DEVICE u64 holding(u64 frame) const {
    u64 table = 0;
    for (u64 left = count; left > 1; left -= left / 2) table += first_frame(table + (left / 2)) <= frame ? left / 2 : 0;
    return table;
  }
};

// A row of the grid is a frame, and a column is a cell.
struct ScaleRows {
  static constexpr u32 kGpuLanes = 4;

  AnySamples stored;
  const float* levels;  // for codes of under a byte
  u32 bits;
  bool high_first;
  ScaleTables tables;
  u64 first_frame;
  float* to;
  u64* nans = nullptr;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 column) const {
    const u64 cells = tables.cells;
    const u64 first = (row * cells) + column;
    PerLane<float, Lanes> values = load<Lanes>(first);
    if (tables.count != 0) {
      const float* zeros = tables.lists(tables.holding(first_frame + row)) + column;
      const float* scales = zeros + cells;
      const float* offsets = scales + cells;
      const float* weights = offsets + cells;
      for (u32 lane = 0; lane < Lanes; ++lane)
        values[lane] = (((values[lane] - zeros[lane]) * scales[lane]) + offsets[lane]) * weights[lane];
    }
    // The two devices make NaNs with different bits.
    u32 found = 0;
    for (u32 lane = 0; lane < Lanes; ++lane) {
      const bool is_nan = std::isnan(values[lane]);
      found += is_nan ? 1 : 0;
      values[lane] = is_nan ? std::numeric_limits<float>::quiet_NaN() : values[lane];
    }
    if (nans != nullptr) tally(nans, found);
    store(values, to + first);
  }

  template <u32 Lanes>
  [[nodiscard]] SLUICE_HOST_DEVICE PerLane<float, Lanes> load(u64 first) const {
    if (bits >= 8) return stored.load<float, Lanes>(first);
    PerLane<float, Lanes> values;
    for (u32 lane = 0; lane < Lanes; ++lane)
      values[lane] =
          levels[code_at(reinterpret_cast<const std::uint8_t*>(stored.data), first + lane, bits, high_first)];
    return values;
  }
};

template <class Real>
struct FillWithNans {
  Real* to;
  u64 pitch;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 first) const {
    for (u32 lane = 0; lane < Lanes; ++lane) to[(row * pitch) + first + lane] = std::numeric_limits<Real>::quiet_NaN();
  }
};

}  // namespace sluice
