// Random streams and settings for the property tests.
#pragma once

#include <fmt/format.h>

#include <functional>
#include <random>

#include "tests/reference/data.hpp"

namespace sluice::test {

// Draws one test case. Samples come from few values, so ties, flat tops and long runs are common.
class Dice {
 public:
  explicit Dice(u64 seed) : engine_(seed) {}

  u64 between(u64 least, u64 most) { return least + (engine_() % (most - least + 1)); }
  bool one_in(u64 chances) { return between(1, chances) == 1; }

  struct StreamWishes {
    u64 least_axes = 0;
    bool plane = false;     // two axes of 8- or 16-bit samples, mostly large enough for the tile kernel
    u64 samples = 4000;     // roughly the most in a segment
    bool summable = false;  // sums neither round nor leave 64 bits
    bool rounding = false;  // floats with all their digits, whose sums depend on the order
  };

  // With random type, shape, length, gaps, restarts, labels and NaNs.
  TestStream stream(const StreamWishes& wishes);
  // Among the last stream's values, or between two.
  Real level();
  // 1 where that is quick enough, and a few others.
  std::vector<u64> block_sizes(const TestStream& stream);

 private:
  void choose_values(SampleType type, const StreamWishes& wishes);
  std::vector<Real> samples(const TestStream& stream, u64 frames, const StreamWishes& wishes);

  std::mt19937_64 engine_;
  std::vector<Real> values_;
};

// As YAML, exactly.
std::string typed(Real value);
std::string typed(const std::vector<Real>& values);

// Calls `test(dice)` for SLUICE_TEST_CASES seeds, and stops at the first that fails. It returns the number of
// candidates that it compared, which must not be negligible in all.
void for_random_cases(const std::function<size_t(Dice&)>& test, u64 fewer_by = 1);

}  // namespace sluice::test
