// The files that browsers get, as they were when the program was built.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace sluice {

struct PageFile {
  std::string_view path;
  std::string_view type;
  std::string_view content;
};

// All of monitor/, and Chart.js.
std::span<const PageFile> monitor_page_files();

// One HTML file that needs no other, and no network. All its text is plain.
struct StandalonePage {
  std::string title;
  std::vector<std::string> paragraphs;
  std::string warning;
  std::string data;                  // JSON, which scripts get as `data`
  std::vector<std::string> scripts;  // by file name
};

std::string standalone_page(const StandalonePage& page);

}  // namespace sluice
