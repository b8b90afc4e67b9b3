// What the monitor serves: JSON for its page, and metrics for Prometheus.
#pragma once

#include "sluice/tools/monitor/health.hpp"
#include "sluice/tools/monitor/recent_candidates.hpp"

namespace sluice {

// The run's report, with the one `before` it that the page takes rates from, and with what no report has.
std::string status_json(const Plan& plan, const Interval& recent, const Health& health,
                        std::span<const ShownCandidate> candidates);

// In Prometheus's text format.
std::string format_metrics(const Report& report, bool healthy);

// With U+FFFD for whatever is not UTF-8, as in every document.
std::string as_utf8(const std::string& text);

}  // namespace sluice
