// Measures how lopsided the source's noise is, so that a level is not set for Gaussian noise on counts or powers.
#pragma once

#include <string>

#include "sluice/pipeline/source_preview.hpp"

namespace sluice {

// The skewness that the noise along this axis surely has, or 0 if the first frames prove none. It errs towards 0, and
// pulses and interference do not count towards it.
double proven_skewness(const SourcePreview& preview, const std::string& axis);

}  // namespace sluice
