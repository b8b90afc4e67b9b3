// SIGPROC's filterbanks (.fil) and time series (.tim).
#include <fmt/format.h>

#include <cmath>

#include "sluice/stages/formats/packed_frames.hpp"
#include "sluice/stages/formats/signedness.hpp"
#include "sluice/stages/formats/stretches.hpp"
#include "sluice/stages/formats/telescope.hpp"

namespace sluice {
namespace {

constexpr std::string_view kMagic("\x0c\0\0\0HEADER_START", 16);
constexpr u32 kLongestKey = 80;
constexpr u32 kLongestString = 4096;
constexpr u64 kLongestSigprocHeader = u64{32} << 20U;  // it may list a million channels

// A value has no type or length of its own: its key decides.
enum class Kind : std::uint8_t { unknown, marker, byte, int32, int64, real, string };

Kind kind_of(std::string_view key) {
  constexpr std::array<std::pair<Kind, std::string_view>, 6> kKeys{{
      {Kind::marker, " HEADER_END FREQUENCY_START FREQUENCY_END "},
      {Kind::byte, " signed "},
      {Kind::int32,
       " telescope_id machine_id data_type barycentric pulsarcentric nbits nsamples nchans nifs nbeams ibeam nbins "
       "nfpc "},
      {Kind::int64, " npuls "},
      {Kind::real, " tstart tsamp fch1 foff refdm period az_start za_start src_raj src_dej fchannel "},
      {Kind::string, " source_name rawdatafile "},
  }};
  for (const auto& [kind, keys] : kKeys) {
    if (keys.find(fmt::format(" {} ", key)) != std::string_view::npos) return kind;
  }
  return Kind::unknown;
}

// Leaves the file at the first sample.
class SigprocHeader {
 public:
  explicit SigprocHeader(InputFile& file) : file_(file) {
    if (file.head(kMagic.size()) != kMagic) throw InputError("it does not begin with SIGPROC's HEADER_START");
    file.seek(kMagic.size());
    for (std::string key; (key = take_string(kLongestKey)) != "HEADER_END";) take_value(key);
  }

  Header keys;
  std::vector<double> frequencies;
  std::vector<std::string> unknown_keys;

 private:
  void take_bytes(std::span<std::byte> into) {
    if (file_.read_fully(into) != into.size()) throw InputError("it ends inside its SIGPROC header");
  }

