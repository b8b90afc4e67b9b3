// WaveDump's binary files do not name their board, so their records have to show how it stores samples.
#pragma once

#include <string_view>

#include "sluice/kernels/base/sample_type.hpp"

namespace sluice {

// From all of a record that follows the six words that every header has.
SampleType wavedump_sample_type(std::string_view record);
// The size of the further words that newer versions write for an x742: its DC offset and its start cell.
u64 x742_header_bytes(std::string_view record);

}  // namespace sluice
