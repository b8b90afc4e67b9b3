#include <algorithm>
#include <array>

#include "sluice/kernels/baseline/baseline.hpp"

namespace sluice::baseline {
namespace {

[[gnu::always_inline]] inline u32 greatest_sum(const Tower* event) {
  std::array<u32, kColumns> greatest{};
  std::array<u32, kColumns + kWindow - 1> strip{};
  for (const Tower* top = event; top != event + kSums; top += kColumns) {
    for (size_t column = 0; column < kColumns; ++column) {
      u32 sum = 0;
      for (size_t row = 0; row < kWindow; ++row) sum += top[(row * kColumns) + column];
      strip[column] = sum;
    }
    std::copy_n(strip.begin(), kWindow - 1, strip.begin() + kColumns);
    for (size_t column = 0; column < kColumns; ++column) {
      u32 sum = 0;
      for (size_t term = 0; term < kWindow; ++term) sum += strip[column + term];
      greatest[column] = std::max(greatest[column], sum);
    }
  }
  return std::ranges::max(greatest);
}

struct PortableLoops final : EventMaximum {
  u32 of(const Tower* event) override { return greatest_sum(event); }
};

#ifdef __x86_64__
struct Avx2Loops final : EventMaximum {
  [[gnu::target("avx2")]] u32 of(const Tower* event) override { return greatest_sum(event); }
};
#endif

}  // namespace

std::unique_ptr<EventMaximum> vectorised_loops() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return std::make_unique<Avx2Loops>();
#endif
  return std::make_unique<PortableLoops>();
}

}  // namespace sluice::baseline
