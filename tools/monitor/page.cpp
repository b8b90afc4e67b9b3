#include "sluice/tools/monitor/page.hpp"

namespace sluice {

std::span<const PageFile> page_files() {
  static constexpr PageFile kFiles[] = {
#include <monitor_page.inc>
  };
  return kFiles;
}

}  // namespace sluice
