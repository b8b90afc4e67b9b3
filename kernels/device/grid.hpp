// Grid kernels: one piece of code for both devices, so that they agree bit for bit.
//
// An Op has `template <u32 Lanes> void run(u64 row, u64 column) const`, which does the elements of that row from
// `column` to `column + Lanes`. On the CPU, loops over the lanes become vector code. A GPU thread is one lane, unless
// the Op has `static constexpr u32 kGpuLanes`: 4 or 8 suit one that does little more than load and store.
// The algorithm's folder instantiates these two for each of its Ops, from grid_cpu.hpp and grid_gpu.cuh.
#pragma once

#include "sluice/kernels/base/sample_type.hpp"
#include "sluice/kernels/device/atomics.hpp"
#include "sluice/kernels/device/device.hpp"
#include "sluice/kernels/device/vectors.hpp"

namespace sluice {

struct Grid {
  u64 rows = 0;
  u64 columns = 0;
  u64 cost = 1;  // roughly the samples that one element reads, so that small jobs stay on one thread
};

template <class Op>
void run_grid_on_cpu(Crew& crew, const Grid& grid, const Op& op);
template <class Op>
void run_grid_on_gpu(const Queue& queue, const Grid& grid, const Op& op);

template <class Op>
void run_grid(const Queue& queue, const Grid& grid, const Op& op) {
  if (grid.rows == 0 || grid.columns == 0) return;
  if constexpr (kWithCuda) {
    if (queue.on_gpu()) return run_grid_on_gpu(queue, grid, op);
  }
  run_grid_on_cpu(queue.crew(), grid, op);
}

// Samples of any type. The choice is made as they are read, which spares every Op ten instances.
struct AnySamples {
  SampleType type{};
  const std::byte* data = nullptr;

  template <class Real, u32 Lanes>
  [[nodiscard]] SLUICE_HOST_DEVICE PerLane<Real, Lanes> load(u64 first) const {
    switch (type) {
      case SampleType::int8: return load_from<std::int8_t, Real, Lanes>(first);
      case SampleType::uint8: return load_from<std::uint8_t, Real, Lanes>(first);
      case SampleType::int16: return load_from<std::int16_t, Real, Lanes>(first);
      case SampleType::uint16: return load_from<std::uint16_t, Real, Lanes>(first);
      case SampleType::int32: return load_from<std::int32_t, Real, Lanes>(first);
      case SampleType::uint32: return load_from<std::uint32_t, Real, Lanes>(first);
      case SampleType::int64: return load_from<std::int64_t, Real, Lanes>(first);
      case SampleType::uint64: return load_from<std::uint64_t, Real, Lanes>(first);
      case SampleType::float64: return load_from<double, Real, Lanes>(first);
      default: return load_from<float, Real, Lanes>(first);
    }
  }

  template <class Real>
  [[nodiscard]] SLUICE_HOST_DEVICE Real at(u64 element) const {
    return load<Real, 1>(element)[0];
  }

 private:
  template <class T, class Real, u32 Lanes>
  [[nodiscard]] SLUICE_HOST_DEVICE PerLane<Real, Lanes> load_from(u64 first) const {
    return cast_lanes<Real>(load_vector<Lanes>(reinterpret_cast<const T*>(data) + first));
  }
};

template <class T, size_t Lanes>
SLUICE_HOST_DEVICE void store(const std::array<T, Lanes>& values, T* to) {
  store_vector(values, to);
}

}  // namespace sluice
