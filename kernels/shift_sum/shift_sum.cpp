#include "sluice/kernels/shift_sum/shift_sum.hpp"

#include <limits>

namespace sluice {
namespace {

constexpr ColumnRange kNoColumns{std::numeric_limits<i64>::max(), std::numeric_limits<i64>::min()};

void widen(ColumnRange& range, const ColumnRange& by, i64 shift) {
  range = {std::min(range.least, by.least + shift), std::max(range.most, by.most + shift)};
}

// For each row of each level, the columns of it that output column 0 needs. Every row must be used.
std::vector<std::vector<ColumnRange>> columns_needed(const std::vector<SumLevel>& levels) {
  std::vector<std::vector<ColumnRange>> needed(levels.size());
  needed.back().resize(levels.back().size());
  for (size_t level = levels.size() - 1; level > 0; --level) {
    needed[level - 1].assign(levels[level - 1].size(), kNoColumns);
    for (size_t row = 0; row < levels[level].size(); ++row) {
      for (const ShiftedRow& term : levels[level][row])
        widen(needed[level - 1][term.row], needed[level][row], term.shift);
    }
  }
  return needed;
}

// An odd number of cache lines, so that the rows do not all compete for the same sets of the cache.
u64 pitch_of(u64 columns) {
  return ceil_to(columns, LevelSums::kStrip) + 32;
}

}  // namespace

ColumnRange columns_read(const std::vector<SumLevel>& levels) {
  const std::vector<ColumnRange> lowest = columns_needed(levels).front();
  ColumnRange read;
  for (size_t row = 0; row < lowest.size(); ++row) {
    for (const ShiftedRow& term : levels[0][row]) widen(read, lowest[row], term.shift);
  }
  return read;
}

ShiftSums::ShiftSums(const std::vector<SumLevel>& levels, u64 input_pitch, u64 most_columns)
    : output_pitch_(pitch_of(most_columns)) {
  const auto needed = columns_needed(levels);
  std::vector<RowSum> rows;
  std::vector<i64> terms;
  for (size_t level = 0; level < levels.size(); ++level) {
    const auto column_zero_of = [&](u32 source) {
      if (level == 0) return static_cast<i64>(source * input_pitch);
      return static_cast<i64>(rows[levels_[level - 1].first_row + source].output) - needed[level - 1][source].least;
    };
    levels_.push_back({rows.size(), levels[level].size(), 0});
    u64 size = 0;
    for (size_t row = 0; row < levels[level].size(); ++row) {
      const auto [least, most] = needed[level][row];
      const auto extra = static_cast<u32>(most - least);
      rows.push_back({size, terms.size(), static_cast<u32>(levels[level][row].size()), extra});
      for (const ShiftedRow& term : levels[level][row]) terms.push_back(column_zero_of(term.row) + least + term.shift);
      size += pitch_of(most_columns + extra);
      levels_.back().most_extra_columns = std::max<u64>(levels_.back().most_extra_columns, extra);
    }
    if (level + 1 < levels.size()) level_size_ = std::max(level_size_, size + LevelSums::kStrip);
  }
  const auto append = [&](std::span<const std::byte> bytes) {
    table_.insert(table_.end(), bytes.begin(), bytes.end());
  };
  append(std::as_bytes(std::span(rows)));
  terms_offset_ = table_.size();
  append(std::as_bytes(std::span(terms)));
}

u64 ShiftSums::columns_within(u64 bytes, const std::vector<SumLevel>& levels) {
  u64 rows = 1;
  for (const SumLevel& level : levels) rows = std::max<u64>(rows, level.size());
  return std::max<u64>(bytes / sizeof(float) / rows / LevelSums::kStrip, 1) * LevelSums::kStrip;
}

void ShiftSums::run(const Queue& queue, const Run& run, const std::byte* constants, std::byte* scratch) const {
  const float* input = run.input;
  for (size_t index = 0; index < levels_.size(); ++index) {
    const Level& level = levels_[index];
    float* output =
        index + 1 == levels_.size() ? run.output : reinterpret_cast<float*>(scratch) + (index % 2 * level_size_);
    const LevelSums sums{rows_in(constants, level), level.rows, terms_in(constants), input, output, run.columns,
                         level.most_extra_columns,  run.wanted};
    if constexpr (kWithCuda) {
      if (queue.on_gpu()) sum_level_on_gpu(queue, sums);
    }
    if (!queue.on_gpu()) sum_level_on_cpu(queue.crew(), sums);
    input = output;
  }
}

}  // namespace sluice
