#include "sluice/stages/formats/packed_frames.hpp"
#include "sluice/stages/io/unpacked_stream.hpp"

namespace sluice {
namespace {

std::unique_ptr<FrameReader> open_raw(std::unique_ptr<InputFile> file, const FormatOptions& options) {
  if (!options.dtype || !options.shape) {
    throw InputError("raw samples need 'dtype' and 'shape' (of one frame; [] for a single series)");
  }
  StreamInfo stream = StreamInfo::of_shape(*options.dtype, *options.shape);
  stream.complex = options.complex;
  const bool is_pipe = file->is_pipe();
  std::unique_ptr<ByteStream> bytes = std::move(file);
  if (is_pipe) bytes = std::make_unique<UnpackedStream>(std::move(bytes));
  return std::make_unique<PackedFrames>(std::move(bytes), std::move(stream), /*big_endian=*/false, options.growing);
}

const FormatRegistration kRegistration({"raw",
                                        {"dtype", "shape", "complex", "follow"},
                                        [](const InputFile& /*file*/) { return Evidence::none; },
                                        open_raw});

}  // namespace
}  // namespace sluice
