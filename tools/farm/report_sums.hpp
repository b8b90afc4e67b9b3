// Puts the sums over ranks with inputs of their own in place of what the collector has counted of their stages.
#pragma once

#include "sluice/pipeline/control/report.hpp"

namespace sluice::farm {

void add_up(std::span<const Report> ranks, const Plan& plan, Report& farm);

}  // namespace sluice::farm
