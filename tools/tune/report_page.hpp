// A sweep's report: one page with rates, efficiencies, turn-on curves and overlaps.
#pragma once

#include "sluice/tools/tune/verdict.hpp"

namespace sluice::tune {

// `quantity` is what turn-on curves go along.
std::string report_page(const Verdict& verdict, const std::string& pipeline, const std::string& quantity);

}  // namespace sluice::tune
