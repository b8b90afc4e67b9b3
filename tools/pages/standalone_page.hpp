// One HTML file that needs no other, and no network. All its text is plain.
#pragma once

#include <string>
#include <vector>

namespace sluice {

struct StandalonePage {
  std::string title;
  std::vector<std::string> paragraphs;
  std::string warning;
  std::string data;                  // JSON, which scripts get as `data`
  std::vector<std::string> scripts;  // by file name
};

std::string standalone_page(const StandalonePage& page);

}  // namespace sluice
