#include "sluice/tools/pages/page_files.hpp"

namespace sluice {

std::span<const PageFile> monitor_page_files() {
  static constexpr PageFile kFiles[] = {
#include <monitor_page.inc>
  };
  return kFiles;
}

}  // namespace sluice
