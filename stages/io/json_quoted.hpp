// Quotes text for JSON that is written by hand.
#pragma once

#include <string>

namespace sluice {

// As a JSON string, with its quotes.
std::string json_quoted(const std::string& text);

}  // namespace sluice
