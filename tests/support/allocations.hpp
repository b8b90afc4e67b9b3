// Counts allocations, for the tests of code that must make none.
#pragma once

#include <cstddef>

namespace sluice::test {

// How often this thread has called operator new.
std::size_t allocations_so_far();

}  // namespace sluice::test
