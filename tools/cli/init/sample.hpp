// The start of a file, and what its noise is like.
#pragma once

#include "sluice/pipeline/planning/plan.hpp"

namespace sluice::init {

// Whole frames of real samples, a few million values at the most.
std::vector<double> read_sample(Plan& plan);

// The sums of all whole windows in images of that size.
std::vector<double> window_sums(const std::vector<double>& images, u64 rows, u64 columns, u64 window_rows,
                                u64 window_columns);

struct Spread {
  double median = 0;
  double sigma = 0;  // of the noise, with signals left out
};

// NaNs and infinities are passed over. With nothing else, both figures are 0.
Spread spread_of(std::vector<double> values, bool are_whole);

}  // namespace sluice::init
