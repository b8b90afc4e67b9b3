// PSRDADA's text header, which its files and its rings share.
#pragma once

#include "sluice/stages/formats/stretches.hpp"
#include "sluice/stages/formats/telescope.hpp"

namespace sluice {

inline constexpr u64 kUsualDadaHeaderBytes = 4096;
inline constexpr u64 kLongestDadaHeader = u64{1} << 20U;  // the rest of a longer one is not read

Header parse_dada_lines(std::string_view text);

// What a header says of the samples that follow it.
struct DadaLayout {
  // Throws an InputError.
  DadaLayout(const Header& header, const FormatOptions& options);

  // If `has_open_sign`: decides from the file's samples, from its position on. See set_sign_from_samples().
  void settle_sign(const InputFile& samples, const FormatOptions& options);

  StreamInfo stream;
  u64 run = 1;  // the frames that are stored together, in `arrangement`
  Arrangement arrangement{};
  bool is_in_stream_order = false;
  bool has_open_sign = false;
  std::vector<std::string> doubts;
};

}  // namespace sluice
