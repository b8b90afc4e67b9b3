#include "sluice/stages/sources/hits/hit_decoder.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <ranges>

namespace sluice {
namespace {

constexpr i64 kNoWholeNumber = std::numeric_limits<i64>::min();
constexpr i64 kLastTick = std::numeric_limits<i64>::max() - (i64{1} << 61U);  // stages add their windows to it

// Calls `use` with each of these rows' number in the list, and its value.
template <class Rows, class Use>
void for_each_value(const ColumnView& column, const Rows& rows, const Use& use) {
  visit_sample_type(column.type, [&, first = column.first, stride = column.stride]<class T>(T) {
    for (u64 place = 0; const u64 row : rows) {
      T value;
      std::memcpy(&value, first + (row * stride), sizeof value);
      use(place++, value);
    }
  });
}

template <class T>
i64 as_whole(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::abs(value) < 0x1p63 && value == std::rint(value) ? static_cast<i64>(value) : kNoWholeNumber;
  } else {
    return std::in_range<i64>(+value) ? static_cast<i64>(+value) : kNoWholeNumber;
  }
}

void read_whole(const ColumnView& column, u64 count, std::vector<i64>& into) {
  into.resize(count);
  for_each_value(column, std::views::iota(u64{0}, count),
                 [wholes = into.data()](u64 row, auto value) { wholes[row] = as_whole(value); });
}

}  // namespace

void HitBatch::report_to(BlockWriter& writer) const {
  if (late != 0) {
    writer.incident("late_hits",
                    "leaving out a hit that came too late; a higher 'disorder' waits longer. Any more are only counted",
                    late);
  }
  if (strays != 0)
    writer.incident("stray_hits", fmt::format("leaving out a hit: {}. Any more are only counted", stray_cause), strays);
}

void HitDecoder::read_ticks(const ColumnView& column, u64 count) {
  if (!clock_.resolution) return read_whole(column, count, ticks_);
  ticks_.resize(count);
  for_each_value(column, std::views::iota(u64{0}, count), [&](u64 row, auto value) {
    ticks_[row] = as_whole(std::rint(static_cast<long double>(value) / *clock_.resolution));
  });
}

// A count belongs to the turn that puts it nearest to the latest. In sorted hits, every step back is a new turn.
void HitDecoder::unwrap() {
  const auto turn = static_cast<i64>(*clock_.wrap);
  const i64 furthest_ahead = clock_.disorder == 0U ? turn : turn / 2;
  for (i64& count : ticks_) {
    if (count < 0 || count >= turn || progress.latest_count > kLastTick - turn) {
      count = kNoWholeNumber;
      continue;
    }
    const i64 latest = progress.latest_count.value_or(count);
    const i64 ahead = (count + turn - (latest % turn)) % turn;
    count = latest + (ahead <= furthest_ahead ? ahead : ahead - turn);
    progress.latest_count = std::max(latest, count);
  }
}

void HitDecoder::read_cells(std::span<const ColumnView> columns, u64 count) {
  cells_.assign(count, 0);
  for (size_t axis = 0; axis < shape_.size(); ++axis) {
    for_each_value(columns[axis], std::views::iota(u64{0}, count),
                   [length = shape_[axis], cells = cells_.data(), ticks = ticks_.data()](u64 row, auto value) {
                     const auto index = static_cast<u64>(as_whole(value));
                     cells[row] = (cells[row] * length) + index;
                     if (index >= length) ticks[row] = kNoWholeNumber;
                   });
  }
}

// A leap that is far longer than any step so far counts only once the next hit has leapt too.
void HitDecoder::advance_to(i64 tick) {
  constexpr i64 kLeap = 1024;
  const std::optional<i64> doubted = std::exchange(progress.doubted, std::nullopt);
  if (doubts_leaps_ && (tick - progress.latest) / kLeap >= progress.longest_step) {
    progress.doubted = tick;
    if (!doubted) return;
    tick = std::min(tick, *doubted);
  }
  if (progress.latest >= 0) progress.longest_step = std::max(progress.longest_step, tick - progress.latest);
  progress.latest = std::max(progress.latest, tick);
}

