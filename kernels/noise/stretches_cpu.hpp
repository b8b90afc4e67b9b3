// Stretches on the CPU. A task goes down a band of series in strips, so that the band's terms stay in the cache.
#pragma once

#include "sluice/kernels/base/simd.hpp"
#include "sluice/kernels/device/atomics.hpp"
#include "sluice/kernels/device/prefetch.hpp"
#include "sluice/kernels/device/tile.hpp"
#include "sluice/kernels/noise/stretches.hpp"

namespace sluice {

// A row is one position of one `outer`.
template <class Op>
class CpuStretchTask {
 public:
  using Value = typename Op::Value;

  CpuStretchTask(const StretchPass& pass, const Op& op, u64 left, u64 columns)
      : pass_(pass),
        stretches_(pass.stretches),
        op_(op),
        left_(left),
        columns_(columns),
        top_(cursor_at(stretches_.begin)) {}

  void run(u64 row, u64 end) {
    const Tiling& tiling = stretches_.tiling;
    alignas(64) std::array<Value, kStripSamples> strip;
    const u64 strip_rows = columns_ == tiling.inner ? kStripSamples / columns_ : 1;
    const bool writes_directly = pass_.to.holds<Value>();
    const u64 bytes = size_of(pass_.from.type);
    const SampleReader reader(pass_.from.type, pass_.from.data);
    outer_ = row / stretches_.written();
    at_ = cursor_at(stretches_.begin + (row % stretches_.written()));
    while (row < end) {
      const u64 adjoining = stretches_.written() == tiling.length ? strip_rows : stretches_.end - at_.position;
      const u64 rows = std::min({strip_rows, end - row, adjoining});
      const u64 from = (((outer_ * tiling.length) + at_.position) * tiling.inner) + left_;
      const u64 to = (row * tiling.inner) + left_;
      if (columns_ != tiling.inner) prefetch(pass_.from.data, (from + (2 * tiling.inner)) * bytes, columns_ * bytes);
      change(reader.view(from, rows * columns_, strip.data()), rows,
             writes_directly ? reinterpret_cast<Value*>(pass_.to.data) + to : strip.data());
      if (!writes_directly) pass_.to.write(to, rows * columns_, strip.data());
      row += rows;
    }
  }

 private:
  static constexpr u32 kLanes = 16;

  struct Cursor {
    u64 position;
    u64 stretch;
    u64 place;
  };

  [[nodiscard]] Cursor cursor_at(u64 position) const {
    const Tiling& tiling = stretches_.tiling;
    return {position, (position + tiling.lead) / tiling.tile, (position + tiling.lead) % tiling.tile};
  }

  void change(const Value* from, u64 rows, Value* to) {
    with_widest_simd([=, this]() mutable {
      // Copies, which no store can change.
      const Op op = op_;
      const StretchLayout stretches = stretches_;
      Cursor at = at_;
      u32 counted = 0;
      while (rows != 0) {
        const u64 run = std::min({rows, stretches.tiling.tile - at.place, stretches.end - at.position});
        const u64 terms = (((outer_ * stretches.per_row) + at.stretch) * stretches.tiling.inner) + left_;
        const StretchPlace first{static_cast<u32>(at.place), static_cast<u32>(at.position)};
        counted += stretches.tiling.inner == 1 ? along(op, terms, first, from, static_cast<u32>(run), rows, to)
                                               : across(op, terms, first, from, run, to);
        from += run * columns_;
        to += run * columns_;
        rows -= run;
        at = {at.position + run, at.stretch, at.place + run};
        if (at.place == stretches.tiling.tile) at = {at.position, at.stretch + 1, 0};
        if (at.position == stretches.end) at = top_, ++outer_;
      }
      at_ = at;
      tally(op.counts, counted);
    });
  }

  // Short stretches are common, so where the strip has room the last vector goes past the end, and changes nothing
  // there.
  static u32 along(const Op& op, u64 at, StretchPlace place, const Value* from, u32 rows, u64 room, Value* to) {
    const auto terms = op.terms(at);
    const auto changed = [&](u32 row, Value sample, u32& counts) {
      return op(sample, terms, {place.in_stretch + row, place.in_series + row}, counts);
    };
    const u32 whole = rows / kLanes * kLanes;
    u32 counted = 0;
    SLUICE_INDEPENDENT_LANES
    for (u32 row = 0; row < whole; ++row) to[row] = changed(row, from[row], counted);
    from += whole;
    to += whole;
    if (whole != rows && whole + kLanes <= room) {
      SLUICE_INDEPENDENT_LANES
      for (u32 lane = 0; lane < kLanes; ++lane) {
        u32 counts = 0;
        const Value sample = from[lane];
        const Value result = changed(whole + lane, sample, counts);
        to[lane] = whole + lane < rows ? result : sample;
        counted += whole + lane < rows ? counts : 0;
      }
      return counted;
    }
    for (u32 row = whole; row < rows; ++row) *to++ = changed(row, *from++, counted);
    return counted;
  }

  u32 across(const Op& op, u64 at, StretchPlace place, const Value* from, u64 rows, Value* to) const {
    const u64 columns = columns_;
    u32 counted = 0;
    for (u64 row = 0; row < rows; ++row, ++place.in_stretch, ++place.in_series, from += columns, to += columns) {
      SLUICE_INDEPENDENT_LANES
      for (u64 column = 0; column < columns; ++column)
        to[column] = op(from[column], op.terms(at + column), place, counted);
    }
    return counted;
  }

  const StretchPass& pass_;
  const StretchLayout& stretches_;
  const Op& op_;
  u64 left_;
  u64 columns_;

  Cursor top_;  // where each `outer` begins

  // Of the next row.
  u64 outer_ = 0;
  Cursor at_{};
};

template <class Op>
void run_stretches_on_cpu(Crew& crew, const StretchPass& pass, const Op& op) {
  constexpr u64 kWidestBand = 1024;
  const u64 inner = pass.stretches.tiling.inner;
  const u64 rows = pass.stretches.tiling.outer * pass.stretches.written();
  const u64 width = std::min(ceil_to(ceil_div(inner, ceil_div(inner, kWidestBand)), 16), inner);
  const u64 bands = ceil_div(inner, width);
  const u64 task_rows = kTaskSamples / width;
  crew.share_out(ceil_div(rows, task_rows) * bands, [&](u64 task, u64 /*worker*/) {
    const u64 top = task / bands * task_rows;
    const u64 left = task % bands * width;
    CpuStretchTask<Op>(pass, op, left, std::min(width, inner - left)).run(top, std::min(top + task_rows, rows));
  });
}

}  // namespace sluice
