// Whether integers are signed, for a file whose header leaves that open or has it wrong.
#pragma once

#include "sluice/stages/formats/format.hpp"

namespace sluice {

struct StoredIntegers {
  u64 bits;                         // 8 or 16
  u64 time_stride;                  // the values from one sample to the next of the same channel
  std::optional<bool> is_signed{};  // by the header, which only clear evidence overrules
};

// Goes by the file before it, or else by the samples from the file's position on, and says which in the stream's
// metadata and in `doubts`. Throws an InputError if neither header nor samples settle it.
void set_sign_from_samples(const InputFile& file, const StoredIntegers& stored, const FormatOptions& options,
                           StreamInfo& stream, std::vector<std::string>& doubts);

}  // namespace sluice
