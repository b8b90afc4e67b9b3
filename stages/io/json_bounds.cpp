#include "sluice/stages/io/json_bounds.hpp"

#include <fmt/format.h>

#include <array>

#include "sluice/pipeline/settings/mistake.hpp"

namespace sluice {

void check_json_bounds(std::string_view text) {
  std::array<u64, kDeepestJson + 1> keys_at_depth{};
  u64 depth = 0;
  bool in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"') {
      in_string = !in_string;
    } else if (in_string) {
      at += letter == '\\' ? 1 : 0;
    } else if (letter == '[' || letter == '{') {
      if (++depth > kDeepestJson) throw InputError(fmt::format("its JSON is nested more than {} deep", kDeepestJson));
      keys_at_depth[depth] = 0;
    } else if (letter == ']' || letter == '}') {
      depth = saturating_sub(depth, 1);
    } else if (letter == ':' && ++keys_at_depth[depth] > kMostJsonKeys) {
      throw InputError(fmt::format("its JSON has an object of more than {} keys", kMostJsonKeys));
    }
  }
}

}  // namespace sluice
