#pragma once

#include "sluice/kernels/select/page.hpp"

namespace sluice {

// The first element of the area that passes the screen, or the area's end. Vectorised.
u64 find_passing(const SearchArea& area, const Screen& screen);

}  // namespace sluice
