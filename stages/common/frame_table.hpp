// A number for each cell of a frame, such as a pedestal or a gain, kept only along the axes on which it varies.
#pragma once

#include <span>

#include "sluice/pipeline/stream.hpp"

namespace sluice {

class FrameTable {
 public:
  using Shape = std::vector<u64>;
  static constexpr u64 kMostCells = u64{1} << 26U;

  // The same number everywhere.
  explicit FrameTable(long double number = 0) : numbers_{number} {}
  // `shape` is the frame's, with 1 for each axis on which the numbers do not vary.
  FrameTable(Shape shape, std::vector<long double> numbers) : shape_(std::move(shape)), numbers_(std::move(numbers)) {}

  // Lays an array over the first of these streams' frames, matching its axes by their lengths. An axis may have the
  // length that it has in a later stream, which covers the first's indices. Throws an InputError.
  static FrameTable fitted(const Shape& shape, std::vector<long double> numbers, std::span<const StreamInfo> streams);

  // The table of `function(a, b)`. Throws an InputError if that is too large.
  static FrameTable combined(const FrameTable& a, const FrameTable& b,
                             const std::function<long double(long double, long double)>& function);

  [[nodiscard]] const std::vector<long double>& numbers() const { return numbers_; }
  [[nodiscard]] bool is_uniform() const { return numbers_.size() == 1; }
  // The cells after which it repeats, in such frames.
  [[nodiscard]] u64 period_in(const Shape& frame) const;
  // The number for a cell of such a frame.
  [[nodiscard]] long double at(u64 cell, const Shape& frame) const;

  bool operator==(const FrameTable&) const = default;

 private:
  Shape shape_;  // empty if it was made uniform
  std::vector<long double> numbers_;
};

}  // namespace sluice
