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
  std::vector<float> values;
  for (u32 byte = 0; byte <= UINT8_MAX; ++byte) {
    const auto codes = static_cast<std::uint8_t>(byte);
    for (u32 place = 0; place < 8 / bits; ++place) values.push_back(levels[code_at(&codes, place, bits, high_first)]);
  }
  const auto floats = std::as_bytes(std::span(values));
  if (type == SampleType::float32) return {floats.begin(), floats.end()};
  std::vector<std::byte> bytes;
  for (const float value : values) bytes.push_back(static_cast<std::byte>(static_cast<int>(value)));
  return bytes;
}

void unpack(const Queue& queue, const Packing& packing, SampleType type, const Unpacking& arrays) {
  const auto unpack_as = [&]<class Word, size_t Words>(std::array<Word, Words> /*entry*/) {
    using Op = Unpack<Word, Words>;
    run_grid(queue, {1, arrays.count * packing.bits / 8},
             Op{reinterpret_cast<const std::uint8_t*>(arrays.codes), reinterpret_cast<const Op::Entry*>(arrays.table),
                reinterpret_cast<Word*>(arrays.values)});
  };
  switch (size_of(type) * 8 / packing.bits) {
    case 1: return unpack_as(std::array<std::uint8_t, 1>{});
    case 2: return unpack_as(std::array<std::uint16_t, 1>{});
    case 4: return unpack_as(std::array<u32, 1>{});
    case 8: return unpack_as(std::array<u64, 1>{});
    case 16: return unpack_as(std::array<u64, 2>{});
    default: return unpack_as(std::array<u64, 4>{});
  }
}

}  // namespace sluice
