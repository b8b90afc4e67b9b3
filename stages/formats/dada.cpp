// PSRDADA's files: a text header, then voltages or detected spectra.
#include <fmt/format.h>

#include "sluice/stages/formats/dada_header.hpp"
#include "sluice/stages/formats/packed_frames.hpp"

namespace sluice {
namespace {

// Leaves the file at the first sample.
Header read_dada_header(InputFile& file) {
  const u64 bytes = parse_dada_lines(file.head(kUsualDadaHeaderBytes)).count("HDR_SIZE", kUsualDadaHeaderBytes);
  if (bytes > file.size()) throw InputError(fmt::format("it ends inside its DADA header of {} bytes", bytes));
  file.seek(bytes);
  return parse_dada_lines(file.head(std::min(bytes, kLongestDadaHeader)));
}

std::unique_ptr<FrameReader> open_dada(std::unique_ptr<InputFile> file, const FormatOptions& options) {
  const Header header = read_dada_header(*file);
  DadaLayout layout(header, options);
  if (layout.has_open_sign) layout.settle_sign(*file, options);
  std::unique_ptr<FrameReader> reader =
      layout.is_in_stream_order
          ? std::make_unique<PackedFrames>(std::move(file), layout.stream, /*big_endian=*/false, options.growing)
          : open_arranged(std::move(file), layout.stream, layout.arrangement, layout.run, options.growing);
  reader->doubts = layout.doubts;
  reader->seam.overlap = header.count("OBS_OVERLAP", 0, 0) / layout.stream.frame_bytes();
  return reader;
}

Evidence recognise_dada(const InputFile& file) {
  const Header header = parse_dada_lines(file.head(kUsualDadaHeaderBytes));
  const bool is_dada = header.text("HEADER") == "DADA" || (header.if_number("HDR_SIZE") && header.has("NBIT"));
  return is_dada ? Evidence::signature : Evidence::none;
}

const FormatRegistration kRegistration({"dada", {"signed", "pol_type", "order", "follow"}, recognise_dada, open_dada});

}  // namespace
}  // namespace sluice
