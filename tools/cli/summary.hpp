#pragma once

#include "sluice/pipeline/report.hpp"

namespace sluice {

// A key of the report, as a person reads it.
std::string in_words(std::string key);

// The closing summary of a run: device, counts, every loss, and each stage against its budget.
std::string format_summary(const Report& report);

}  // namespace sluice
