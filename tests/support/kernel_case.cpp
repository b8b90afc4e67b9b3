#include "tests/support/kernel_case.hpp"

#include <hwy/targets.h>

#include "sluice/pipeline/system/thread_pool.hpp"
#include "tests/support/gpu.hpp"

namespace sluice::test {
namespace {

// As a float or an integer it is a large number, which no test expects.
constexpr std::byte kPattern{0x55};
constexpr u64 kGuardBytes = 64;

}  // namespace

KernelCase::~KernelCase() {
  for (const auto& [memory, bytes] : allocations_) {
    EXPECT_TRUE(download_items(memory.get() + bytes, kGuardBytes) == std::vector(kGuardBytes, kPattern))
        << "a kernel wrote past an array of " << bytes << " bytes";
  }
}

Values KernelCase::numbers(SampleType type, u64 count, u64 bits) {
  const u64 most = (u64{1} << std::min(bits, (8 * size_of(type)) - (is_signed(type) ? 1 : 0))) - 1;
  const u64 below_zero = is_signed(type) ? most + 1 : 0;
  Values values(count);
  for (Real& value : values)
    value =
        (static_cast<Real>(between(0, below_zero + most)) - static_cast<Real>(below_zero)) / (is_float(type) ? 4 : 1);
  return values;
}

Values KernelCase::numbers_and_nans(SampleType type, u64 count, u64 bits) {
  Values values = numbers(type, count, bits);
  if (!is_float(type) || one_in(2)) return values;
  const u64 rarity = one_in(3) ? 3 : 200;
  for (Real& value : values) value = one_in(rarity) ? kNan : value;
  return values;
}

void KernelCase::copy(void* to, const void* from, u64 bytes) {
  queue_.copy(static_cast<std::byte*>(to), static_cast<const std::byte*>(from), bytes);
  queue_.finish();
}

std::byte* KernelCase::scratch(u64 bytes) {
  return upload(std::vector(bytes, kPattern));
}

std::byte* KernelCase::upload(std::span<const std::byte> bytes) {
  std::vector<std::byte> guarded(bytes.size() + kGuardBytes, kPattern);
  std::ranges::copy(bytes, guarded.begin());
  std::byte* data = allocations_.emplace_back(device_.allocate(guarded.size()), bytes.size()).first.get();
  copy(data, guarded.data(), guarded.size());
  return data;
}

DeviceArray KernelCase::upload(SampleType type, const Values& values) {
  return visit_sample_type(type, [&]<class T>(T) {
    const std::vector<T> samples(values.begin(), values.end());
    return DeviceArray{type, upload(std::as_bytes(std::span(samples))), values.size()};
  });
}

Values KernelCase::download(const DeviceArray& array) {
  return visit_sample_type(array.type, [&]<class T>(T) {
    const std::vector<T> samples = download_items(array.as<T>(), array.count);
    return Values(samples.begin(), samples.end());
  });
}

void KernelCase::expect(const Values& actual, const Values& expected, Real tolerance) {
  ASSERT_EQ(actual.size(), expected.size());
  Real largest = 0;
  for (const Real value : expected) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  for (size_t at = 0; at < expected.size(); ++at) {
    compared_ += std::isnan(expected[at]) ? 0 : 1;
    if (actual[at] == expected[at] || (std::isnan(actual[at]) && std::isnan(expected[at]))) continue;
    ASSERT_LE(std::abs(actual[at] - expected[at]), tolerance * largest)
        << "element " << at << " of " << expected.size() << " is " << actual[at] << " and not " << expected[at];
  }
}

void Kernel::SetUp() {
  if (GetParam() == "gpu") skip_without_gpu();
}

void Kernel::for_cases(const std::function<void(KernelCase&)>& test, u64 fewer_by) {
  const std::shared_ptr<Device> device = GetParam() == "gpu" ? the_gpu().device : open_cpu();
  const std::unique_ptr<Queue> queue = device->make_queue();
  ThreadPool several(device->is_gpu() ? 1 : 3, Wait::sleep);
  auto targets = hwy::SupportedAndGeneratedTargets();
  std::erase(targets, HWY_SSSE3);  // not built
  for_random_cases(
      [&](Dice& dice) {
        hwy::SetSupportedTargetsForTest(targets[dice.between(0, targets.size() - 1)]);
        queue->use(dice.one_in(2) ? several : lone_thread());
        KernelCase each(dice, *device, *queue);
        test(each);
        return each.compared();
      },
      fewer_by);
  hwy::SetSupportedTargetsForTest(0);
}

INSTANTIATE_TEST_SUITE_P(, Kernel, testing::Values("cpu", "gpu"), [](const auto& tested) { return tested.param; });

void for_each_index(u64 outers, u64 length, u64 inners, const std::function<void(u64, u64, u64)>& visit) {
  for (u64 outer = 0; outer < outers; ++outer) {
    for (u64 position = 0; position < length; ++position) {
      for (u64 inner = 0; inner < inners; ++inner) visit(outer, position, inner);
    }
  }
}

Values tabulate(u64 outers, u64 length, u64 inners, const std::function<Real(u64, u64, u64)>& value) {
  Values values;
  for_each_index(outers, length, inners,
                 [&](u64 outer, u64 position, u64 inner) { values.push_back(value(outer, position, inner)); });
  return values;
}

}  // namespace sluice::test
