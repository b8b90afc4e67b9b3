#pragma once

#include <string>

namespace sluice {

// The instruction set that the CPU kernels use on this machine, such as "AVX2".
std::string simd_target();

}  // namespace sluice
