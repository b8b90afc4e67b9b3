// The threads that help a file source to read.
#pragma once

#include "sluice/pipeline/block_writer.hpp"
#include "sluice/pipeline/system/thread_pool.hpp"
#include "sluice/stages/io/input_file.hpp"

namespace sluice {

// One thread copies a few GB/s out of the page cache. A dozen fill the link.
inline constexpr u64 kMostReaders = 12;

inline ThreadPool reading_threads(const BlockWriter& writer, u64 most = kUnbounded) {
  const BlockWriter::Limits& limits = writer.limits();
  const u64 worthwhile = limits.block_frames * limits.frame_bytes / InputFile::kBytesPerThread;
  return {std::clamp<u64>(std::min({limits.threads - 1, worthwhile, most}), 1, kMostReaders),
          limits.wait == Wait::sleep ? Wait::sleep : Wait::adaptive};
}

}  // namespace sluice
