// The CPU's quick screen for elements that may be candidates.
#pragma once

#include "sluice/kernels/select/page.hpp"

namespace sluice {

// The first element of the area that is not under the screen's least value, or the area's end. Vectorised.
// The caller still tests it: it may be a NaN, or the level may be out of reach.
u64 find_passing(const SearchArea& area, const Screen& screen);

}  // namespace sluice
