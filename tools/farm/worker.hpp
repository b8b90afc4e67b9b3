// Does the collector's jobs until it is told to quit. Of its own options it takes those that may differ between ranks.
#pragma once

#include "sluice/config/overrides.hpp"
#include "sluice/tools/farm/mpi_transport.hpp"

namespace sluice::farm {

void work_for_collector(MpiTransport& transport, const Overrides& own);

}  // namespace sluice::farm
