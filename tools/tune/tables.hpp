// A verdict as CSV. The last two are empty where there is nothing to list.
#pragma once

#include "sluice/tools/tune/verdict.hpp"

namespace sluice::tune {

std::string results_table(const Verdict& verdict);
std::string turn_on_table(const Verdict& verdict);
std::string overlaps_table(const Verdict& verdict);

}  // namespace sluice::tune
