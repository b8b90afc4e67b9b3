#include "sluice/stages/formats/dada_header.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "sluice/stages/formats/signedness.hpp"

namespace sluice {
namespace {

// Nothing for voltages, and an empty text for a filterbank that does not say what its planes hold.
std::optional<std::string> detected_pol_type(const Header& header) {
  constexpr u64 kManyChannels = 8;
  const std::string state = header.text("STATE");
  if (state == "Intensity") return "AA+BB";
  if (state == "PPQQ") return "AABB";
  if (state == "Coherence") return "AABBCRCI";
  if (state == "Stokes") return "IQUV";
  // Voltages that have been through a filterbank are complex.
  if (!state.empty() || header.count("NDIM", 1) != 1 || header.count("NCHAN", 1) < kManyChannels) return std::nullopt;
  if (header.count("NPOL", 1) > 2) return "";
  return header.count("NPOL", 1) == 1 ? "AA+BB" : "AABB";
}

StreamInfo describe_dada(const Header& header, const FormatOptions& options) {
  const u64 pols = header.count("NPOL", 1);
  const u64 channels = header.count("NCHAN", 1);
  std::optional<Coordinate> megahertz;
  if (const double band = header.number("BW", 0); band != 0 && header.has("FREQ"))
    megahertz = channel_centres(header.number("FREQ"), band, band / static_cast<double>(channels));
  const std::optional<std::string> pol_type = detected_pol_type(header);
  StreamInfo stream =
      pol_type ? filterbank_stream(pols, channels, megahertz) : voltage_stream("pol", pols, channels, megahertz);
  if (pol_type && !pol_type->empty()) stream.metadata["pol_type"] = *pol_type;
  if (pol_type && !options.pol_type.empty()) stream.metadata["pol_type"] = options.pol_type;
  stream.complex = (pol_type ? header.one_of("NDIM", {1}, 1) : header.one_of("NDIM", {1, 2}, 1)) == 2;
  const u64 bits = header.text("NBIT") == "-32" ? 32 : header.one_of("NBIT", {8, 16, 32, 64});
  set_sample_bits(stream, bits, options.is_signed.value_or(true), /*high_first=*/false);
  const double seconds = header.positive("TSAMP") / 1e6;
  set_frame_seconds(stream, seconds);

  if (header.has("MJD_START")) stream.start_mjd = header.precise("MJD_START");
  if (header.has("UTC_START")) {
    stream.start_mjd = mjd_of_utc(header.text("UTC_START"));
    if (header.text("UTC_START").find('.') == std::string::npos)
      *stream.start_mjd += header.number("PICOSECONDS", 0) / 1e12L / kSecondsPerDay;
  }
  if (stream.start_mjd)
    *stream.start_mjd += header.count("OBS_OFFSET", 0, 0) / kSecondsPerDay / stream.frame_bytes() * seconds;
  for (const MetadataKey& key : kDadaMetadataKeys) header.copy_to(stream, {key});
  return stream;
}

// From letters such as "TFP", slowest first. Those of axes with one position are dropped.
std::string significant_order(const std::string& order, const Header& header) {
  std::string needed = "T";
  if (header.count("NCHAN", 1) > 1) needed += 'F';
  if (header.count("NPOL", 1) > 1) needed += 'P';
  if (needed == "T") return needed;
  std::string significant = order;
  std::erase_if(significant, [&](char letter) { return needed.find(letter) == std::string::npos; });
  // Headers leave out the polarisation where it is fastest.
  if (needed.ends_with('P') && order.find('P') == std::string::npos) significant += 'P';
  if (!std::ranges::is_permutation(significant, needed))
    throw InputError(fmt::format("the order '{}' must have each of the letters {} once; set 'order'", order, needed));
  return significant;
}

// By letter, in a run of that many frames.
std::map<char, u64> strides_in_order(const std::string& order, const Header& header, u64 run) {
  const std::map<char, u64> lengths{{'T', run}, {'F', header.count("NCHAN", 1)}, {'P', header.count("NPOL", 1)}};
  std::map<char, u64> strides;
  u64 stride = 1;
  for (auto letter = order.rbegin(); letter != order.rend(); stride *= lengths.at(*letter++)) strides[*letter] = stride;
  return strides;
}

}  // namespace

// Each line is a key, blanks and a value, and perhaps a comment. Of two with one key, the first counts.
Header parse_dada_lines(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  Header header;
  for (text = text.substr(0, text.find('\0')); !text.empty();) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const std::string_view line = trimmed(text.substr(0, std::min(text.find('#'), end)));
    const std::string key(line.substr(0, line.find_first_of(" \t")));
    if (!header.has(key)) header.set(key, line.substr(key.size()));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return header;
}

DadaLayout::DadaLayout(const Header& header, const FormatOptions& options) : stream(describe_dada(header, options)) {
  const u64 frame_bytes = stream.frame_bytes();
  // MeerKAT's beamformer has this order whatever its header says.
  constexpr u64 kMeerkatRun = 256;
  const bool meerkat = header.text("INSTRUMENT") == "MKBF";
  std::string stated = options.order;
  if (stated.empty()) stated = meerkat ? "PFT" : header.text("ORDER");
  const std::string order = significant_order(stated.empty() ? "TFP" : stated, header);
  if (!order.starts_with('T')) {
    if (!meerkat && header.count("RESOLUTION") % frame_bytes != 0)
      throw InputError(fmt::format(
          "in the order {}, its RESOLUTION must be whole frames of {} bytes; if time is slowest, set 'order'", order,
          frame_bytes));
    run = meerkat ? kMeerkatRun : header.count("RESOLUTION") / frame_bytes;
  }

  std::map<char, u64> strides = strides_in_order(order, header, run);
  arrangement = {8 * size_of(stream.type), {strides['T'], strides['F']}};
  if (stream.has_axis("pol")) arrangement.strides.insert(arrangement.strides.begin() + 1, strides['P']);
  is_in_stream_order = order.starts_with('T') && order != "TFP";
  // Voltages are signed. Most filterbanks are not, and no key says so.
  has_open_sign = stream.has_axis("freq") && !is_float(stream.type) && !options.is_signed;
  if (stated.empty() && order == "TFP")
    doubts.emplace_back("its header has no ORDER; it is taken as TFP unless 'order' is set");
}

void DadaLayout::settle_sign(const InputFile& samples, const FormatOptions& options) {
  set_sign_from_samples(samples, {arrangement.bits, arrangement.strides[0]}, options, stream, doubts);
}

}  // namespace sluice
