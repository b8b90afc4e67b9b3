#include "sluice/stages/formats/wavedump_samples.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace sluice {
namespace {

template <class T>
std::vector<T> record_as(std::string_view record) {
  std::vector<T> values(record.size() / sizeof(T));
  record.copy(reinterpret_cast<char*>(values.data()), values.size() * sizeof(T));
  return values;
}

// An x742 writes corrected 12-bit counts. Two counts of 14 bits, the most that another board has, make a float under 2.
bool holds_x742_floats(std::string_view record) {
  if (record.size() % sizeof(float) != 0) return false;
  const std::vector<float> values = record_as<float>(record);
  return std::ranges::all_of(values, [](float value) { return std::abs(value) < 0x1p14F; }) &&
         2 * std::ranges::count_if(values, [](float value) { return std::abs(value) >= 2; }) > std::ssize(values);
}

// In the waveform of an 8-bit board each byte is near the next, and odd and even bytes are equally noisy. The high
// bytes of wider samples hardly move.
bool holds_byte_samples(std::string_view record) {
  constexpr u64 kFewestBytes = 64;
  constexpr u64 kLargestMeanStep = 16;
  if (record.size() % 2 != 0) return true;
  const std::vector<std::uint8_t> bytes = record_as<std::uint8_t>(record);
  u64 to_next = 0;
  std::array<u64, 2> to_second{};  // from even bytes, and from odd
  for (size_t at = 0; at + 2 < bytes.size(); ++at) {
    to_next += std::abs(bytes[at] - bytes[at + 1]);
    to_second.at(at % 2) += std::abs(bytes[at] - bytes[at + 2]);
  }
  const auto [calmer, noisier] = std::ranges::minmax(to_second);
  return bytes.size() >= kFewestBytes && to_next < kLargestMeanStep * bytes.size() && to_next <= 4 * calmer &&
         calmer > 0 && 2 * noisier <= 3 * calmer;
}

}  // namespace

SampleType wavedump_sample_type(std::string_view record) {
  if (holds_byte_samples(record)) return SampleType::uint8;
  return holds_x742_floats(record) ? SampleType::float32 : SampleType::uint16;
}

u64 x742_header_bytes(std::string_view record) {
  constexpr u64 kBytes = 8;
  constexpr u32 kCells = 1024;
  constexpr u64 kLengthStep = 8 * sizeof(float);  // each length that the board offers is a multiple of 8 samples
  if (record.size() <= kBytes) return 0;
  const std::vector<u32> words = record_as<u32>(record.substr(0, kBytes));
  // As floats these would be far smaller than any sample, unless they are 0.
  if (words[0] > 0xFFFF || words[1] >= kCells) return 0;
  return words[0] != 0 || words[1] != 0 || record.size() % kLengthStep == kBytes ? kBytes : 0;
}

}  // namespace sluice
