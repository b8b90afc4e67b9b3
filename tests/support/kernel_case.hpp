// Calls kernels directly on random arrays. A test is the same code for the CPU and the GPU.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <span>

#include "sluice/kernels/device/grid.hpp"
#include "tests/support/random_cases.hpp"

namespace sluice::test {

using Values = std::vector<Real>;

inline constexpr Real kNan = NAN;

// Samples in a device's memory.
struct DeviceArray {
  SampleType type;
  std::byte* data;
  u64 count;

  template <class T>
  [[nodiscard]] T* as() const {
    return reinterpret_cast<T*>(data);
  }
  [[nodiscard]] AnySamples samples() const { return {type, data}; }
};

// One random case: its dice, a queue, and memory that lasts as long as the case.
// The case fails if a kernel has written just past the end of any of that memory.
class KernelCase : public Dice, Immovable {
 public:
  KernelCase(const Dice& dice, Device& device, Queue& queue) : Dice(dice), device_(device), queue_(queue) {}
  ~KernelCase();

  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] Queue& queue() const { return queue_; }

  SampleType any_type() { return static_cast<SampleType>(between(0, kSampleTypeNames.size() - 1)); }
  SampleType float_type() { return one_in(2) ? SampleType::float32 : SampleType::float64; }
  // From 1 on, and as often small as not.
  u64 size_up_to(u64 most) { return between(1, one_in(2) ? std::min<u64>(most, 4) : most); }
  // Whole numbers that the type holds, up to 2^bits in size. Floats are quarters of those, so that sums are exact.
  Values numbers(SampleType type, u64 count, u64 bits = 7);
  // The same, and in half of the cases with floats, some are NaNs.
  Values numbers_and_nans(SampleType type, u64 count, u64 bits = 7);

  // It starts with a pattern, so that a kernel cannot rely on zeros.
  std::byte* scratch(u64 bytes);
  // For kernels that want so many bytes for each thread of the crew.
  std::byte* scratch_for_each_thread(u64 bytes) { return scratch(bytes * queue_.crew().threads()); }
  template <class T>
  T* scratch_for(u64 count) {
    return reinterpret_cast<T*>(scratch(count * sizeof(T)));
  }
  DeviceArray output(SampleType type, u64 count) { return {type, scratch(count * size_of(type)), count}; }
  // Counts that start at 0.
  DeviceArray counters(u64 count = 1) { return upload(SampleType::uint64, Values(count)); }

  std::byte* upload(std::span<const std::byte> bytes);
  DeviceArray upload(SampleType type, const Values& values);
  template <class T>
  T* upload_items(const std::vector<T>& items) {
    return reinterpret_cast<T*>(upload(std::as_bytes(std::span(items))));
  }

  // These two wait for the queue's work.
  template <class T>
  std::vector<T> download_items(const T* from, u64 count) {
    std::vector<T> items(count);
    copy(items.data(), from, count * sizeof(T));
    return items;
  }
  Values download(const DeviceArray& array);

  // `tolerance` is a share of the largest expected value. NaNs must be in the same places.
  void expect(const Values& actual, const Values& expected, Real tolerance = 0);
  void expect(const DeviceArray& actual, const Values& expected, Real tolerance = 0) {
    expect(download(actual), expected, tolerance);
  }
  // How many expected values were numbers.
  [[nodiscard]] size_t compared() const { return compared_; }

 private:
  void copy(void* to, const void* from, u64 bytes);

  Device& device_;
  Queue& queue_;
  std::vector<std::pair<Memory, u64>> allocations_;  // with their sizes
  size_t compared_ = 0;
};

// The suite of all kernel tests. Its parameter is "cpu" or "gpu".
class Kernel : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;

  // Calls `test` for one in `fewer_by` of the property tests' seeds. On the CPU they take turns with the instruction
  // sets, and with one thread or several.
  static void for_cases(const std::function<void(KernelCase&)>& test, u64 fewer_by = 3);
};

// Calls `visit(outer, position, inner)` for each element of an array of that shape, in the order of memory.
void for_each_index(u64 outers, u64 length, u64 inners, const std::function<void(u64, u64, u64)>& visit);
// Makes such an array from `value(outer, position, inner)`.
Values tabulate(u64 outers, u64 length, u64 inners, const std::function<Real(u64, u64, u64)>& value);

}  // namespace sluice::test
