// The JSON that the page reads.
#pragma once

#include "sluice/tools/monitor/health.hpp"
#include "sluice/tools/monitor/picture.hpp"

namespace sluice {

struct ShownCandidate;

std::string status_json(const Plan& plan, const Interval& recent, const Health& health,
                        std::span<const ShownCandidate> candidates);
std::string history_json(const History& history);
std::string picture_json(const Picture& picture);
std::string no_picture_json(const std::string& reason);

// With U+FFFD for whatever is not UTF-8, as in every document.
std::string as_utf8(const std::string& text);

}  // namespace sluice
