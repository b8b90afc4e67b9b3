// A run's report as the metrics that Prometheus scrapes.
#pragma once

#include "sluice/pipeline/control/report.hpp"

namespace sluice {

// In Prometheus's text format.
std::string format_metrics(const Report& report, bool healthy);

}  // namespace sluice
