#include "sluice/kernels/select/select_gpu.cuh"

#include <cub/device/device_scan.cuh>

namespace sluice {

void sum_chunk_counts(const Queue& queue, u64* counts, u64 chunks) {
  const u64 counts_bytes = padded((chunks + 1) * sizeof(u64));
  size_t work_bytes = select_scratch_bytes((chunks - 2) * kItemsPerWarp) - counts_bytes;
  check_cuda(cub::DeviceScan::ExclusiveSum(reinterpret_cast<std::byte*>(counts) + counts_bytes, work_bytes, counts,
                                           counts, chunks + 1, stream_of(queue)),
             "summing counts");
}

}  // namespace sluice
