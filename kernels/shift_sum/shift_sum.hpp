// Sums of shifted rows, level upon level: what dedispersion and the drift search both come down to.
#pragma once

#include <span>
#include <vector>

#include "sluice/kernels/device/device.hpp"

namespace sluice {

// A row's column c is the sum, in order, of column c + shift of each of these rows of the level below.
struct ShiftedRow {
  u32 row;
  i64 shift;
};
using RowRecipe = std::vector<ShiftedRow>;
using SumLevel = std::vector<RowRecipe>;

struct ColumnRange {
  i64 least = 0;
  i64 most = 0;
};

// The input columns that output column 0 reads. The lowest level comes first.
ColumnRange columns_read(const std::vector<SumLevel>& levels);

// A row as the kernels see it.
struct RowSum {
  u64 output;
  u64 first_term;
  u32 terms;
  u32 extra_columns;  // because the level above reads it at several shifts
};

// One level of one run. Kernels work on whole strips of columns, and so read and write past a row's end.
struct LevelSums {
  static constexpr u64 kStrip = 256;

  const RowSum* rows;
  u64 row_count;
  const i64* terms;  // offsets into `input`
  const float* input;
  float* output;
  u64 columns;
  u64 most_extra_columns;
  const u64* wanted;  // if set, nothing is done unless it holds more than 0
};

void sum_level_on_cpu(Crew& crew, const LevelSums& sums);
void sum_level_on_gpu(const Queue& queue, const LevelSums& sums);

class ShiftSums {
 public:
  // Each input row has LevelSums::kStrip readable columns after the last that counts.
  ShiftSums(const std::vector<SumLevel>& levels, u64 input_pitch, u64 most_columns);

  // For one run: as many columns as keep the working rows to about this many bytes.
  static u64 columns_within(u64 bytes, const std::vector<SumLevel>& levels);

  [[nodiscard]] std::span<const std::byte> constants() const { return table_; }
  [[nodiscard]] u64 scratch_bytes() const {
    return padded(std::min<u64>(levels_.size() - 1, 2) * level_size_ * sizeof(float));
  }
  [[nodiscard]] u64 output_pitch() const { return output_pitch_; }

  struct Run {
    const float* input;
    u64 columns;
    float* output;
    const u64* wanted = nullptr;
  };
  void run(const Queue& queue, const Run& run, const std::byte* constants, std::byte* scratch) const;

  // For kernels of other sample types, which take the place of run().
  struct Level {
    u64 first_row;
    u64 rows;
    u64 most_extra_columns;
  };
  [[nodiscard]] std::span<const Level> levels() const { return levels_; }
  [[nodiscard]] u64 level_size() const { return level_size_; }
  static const RowSum* rows_in(const std::byte* constants, const Level& level) {
    return reinterpret_cast<const RowSum*>(constants) + level.first_row;
  }
  [[nodiscard]] const i64* terms_in(const std::byte* constants) const {
    return reinterpret_cast<const i64*>(constants + terms_offset_);
  }

 private:
  std::vector<Level> levels_;
  u64 output_pitch_;
  u64 level_size_ = 0;  // of the largest below the top
  u64 terms_offset_ = 0;
  std::vector<std::byte> table_;  // every RowSum, then every term
};

}  // namespace sluice
