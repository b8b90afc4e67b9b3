#include "sluice/kernels/select/select_gpu.cuh"

#include <cub/device/device_scan.cuh>

namespace sluice {

void sum_warp_counts(const Queue& queue, std::byte* scratch, u64 items) {
  auto* counts = reinterpret_cast<u64*>(scratch);
  size_t work_bytes = select_scratch_bytes(items) - select_counts_bytes(items);
  check_cuda(cub::DeviceScan::ExclusiveSum(scratch + select_counts_bytes(items), work_bytes, counts, counts,
                                           ceil_div(items, kItemsPerWarp) + 1, stream_of(queue)),
             "summing counts");
}

}  // namespace sluice
