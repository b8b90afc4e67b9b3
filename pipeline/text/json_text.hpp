// Writes JSON as text without ever failing on its strings.
#pragma once

#include <string>

namespace sluice {

// For either of nlohmann's types. Names and paths need not be UTF-8, and bytes that are not become U+FFFD.
template <class Json>
std::string json_text(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

}  // namespace sluice