HitBatch HitDecoder::place(const HitColumns& columns, std::span<const ColumnView> views, u64 count, u64 not_before) {
  read_ticks(views[0], count);
  if (clock_.wrap) unwrap();
  read_cells(views.subspan(1), count);
  HitBatch batch;
  u64 earliest = kUnbounded;
  u64 end = 0;
  bool is_sorted = true;
  const bool is_bounded = clock_.disorder.has_value();
  for (const i64 offset = clock_.offset; i64 & tick : ticks_) {
    if (tick == kNoWholeNumber || __builtin_add_overflow(tick, offset, &tick) || tick < 0 || tick > kLastTick) {
      if (batch.strays++ == 0) batch.first_stray = static_cast<u64>(&tick - ticks_.data());
      tick = -1;
      continue;
    }
    const auto own = static_cast<u64>(tick);
    if (own < not_before || (is_bounded && own < complete_before())) {
      ++batch.late;
      tick = -1;
      continue;
    }
    if (is_bounded) advance_to(tick);
    is_sorted = is_sorted && own + 1 >= end;
    earliest = std::min(earliest, own);
    end = std::max(end, own + 1);
  }
  batch.kept = count - batch.late - batch.strays;
  batch.earliest = earliest;
  batch.end = end;
  batch.is_sorted = is_sorted;
  if (batch.strays != 0) batch.stray_cause = describe_stray(columns, views, batch.first_stray);
  return batch;
}

std::string HitDecoder::describe_stray(const HitColumns& columns, std::span<const ColumnView> views, u64 row) const {
  std::string subject;
  long double number = 0;
  const auto look_at = [&](size_t part) {
    for_each_value(views[part], std::array{row}, [&](u64 /*place*/, auto value) {
      subject = fmt::format("'{}' is {}", columns.parts[part].column, +value);
      number = value;
    });
  };
  for (size_t axis = 0; axis < shape_.size(); ++axis) {
    look_at(1 + axis);
    if (static_cast<u64>(as_whole(number)) >= shape_[axis])
      return fmt::format("{}, and 'shape' allows whole numbers from 0 to {}", subject, shape_[axis] - 1);
  }
  look_at(0);
  if (!std::isfinite(number)) return subject + ", which is no time";
  if (!clock_.resolution && number != std::rint(number))
    return subject + ", which is no whole tick; 'resolution' says how much of the column makes one";
  if (clock_.wrap && (number < 0 || number >= *clock_.wrap))
    return fmt::format("{}, and 'wrap' allows 0 to {}", subject, *clock_.wrap - 1);
  return fmt::format("{}, which is not within ticks 0 to {}; 'offsets' moves the times", subject, kLastTick);
}

void HitDecoder::make_rows(const HitBatch& batch, std::span<const ColumnView> views, const TableInfo& table,
                           std::vector<Number>& rows) {
  const size_t row_size = 2 + table.columns.size();
  rows.resize(batch.kept * row_size);
  const auto fill = [&](const auto& order) {
    for (Number* to = rows.data(); const u64 row : order) {
      to[0].integer = ticks_[row];
      to[1].integer = cells_[row];
      to += row_size;
    }
    for (size_t field = 0; field < table.columns.size(); ++field) {
      for_each_value(views[1 + shape_.size() + field], order,
                     [row_size, to = rows.data() + 2 + field, is_real = is_float(table.columns[field].type)](
                         u64 place, auto value) {
                       to[place * row_size].integer =
                           (is_real ? number(static_cast<double>(value)) : number(value)).integer;
                     });
    }
  };
  if (batch.kept == 0) return;
  if (batch.is_sorted && batch.kept == ticks_.size()) return fill(std::views::iota(u64{0}, batch.kept));
  order_.clear();
  for (u32 row = 0; row < ticks_.size(); ++row) {
    if (ticks_[row] >= 0) order_.push_back(row);
  }
  std::ranges::stable_sort(order_, {}, [&](u32 row) { return ticks_[row]; });
  fill(order_);
}

}  // namespace sluice
