#include "sluice/kernels/widen/row_scales.hpp"

#include "sluice/kernels/widen/widen.hpp"

namespace sluice {
namespace {

constexpr u64 kMostScratchBytes = u64{16} << 20U;

constexpr std::array kLists{&RowScales::zeros, &RowScales::scales, &RowScales::offsets, &RowScales::weights};

ScaleTables tables_of(const ScaledFrames& from) {
  return {from.tables.data(), from.tables.size() / ScaleTables::bytes_of_one(from.cells), from.cells};
}

SampleType stored_type(const Packing& packing) {
  if (packing.bits == 32) return SampleType::float32;
  const bool is_signed = packing.levels.back() < 0;
  if (packing.bits == 16) return is_signed ? SampleType::int16 : SampleType::uint16;
  return is_signed ? SampleType::int8 : SampleType::uint8;
}

ScaleRows scaling(const Packing& packing, const ScaledFrames& from, const float* levels, float* values) {
  return {.stored = {stored_type(packing), from.samples},
          .levels = levels,
          .bits = packing.bits,
          .high_first = packing.high_first,
          .tables = tables_of(from),
          .first_frame = from.first,
          .to = values};
}

}  // namespace

void RowScales::extend(const RowScales& more) {
  for (const auto list : kLists) (this->*list).insert((this->*list).end(), (more.*list).begin(), (more.*list).end());
}

void RowScales::add_to(std::vector<std::byte>& tables, u64 first_frame) const {
  const auto add = [&](std::span<const std::byte> bytes) { tables.insert(tables.end(), bytes.begin(), bytes.end()); };
  const auto before = static_cast<i64>(tables.size());
  add(std::as_bytes(std::span(&first_frame, 1)));
  for (const auto list : kLists) add(std::as_bytes(std::span(this->*list)));
  // A row can come in many reads, and many files have the same scales in every row.
  const auto lists = tables.begin() + before + sizeof first_frame;
  if (before != 0 && std::equal(lists, tables.end(), tables.begin() + before - (tables.end() - lists)))
    tables.resize(before);
}

void scale_frames(const Packing& packing, const ScaledFrames& from, float* values) {
  run_grid_on_cpu(lone_thread(), {from.frames, from.cells}, scaling(packing, from, packing.levels.data(), values));
}

// A window can begin and end inside a row.
RowScaler::RowScaler(Packing packing, u64 cells, u64 row_frames, u64 most_frames)
    : packing_(std::move(packing)),
      cells_(cells),
      tables_at_once_(std::min(ceil_div(most_frames - 1, row_frames) + 1,
                               ceil_div(kMostScratchBytes, ScaleTables::bytes_of_one(cells)))) {}

std::span<const std::byte> RowScaler::constants() const {
  return packing_.bits < 8 ? std::as_bytes(std::span(packing_.levels)) : std::span<const std::byte>{};
}

u64 RowScaler::scratch_bytes() const {
  return tables_at_once_ * ScaleTables::bytes_of_one(cells_);
}

void RowScaler::run(const Queue& queue, const ScaledFrames& from, const Arrays& arrays) const {
  ScaleRows op = scaling(packing_, from, reinterpret_cast<const float*>(arrays.constants), arrays.values);
  op.nans = arrays.nans;
  const ScaleTables all = op.tables;
  if (all.count == 0) return run_grid(queue, {from.frames, cells_}, op);

  // Once, unless rows are very short or files end in short ones.
  const u64 end = from.first + from.frames;
  while (op.first_frame < end) {
    const u64 table = all.holding(op.first_frame);
    const u64 next = std::min(table + tables_at_once_, all.holding(end - 1) + 1);
    const u64 frames = (next < all.count ? std::min(all.first_frame(next), end) : end) - op.first_frame;
    op.tables = {all.at(table), next - table, cells_};
    if (queue.on_gpu()) {
      queue.copy(arrays.scratch, all.at(table), all.at(next) - all.at(table));
      op.tables.data = arrays.scratch;
    }
    run_grid(queue, {frames, cells_}, op);
    op.first_frame += frames;
    op.stored.data += frames * cells_ * packing_.bits / 8;
    op.to += frames * cells_;
  }
}

}  // namespace sluice
