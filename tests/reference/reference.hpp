// Each stage's definition, written as plainly as possible and with the whole stream at hand.
#pragma once

#include <optional>

#include "tests/reference/data.hpp"

namespace sluice::test::reference {

// `size` has an entry for time and one for each frame axis.
TestStream window_sum(const TestStream& input, const std::vector<u64>& size);

Rows max_find(const TestStream& input, std::optional<Real> above, u64 count, u64 span);
Rows local_max(const TestStream& input, std::optional<Real> above);

struct SeriesOptions {
  size_t along = 0;  // 0 is time
  Real sign = 1;
  u64 top = kUnbounded;
  u64 span = kUnbounded;
};

// Levels have one entry, or one for each channel.
struct ThresholdOptions : SeriesOptions {
  std::vector<Real> open;
  std::vector<Real> release;
  u64 min_width = 1;
  u64 holdoff = 0;
};

struct PeakOptions : SeriesOptions {
  std::vector<Real> height;
  u64 distance = 1;
  std::vector<Real> prominence;
  std::optional<double> width;
  std::optional<u64> wlen;
};

Rows threshold(const TestStream& input, const ThresholdOptions& options);
Rows peaks(const TestStream& input, const PeakOptions& options);

}  // namespace sluice::test::reference
