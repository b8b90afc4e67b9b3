#include "sluice/kernels/widen/packing.hpp"

#include <numeric>
#include <span>

#include "sluice/kernels/widen/widen.hpp"

namespace sluice {

Packing Packing::of_unsigned(u32 bits, bool high_first) {
  Packing packing{bits, high_first, std::vector<float>(size_t{1} << bits)};
  std::iota(packing.levels.begin(), packing.levels.end(), 0.0F);
  return packing;
}

Packing Packing::of_twos_complement(u32 bits, bool high_first) {
  Packing packing = of_unsigned(bits, high_first);
  const auto codes = static_cast<float>(packing.levels.size());
  for (float& level : packing.levels) level -= 2 * level >= codes ? codes : 0;
  return packing;
}

std::vector<std::byte> Packing::table(SampleType type) const {
  const auto floats = std::as_bytes(std::span(levels));
  if (type == SampleType::float32) return {floats.begin(), floats.end()};
  std::vector<std::byte> bytes;
  for (const float level : levels) bytes.push_back(static_cast<std::byte>(static_cast<int>(level)));
  return bytes;
}

void unpack(const Queue& queue, const Packing& packing, SampleType type, const Unpacking& arrays) {
  const auto unpack_as = [&]<class T>(T) {
    run_grid(queue, {1, arrays.count},
             Unpack<T>{reinterpret_cast<const std::uint8_t*>(arrays.codes), reinterpret_cast<const T*>(arrays.table),
                       reinterpret_cast<T*>(arrays.values), packing.bits, packing.high_first});
  };
  type == SampleType::float32 ? unpack_as(float{}) : unpack_as(std::uint8_t{});
}

}  // namespace sluice
