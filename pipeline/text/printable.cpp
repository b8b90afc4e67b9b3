#include "sluice/pipeline/text/printable.hpp"

#include <fmt/format.h>
#include <unicode/unistr.h>

namespace sluice {

std::string printable(std::string_view text, std::string_view kept) {
  const auto byte_at = [&](size_t at) { return at < text.size() ? static_cast<unsigned char>(text[at]) : 0U; };
  std::string shown;
  for (size_t at = 0; at < text.size(); ++at) {
    // UTF-8 spells the second range of controls, U+0080 to U+009F, in two bytes.
    const bool is_high_control = byte_at(at) == 0xC2 && byte_at(at + 1) >= 0x80 && byte_at(at + 1) < 0xA0;
    if (is_high_control) ++at;
    const bool is_control = is_high_control || byte_at(at) < ' ' || byte_at(at) == 0x7F;
    if (is_control && kept.find(text[at]) == std::string_view::npos) {
      shown += fmt::format("\\x{:02x}", byte_at(at));
    } else {
      shown += text[at];
    }
  }
  return shown;
}

std::string printable_utf8(std::string_view text) {
  std::string valid;
  return icu::UnicodeString::fromUTF8(printable_line(text)).toUTF8String(valid);
}

}  // namespace sluice
