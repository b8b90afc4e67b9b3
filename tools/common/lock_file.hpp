// Held by one process at a time, until it ends in any way.
#pragma once

#include <filesystem>

#include "sluice/kernels/device/device.hpp"
#include "sluice/pipeline/system/descriptor.hpp"

namespace sluice {

class LockFile : Immovable {
 public:
  // Throws an InputError if another holds it.
  explicit LockFile(std::filesystem::path path);
  ~LockFile();

 private:
  std::filesystem::path path_;
  Descriptor descriptor_;
};

}  // namespace sluice
