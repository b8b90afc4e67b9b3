// Whether integers are signed, for a file whose header leaves that open.
#pragma once

#include "sluice/stages/formats/format.hpp"

namespace sluice {

struct StoredIntegers {
  u64 bits;         // 8 or 16
  u64 time_stride;  // the values from one sample to the next of the same channel
};

// Goes by the file before it, or else by the samples from the file's position on, and says which in the stream's
// metadata and in `doubts`. Throws an InputError if the samples suit both readings.
void set_sign_from_samples(const InputFile& file, const StoredIntegers& stored, const FormatOptions& options,
                           StreamInfo& stream, std::vector<std::string>& doubts);

}  // namespace sluice
