// CAEN WaveDump's text files: a sample on each line, and before each record perhaps some lines of `name: value`.
#pragma once

#include "sluice/stages/formats/format.hpp"

namespace sluice {

bool has_wavedump_text_header(const InputFile& file);
// One without headers needs `options.record_length`.
std::unique_ptr<FrameReader> open_wavedump_text(std::unique_ptr<InputFile> file, const FormatOptions& options);

}  // namespace sluice
