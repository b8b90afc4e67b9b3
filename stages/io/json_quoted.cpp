#include "sluice/stages/io/json_quoted.hpp"

#include <nlohmann/json.hpp>

#include "sluice/pipeline/text/json_text.hpp"

namespace sluice {

std::string json_quoted(const std::string& text) {
  return json_text(nlohmann::json(text));
}

}  // namespace sluice
