// A run's report as tables for a person.
#pragma once

#include "sluice/pipeline/control/report.hpp"

namespace sluice {

// A whole number is given in full, and any other to so many digits.
std::string describe_figure(const std::string& key, double value, int digits);

// The closing summary of a run: device, counts, every loss, and each stage against its budget.
std::string format_summary(const Report& report);
std::string format_farm(const FarmReport& farm, bool has_run);

}  // namespace sluice
