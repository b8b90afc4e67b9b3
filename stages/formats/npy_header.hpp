// The header of a .npy file: the type, the shape and the order of its array.
#pragma once

#include "sluice/stages/formats/format.hpp"

namespace sluice {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct NpyHeader {
  SampleType type{};
  bool complex = false;
  std::vector<u64> shape;
  bool big_endian = false;
  bool fortran_order = false;
  std::string members{};  // for records: the header from their list on
};

// The real type that a code such as "<u2" stands for, if any.
std::optional<SampleType> npy_sample_type(std::string_view code);

// Leaves the stream at the first sample.
NpyHeader read_npy_header(ByteStream& bytes);

// For little-endian, row-major data, which if complex is of floats.
// Its length is fixed, so it can be rewritten once the frames are counted.
std::string make_npy_header(const StreamInfo& stream, u64 frames);
// Whether the file has a header of that length. NumPy takes no more than it needs.
bool has_own_npy_header(const InputFile& file);

}  // namespace sluice
