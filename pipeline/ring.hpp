// The fixed pool of blocks between the source and the executor.
#pragma once

#include "sluice/kernels/device/device.hpp"
#include "sluice/pipeline/block.hpp"
#include "sluice/pipeline/system/counter.hpp"
#include "sluice/pipeline/system/pool.hpp"

namespace sluice {

// Blocks on their way from the source to the executor, in memory that `consumer` can copy from at full speed.
class Ring : public Pool<Block> {
 public:
  Ring(Device& consumer, u64 slots, u64 slot_bytes)
      : Ring(consumer.allocate_shared(slots * padded(slot_bytes)), slots, padded(slot_bytes)) {}

  // How often the source has wanted a slot and found none.
  Counter times_full;

 private:
  Ring(Memory memory, u64 slots, u64 stride) : Pool(carve(memory.get(), slots, stride)), memory_(std::move(memory)) {}

  static std::vector<Block> carve(std::byte* memory, u64 slots, u64 stride) {
    std::vector<Block> blocks(slots);
    for (u64 index = 0; index < slots; ++index) blocks[index].slot = memory + (index * stride);
    return blocks;
  }

  Memory memory_;
};

}  // namespace sluice
