// What may come next on a command line, from the declarations of commands and stages.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace sluice::completion {

struct Suggestion {
  std::string word;  // in place of the whole of the last one
  std::string help{};
};

struct Suggestions {
  std::vector<Suggestion> words;
  bool files = false;  // which the shell knows best how to offer
};

// `line` runs from the program's name to the cursor.
Suggestions suggest(std::string_view line);

}  // namespace sluice::completion
