// Lists of texts.
#pragma once

#include <boost/algorithm/string/finder.hpp>
#include <boost/algorithm/string/iter_find.hpp>
#include <functional>
#include <string>
#include <vector>

namespace sluice {

// The parts between the separators, with those that are empty.
inline std::vector<std::string> split_text(std::string_view text, const char* separator) {
  std::vector<std::string> parts;
  return boost::iter_split(parts, text, boost::first_finder(separator));
}

template <class Name = std::identity>
std::vector<std::string> names_of(const auto& items, const Name& name = {}) {
  std::vector<std::string> names;
  for (const auto& item : items) names.emplace_back(std::invoke(name, item));
  return names;
}

}  // namespace sluice
