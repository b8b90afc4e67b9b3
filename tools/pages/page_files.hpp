// The files that browsers get, as they were when the program was built.
#pragma once

#include <span>
#include <string_view>

namespace sluice {

struct PageFile {
  std::string_view path;
  std::string_view type;
  std::string_view content;
};

// All of monitor/, and Chart.js.
std::span<const PageFile> monitor_page_files();

}  // namespace sluice
