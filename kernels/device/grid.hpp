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
    return visit([&](const auto* samples) { return cast_lanes<Real>(load_vector<Lanes>(samples + first)); });
  }

  // The same, from `first + offset_of(lane)`.
  template <class Real, u32 Lanes, class OffsetOf>
  [[nodiscard]] SLUICE_HOST_DEVICE PerLane<Real, Lanes> gather(u64 first, const OffsetOf& offset_of) const {
    return visit([&](const auto* samples) {
      PerLane<Real, Lanes> values;
      for (u32 lane = 0; lane < Lanes; ++lane) values[lane] = static_cast<Real>(+samples[first + offset_of(lane)]);
      return values;
    });
  }

  template <class Real, u32 Lanes>
  [[nodiscard]] SLUICE_HOST_DEVICE PerLane<Real, Lanes> load_spaced(u64 first, u64 spacing) const {
    return gather<Real, Lanes>(first, [spacing](u32 lane) { return lane * spacing; });
  }

  template <class Real>
  [[nodiscard]] SLUICE_HOST_DEVICE Real at(u64 element) const {
    return load<Real, 1>(element)[0];
  }

 private:
  template <class Read>
  [[nodiscard]] SLUICE_HOST_DEVICE auto visit(const Read& read) const {
    switch (type) {
      case SampleType::int8: return read(reinterpret_cast<const std::int8_t*>(data));
      case SampleType::uint8: return read(reinterpret_cast<const std::uint8_t*>(data));
      case SampleType::int16: return read(reinterpret_cast<const std::int16_t*>(data));
      case SampleType::uint16: return read(reinterpret_cast<const std::uint16_t*>(data));
      case SampleType::int32: return read(reinterpret_cast<const std::int32_t*>(data));
      case SampleType::uint32: return read(reinterpret_cast<const std::uint32_t*>(data));
      case SampleType::int64: return read(reinterpret_cast<const std::int64_t*>(data));
      case SampleType::uint64: return read(reinterpret_cast<const std::uint64_t*>(data));
      case SampleType::float64: return read(reinterpret_cast<const double*>(data));
      default: return read(reinterpret_cast<const float*>(data));
    }
  }
};

template <class T, size_t Lanes>
SLUICE_HOST_DEVICE void store(const std::array<T, Lanes>& values, T* to) {
  store_vector(values, to);
}

}  // namespace sluice
