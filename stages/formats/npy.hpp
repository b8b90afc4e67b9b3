// NumPy's .npy format.
#pragma once

#include "sluice/stages/formats/format.hpp"

namespace sluice {

// Reads a .npy file, or a member of a .npz.
std::unique_ptr<FrameReader> open_npy(std::unique_ptr<ByteStream> bytes);

}  // namespace sluice
