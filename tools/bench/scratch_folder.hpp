#pragma once

#include <cstdlib>
#include <filesystem>

#include "sluice/stages/io/output_file.hpp"

namespace sluice::bench {

class ScratchFolder : Immovable {
 public:
  ScratchFolder() {
    std::string name = std::filesystem::temp_directory_path() / "sluice-bench-XXXXXX";
    if (mkdtemp(name.data()) == nullptr)
      throw std::runtime_error("cannot make a temporary folder: " + last_system_error());
    path = name;
  }
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  std::filesystem::path path;
};

}  // namespace sluice::bench
