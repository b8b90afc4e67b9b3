// Turns one input's columns into hits, a batch at a time.
#pragma once

#include "sluice/pipeline/block_writer.hpp"
#include "sluice/stages/sources/hits/hit_keys.hpp"

namespace sluice {

// What a batch of rows turned out to hold.
struct HitBatch {
  u64 kept = 0;
  u64 earliest = kUnbounded;  // tick, of those that are kept
  u64 end = 0;                // the tick after the latest
  bool is_sorted = true;
  u64 late = 0;
  u64 strays = 0;           // rows whose time or position is impossible
  u64 first_stray = 0;      // its place in the batch
  std::string stray_cause;  // as in "'pmt' is 31, and must be ..."

  // Counts those that were left out.
  void report_to(BlockWriter& writer) const;
};

// What a decoder remembers of its input.
struct HitProgress {
  i64 latest = -1;                  // tick
  std::optional<i64> latest_count;  // of a counter that wraps, with its turns added
  i64 longest_step = 0;
  std::optional<i64> doubted;  // the tick of the last hit, if that leapt far ahead
};

class HitDecoder {
 public:
  // With `doubts_leaps`, one wild time does not make all the hits that follow it late.
  HitDecoder(const StreamInfo& stream, const HitClock& clock, bool doubts_leaps = false)
      : shape_(stream.frame_shape()), clock_(clock), doubts_leaps_(doubts_leaps) {}

  // Finds each row's tick and cell. `views` are those of `columns`. A hit before `not_before` is late.
  HitBatch place(const HitColumns& columns, std::span<const ColumnView> views, u64 count, u64 not_before = 0);
  // After place(): the hits that it kept, in order of time, as BlockWriter::wrote_rows() takes them.
  void make_rows(const HitBatch& batch, std::span<const ColumnView> views, const TableInfo& table,
                 std::vector<Number>& rows);
  // With a bound on disorder: any hit to come that lies before this tick is late.
  [[nodiscard]] u64 complete_before() const {
    return saturating_sub(static_cast<u64>(std::max<i64>(progress.latest, 0)), clock_.disorder.value_or(kUnbounded));
  }

  HitProgress progress;

 private:
  void read_ticks(const ColumnView& column, u64 count);
  void unwrap();
  void read_cells(std::span<const ColumnView> columns, u64 count);
  void advance_to(i64 tick);
  [[nodiscard]] std::string describe_stray(const HitColumns& columns, std::span<const ColumnView> views, u64 row) const;

  std::vector<u64> shape_;
  HitClock clock_;
  bool doubts_leaps_;
  // For each row of the batch. A row that is left out has a negative tick.
  std::vector<i64> ticks_;
  std::vector<u64> cells_;
  std::vector<u32> order_;
};

}  // namespace sluice
