// NumPy's .npy format.
#pragma once

#include "sluice/stages/formats/npy_header.hpp"

namespace sluice {

// Reads a .npy file, or a member of a .npz.
std::unique_ptr<FrameReader> open_npy(std::unique_ptr<ByteStream> bytes);
// The same, once its header has been read.
std::unique_ptr<FrameReader> open_npy(std::unique_ptr<ByteStream> bytes, const NpyHeader& header);

}  // namespace sluice
