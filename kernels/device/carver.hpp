// Lays arrays out in a stage's scratch memory and constants.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "sluice/kernels/portable.hpp"

namespace sluice {

// Deals out parts of some memory. With none, it only adds up their sizes.
class Carver {
 public:
  explicit Carver(std::byte* memory = nullptr) : memory_(memory) {}

  template <class T>
  T* take(u64 count) {
    T* part = memory_ != nullptr ? reinterpret_cast<T*>(memory_ + used_) : nullptr;
    used_ += padded(count * sizeof(T));
    return part;
  }
  [[nodiscard]] u64 used() const { return used_; }

 private:
  std::byte* memory_;
  u64 used_ = 0;
};

// An array among the constants that are copied to the device.
template <class T>
class ConstantTable {
 public:
  ConstantTable() = default;
  ConstantTable(const std::vector<T>& values, std::vector<std::byte>& constants) : offset_(padded(constants.size())) {
    const std::span<const std::byte> bytes = std::as_bytes(std::span(values));
    constants.resize(offset_ + bytes.size());
    std::ranges::copy(bytes, constants.data() + offset_);
  }

  [[nodiscard]] const T* in(const std::byte* constants) const {
    return reinterpret_cast<const T*>(constants + offset_);
  }

 private:
  u64 offset_ = 0;
};

}  // namespace sluice
