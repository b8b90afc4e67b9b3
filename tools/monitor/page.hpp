#pragma once

#include <span>
#include <string_view>

namespace sluice {

struct PageFile {
  std::string_view path;
  std::string_view type;
  std::string_view content;
};

// All of page/, and Chart.js, as they were when the program was built.
std::span<const PageFile> page_files();

}  // namespace sluice
