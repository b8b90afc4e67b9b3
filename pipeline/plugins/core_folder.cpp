#include "sluice/pipeline/plugins/core_folder.hpp"

#include <dlfcn.h>

namespace sluice {

std::filesystem::path core_folder() {
  // It must be private: the linker moves a public variable into any program that uses it.
  static const char in_core = 0;
  Dl_info core{};
  dladdr(&in_core, &core);
  std::error_code unknown;
  return std::filesystem::canonical(core.dli_fname, unknown).parent_path();
}

}  // namespace sluice
