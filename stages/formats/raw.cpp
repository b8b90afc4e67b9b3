#include "sluice/stages/formats/packed_frames.hpp"

namespace sluice {
namespace {

std::unique_ptr<FrameReader> open_raw(std::unique_ptr<InputFile> file, const FormatOptions& options) {
  if (!options.dtype || !options.shape) {
    throw InputError(std::string(file->is_pipe() ? "a pipe is read as raw samples, which" : "raw samples") +
                     " need 'dtype' and 'shape' (of one frame; [] for a single series)");
  }
  StreamInfo stream = StreamInfo::of_shape(*options.dtype, *options.shape);
  stream.complex = options.complex;
  return std::make_unique<PackedFrames>(std::move(file), std::move(stream), /*big_endian=*/false, options.growing);
}

const FormatRegistration kRegistration({"raw",
                                        {"dtype", "shape", "complex", "follow"},
                                        [](const InputFile& /*file*/) { return Evidence::none; },
                                        open_raw});

}  // namespace
}  // namespace sluice
