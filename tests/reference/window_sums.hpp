// Window sums as plain loops that add in the promised order.
#pragma once

#include "sluice/kernels/window_sum/sum_order.hpp"
#include "sluice/kernels/window_sum/window_sum.hpp"
#include "tests/reference/arrays.hpp"
#include "tests/support/kernel_case.hpp"

namespace sluice::test {

template <class Sum>
Sum plain_total(const std::vector<Sum>& series, u64 begin, u64 count) {
  Sum sum = series.at(begin);
  for (u64 at = begin + 1; at < begin + count; ++at) sum += series.at(at);
  return sum;
}

// The whole windows of a series whose first sample has the number `first`.
template <class Sum>
std::vector<Sum> plain_sums(std::vector<Sum> series, u64 window, u64 first) {
  std::vector<Sum> sums(series.size() - window + 1);
  if (window <= kShortWindow) {
    for (u64 at = 0; at < sums.size(); ++at) sums[at] = plain_total(series, at, window);
    return sums;
  }
  const u64 skip = first % kSumChunk;
  series.insert(series.begin(), skip, Sum{});
  std::vector<Sum> totals;
  for (u64 at = kSumChunk; at + kSumChunk <= series.size(); at += kSumChunk)
    totals.push_back(plain_total(series, at, kSumChunk));
  const u64 chunks = (window / kSumChunk) - 1;
  const std::vector<Sum> cores = plain_sums(totals, chunks, (first / kSumChunk) + 1);
  for (u64 begin = skip; begin < skip + sums.size(); ++begin) {
    const u64 chunk_end = (begin / kSumChunk + 1) * kSumChunk;
    Sum head = series[chunk_end - 1];
    for (u64 at = chunk_end - 1; at > begin; --at) head += series[at - 1];
    Sum tail = cores.at(begin / kSumChunk);
    for (u64 at = chunk_end + (chunks * kSumChunk); at < begin + window; ++at) tail += series[at];
    sums[begin - skip] = head + tail;
  }
  return sums;
}

template <class Sum>
SeriesArray plain_sums_along(const SeriesArray& input, const SumAxis& axis, u64 first) {
  SeriesArray output{input.outer, axis.summed_length(), input.inner};
  output.values.resize(output.size());
  const u64 turn = axis.wraps ? axis.window / 2 : 0;
  for_each_index(input.outer, 1, input.inner, [&](u64 outer, u64 /*position*/, u64 inner) {
    std::vector<Sum> series(output.length + axis.window - 1);
    for (u64 at = 0; at < series.size(); ++at) series[at] = static_cast<Sum>(input.at(outer, at % input.length, inner));
    const std::vector<Sum> sums = plain_sums(series, axis.window, first);
    for (u64 at = 0; at < sums.size(); ++at)
      output.values[(((outer * output.length) + ((at + turn) % output.length)) * output.inner) + inner] = sums[at];
  });
  return output;
}

inline SeriesArray plain_sums_along(SampleType type, const SeriesArray& input, const SumAxis& axis, u64 first) {
  if (type == SampleType::float32) return plain_sums_along<float>(input, axis, first);
  return type == SampleType::float64 ? plain_sums_along<double>(input, axis, first)
                                     : plain_sums_along<Real>(input, axis, first);
}

inline Values plain_window_sums(const WindowSum& sum, Values samples) {
  SeriesArray array{1, 1, sum.elements(), std::move(samples)};
  for (u32 index = 0; index < sum.rank; ++index) {
    const SumAxis& axis = sum.axes[index];
    array = {array.outer * array.length, axis.length, array.inner / axis.length, std::move(array.values)};
    if (axis.window > 1) array = plain_sums_along(sum.type, array, axis, index == 0 ? sum.first_frame : 0);
  }
  return array.values;
}

inline std::string describe(const WindowSum& sum) {
  std::string text(name_of(sum.type));
  for (const SumAxis& axis : std::span(sum.axes).first(sum.rank))
    text += ", " + std::to_string(axis.window) + (axis.wraps ? " round " : " of ") + std::to_string(axis.length);
  return text;
}

// Floats fill their digits, so that another order of additions would show. A few are NaNs or infinite.
inline Values rough_numbers(KernelCase& test, SampleType type, u64 count) {
  if (!is_float(type)) return test.numbers(type, count, 40);
  Values values = test.numbers(type, count, 22);
  for (Real& value : values)
    value = type == SampleType::float32 ? static_cast<float>(value / 7) : static_cast<double>(value / 7);
  for (u64 left = test.one_in(2) ? 0 : 2; left > 0; --left)
    values[test.between(0, count - 1)] = left == 1 ? kNan : INFINITY;
  return values;
}

}  // namespace sluice::test