  template <class T>
  T take() {
    T value{};
    take_bytes(std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  std::string take_string(u32 longest) {
    const auto length = take<u32>();
    if (length > longest)
      throw InputError(fmt::format("its SIGPROC header is damaged: at byte {} a string claims {} bytes",
                                   file_.position() - 4, length));
    std::string text(length, '\0');
    take_bytes(std::as_writable_bytes(std::span(text)));
    return text;
  }

  void take_value(const std::string& key) {
    if (file_.position() > kLongestSigprocHeader)
      throw InputError(fmt::format("its SIGPROC header does not end within {}", format_bytes(kLongestSigprocHeader)));
    if (key == "fchannel") return frequencies.push_back(take<double>());
    switch (kind_of(key)) {
      case Kind::unknown: return pass_over(key);
      case Kind::marker: return;
      case Kind::byte: return keys.set(key, take<std::int8_t>());
      case Kind::int32: return keys.set(key, take<std::int32_t>());
      case Kind::int64: return keys.set(key, static_cast<double>(take<i64>()));
      case Kind::real: return keys.set(key, take<double>());
      case Kind::string: return keys.set(key, take_string(kLongestString));
    }
  }

  [[nodiscard]] u32 length_at(u64 offset) const {
    u32 length = 0;
    file_.text_at(offset, sizeof length).copy(reinterpret_cast<char*>(&length), sizeof length);
    return length;
  }

  // Tries each size that a value can have, until something like a key follows.
  void pass_over(const std::string& key) {
    const u64 at = file_.position();
    for (const u64 size : {u64{8}, u64{4}, u64{1}, u64{4} + std::min(length_at(at), kLongestString), u64{0}}) {
      const u32 length = length_at(at + size);
      if (length < 2 || length > kLongestKey) continue;
      const std::string next = file_.text_at(at + size + 4, length);
      if (next.size() != length || !is_plain_ascii(next)) continue;
      unknown_keys.push_back(excerpt_of(key));
      return file_.seek(at + size);
    }
    throw InputError(fmt::format("its SIGPROC header has an unknown key, '{}', and no key after it", excerpt_of(key)));
  }

  InputFile& file_;
};

// From ddmmss.s in one number.
double unpack_angle(double packed) {
  const double size = std::abs(packed);
  return std::copysign(
      std::floor(size / 1e4) + (std::fmod(std::floor(size / 100), 100) / 60) + (std::fmod(size, 100) / 3600), packed);
}

StreamInfo shape_of(SigprocHeader& header) {
  constexpr u64 kTimeSeries = 2;
  const Header& keys = header.keys;
  // The others are folded profiles and Fourier spectra.
  const u64 data_type = keys.one_of("data_type", {0, 1, kTimeSeries, 6}, 1);
  const u64 planes = std::max<u64>(keys.count("nifs", 1, 0), 1);
  if (data_type == kTimeSeries) {
    StreamInfo series =
        StreamInfo::of_shape(SampleType::float32, planes == 1 ? std::vector<u64>{} : std::vector{planes});
    if (planes > 1) series.axes[1].name = "pol";
    return series;
  }
  if (header.frequencies.empty()) return filterbank_stream(planes, keys.count("nchans"), std::nullopt);
  const u64 channels = keys.count("nchans", header.frequencies.size());
  if (channels != header.frequencies.size())
    throw InputError(
        fmt::format("its header lists {} frequencies for {} channels", header.frequencies.size(), channels));
  return filterbank_stream(planes, channels, listed_megahertz(std::move(header.frequencies), 1e-15));
}

std::unique_ptr<FrameReader> open_sigproc(std::unique_ptr<InputFile> file, const FormatOptions& options) {
  SigprocHeader header(*file);
  const Header& keys = header.keys;
  StreamInfo stream = shape_of(header);
  const u64 bits = keys.one_of("nbits", {1, 2, 4, 8, 16, 32});
  set_sample_bits(stream, bits, options.is_signed.value_or(false), /*high_first=*/false);
  std::vector<std::string> doubts;
  if ((bits == 8 || bits == 16) && !options.is_signed) {
    // SIGPROC's own programs write -1 for signed samples and +1 for unsigned, but to PRESTO both mean signed.
    const double sign_byte = keys.number("signed", 0);
    const std::optional<bool> is_signed = sign_byte > 0 ? std::nullopt : std::optional(sign_byte < 0);
    set_sign_from_samples(*file, {bits, stream.cells(), is_signed}, options, stream, doubts);
  }
  if (const auto ra = keys.if_number("src_raj"), dec = keys.if_number("src_dej"); ra && dec)
    set_sky_position(stream, unpack_angle(*ra), unpack_angle(*dec));

  std::unique_ptr<FrameReader> reader;
  if (stream.cells() * bits % 8 == 0) {
    reader = std::make_unique<PackedFrames>(std::move(file), std::move(stream), /*big_endian=*/false, options.growing);
  } else {
    Arrangement arrangement{bits, {stream.cells(), stream.axes.back().length, 1}};
    arrangement.strides[stream.axes.size() - 1] = 1;
    pad_codes(stream);
    reader = open_arranged(std::move(file), std::move(stream), std::move(arrangement), 1, options.growing);
  }
  reader->doubts = std::move(doubts);
  label_from_sigproc(keys, options, *reader);
  if (!header.unknown_keys.empty())
    reader->doubts.push_back(
        fmt::format("unknown keys in its header are passed over: {}", fmt::join(header.unknown_keys, ", ")));
  return reader;
}

Evidence recognise_sigproc(const InputFile& file) {
  return file.head(kMagic.size()) == kMagic ? Evidence::signature : Evidence::none;
}

const FormatRegistration kRegistration(
    {"sigproc", {"signed", "pol_type", "follow"}, recognise_sigproc, open_sigproc, {".fil", ".tim"}});

}  // namespace
}  // namespace sluice
