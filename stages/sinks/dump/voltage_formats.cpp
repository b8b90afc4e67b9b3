#include "sluice/stages/sinks/dump/voltage_formats.hpp"

#include <fmt/format.h>

#include <cstring>
#include <sstream>

#include "sluice/pipeline/calendar.hpp"
#include "sluice/stages/common/streams.hpp"
#include "sluice/stages/formats/dada_header.hpp"

namespace sluice::dumps {
namespace {

u64 count_in_metadata(const StreamInfo& stream, const std::string& key) {
  return std::strtoull(metadata_of(stream, key).c_str(), nullptr, 10);
}

u64 code_bits_of(const StreamInfo& stream) {
  return stream.packing ? stream.packing->bits : 8 * size_of(stream.type);
}

// Whether the instrument's codes, of `bits` in the metadata, are still what the stream's frames hold.
bool has_original_codes(const StreamInfo& stream) {
  const u64 bits = count_in_metadata(stream, "bits");
  return std::has_single_bit(bits) && (stream.packing ? bits <= stream.packing->bits : bits == code_bits_of(stream));
}

std::optional<long double> date_of(const StreamInfo& stream, u64 frame) {
  const std::optional<Calendar> calendar = Calendar::of(stream);
  return calendar ? calendar->date_of({0, frame}) : std::nullopt;
}

// The channels, where they are evenly spaced.
struct Band {
  double centre;  // in MHz
  double width;

  static std::optional<Band> of(const StreamInfo& stream) {
    const std::optional<Coordinate> megahertz = stream.axes.back().coordinate_in("MHz");
    if (!megahertz || !megahertz->table.empty()) return std::nullopt;
    const u64 channels = stream.axes.back().length;
    return Band{(megahertz->start + megahertz->at(channels - 1)) / 2, megahertz->step * static_cast<double>(channels)};
  }
};

// A value from the metadata that a header's line can hold.
std::string header_text_of(const StreamInfo& stream, const std::string& key) {
  constexpr size_t kLongest = 68;  // in a FITS card
  std::string text = metadata_of(stream, key).substr(0, kLongest);
  const auto breaks_line = [](unsigned char letter) {
    return letter < ' ' || letter > '~' || letter == '\'' || letter == '#';
  };
  std::ranges::replace_if(text, breaks_line, '?');
  return text;
}

// Puts one unit of a stream's frames into a file's order, and takes out the padding of codes.
class Reorderer {
 public:
  // `order` lists the stream's axes as the file has them, slowest first.
  Reorderer(const StreamInfo& source, u64 frames, std::span<const size_t> order)
      : code_bits_(code_bits_of(source)),
        bits_(count_in_metadata(source, "bits")),
        high_first_(source.packing && source.packing->high_first),
        gatherer_(as_one_frame(source, frames, order), arrangement_of(source, order)),
        padded_(frames * source.frame_bytes()) {}

  [[nodiscard]] u64 bytes() const { return padded_.size() * bits_ / code_bits_; }

  std::string_view of(const std::byte* frames) {
    gatherer_.gather(frames, 0, 1, padded_.data(), lone_thread());
    if (bits_ != code_bits_) narrow();
    return {reinterpret_cast<const char*>(padded_.data()), bytes()};
  }

 private:
  static StreamInfo as_one_frame(const StreamInfo& source, u64 frames, std::span<const size_t> order) {
    StreamInfo whole = source;
    whole.axes.resize(1);
    for (const size_t axis : order) whole.axes.push_back({.length = axis == 0 ? frames : source.axes[axis].length});
    return whole;
  }

  static Arrangement arrangement_of(const StreamInfo& source, std::span<const size_t> order) {
    Arrangement arrangement{code_bits_of(source), {0}};
    for (const size_t axis : order) {
      u64& stride = arrangement.strides.emplace_back(1);
      for (size_t later = axis + 1; later < source.axes.size(); ++later) stride *= source.axes[later].length;
    }
    return arrangement;
  }

  void narrow() {
    const auto shift = [&](u64 bit, u64 width) { return high_first_ ? 8 - width - (bit % 8) : bit % 8; };
    const auto mask = static_cast<std::byte>((1U << bits_) - 1);
    for (u64 byte = 0, from = 0; byte < bytes(); ++byte) {
      std::byte codes{};
      for (u64 to = 0; to < 8; to += bits_, from += code_bits_)
        codes |= ((padded_[from / 8] >> shift(from, code_bits_)) & mask) << shift(to, bits_);
      padded_[byte] = codes;
    }
  }

  u64 code_bits_;
  u64 bits_;
  bool high_first_;
  Gatherer gatherer_;
  std::vector<std::byte> padded_;
};

class DadaFormat final : public DataFormat {
 public:
  explicit DadaFormat(StreamInfo source) : source_(std::move(source)) {}

  [[nodiscard]] const StreamInfo& stored() const override { return source_; }

  [[nodiscard]] std::string header(const StreamInfo& stream, const Extent& extent) const override {
    std::string text = fmt::format(
        "HEADER DADA\nHDR_VERSION 1.0\nHDR_SIZE {}\nDADA_VERSION 1.0\nFILE_SIZE {}\nFILE_NUMBER 0\nOBS_OFFSET 0\n"
        "OBS_OVERLAP 0\nNBIT {}\nNDIM {}\nNPOL {}\nNCHAN {}\nORDER TPF\nRESOLUTION 1\nSTATE {}\nTSAMP {}\n",
        kUsualDadaHeaderBytes, bytes_of(extent.frames()), code_bits_of(stream), stream.complex ? 2 : 1,
        stream.axes[1].length, stream.axes[2].length, stream.complex ? "Analytic" : "Nyquist",
        *stream.frame_seconds() * 1e6);
    if (const std::optional<Band> band = Band::of(stream))
      text += fmt::format("FREQ {}\nBW {}\n", band->centre, band->width);
    if (const std::optional<long double> mjd = date_of(stream, extent.first)) text += start_lines(*mjd);
    for (const auto& [name, key] : kDadaMetadataKeys) {
      if (const std::string value = header_text_of(stream, name); !value.empty())
        text += fmt::format("{} {}\n", key, value);
    }
    text.resize(kUsualDadaHeaderBytes, '\0');
    return text;
  }

  std::string_view encode(const StreamInfo& /*stream*/, const Chunk& chunk) override {
    return {reinterpret_cast<const char*>(chunk.samples), bytes_of(chunk.frames)};
  }

 private:
  // PSRDADA's programs read whole seconds from UTC_START, and the rest from PICOSECONDS.
  static std::string start_lines(long double mjd) {
    const long double seconds = std::floor((mjd * kSecondsPerDay) + 1e-9L);
    std::string utc = format_utc(seconds / kSecondsPerDay).substr(0, std::strlen("2024-01-31T23:59:00"));
    std::ranges::replace(utc, 'T', '-');
    const long double fraction = std::max(
        ((mjd - std::floor(seconds / kSecondsPerDay)) * kSecondsPerDay) - std::fmod(seconds, kSecondsPerDay), 0.0L);
    return fmt::format("UTC_START {}\nPICOSECONDS {:.0f}\nMJD_START {:.15f}\n", utc, fraction * 1e12L, mjd);
  }

  StreamInfo source_;
};

class GuppiFormat final : public DataFormat {
 public:
  explicit GuppiFormat(StreamInfo source)
      : source_(std::move(source)),
        unit_(block_frames_for(source_)),
        // [antenna], channel, time, polarisation
        block_(source_, unit_,
               source_.axes.size() == 4 ? std::vector<size_t>{1, 3, 0, 2} : std::vector<size_t>{2, 0, 1}) {}

  [[nodiscard]] const StreamInfo& stored() const override { return source_; }
  [[nodiscard]] u64 unit_frames() const override { return unit_; }
  [[nodiscard]] u64 bytes_of(u64 frames) const override {
    return frames / unit_ * ((kCards * kCardBytes) + block_.bytes());
  }

  std::string_view encode(const StreamInfo& stream, const Chunk& chunk) override {
    bytes_.clear();
    for (u64 done = 0; done < chunk.frames; done += unit_) {
      add_header(stream, chunk.file_first, (chunk.offset + done) / unit_);
      bytes_ += block_.of(chunk.samples + (done * source_.frame_bytes()));
    }
    return bytes_;
  }

 private:
  static constexpr u64 kCards = 32;

  // A part of the source's block, so that its gaps fall between the dump's, and small, so that a dump can be short.
  static u64 block_frames_for(const StreamInfo& source) {
    constexpr u64 kLargestBytes = u64{256} << 10U;
    constexpr u64 kFewestFrames = 256;
    u64 frames = count_in_metadata(source, "guppi_frames");
    for (const u64 factor : {2, 3, 5, 7}) {
      while (frames % (8 * factor) == 0 && frames > kFewestFrames && frames * source.frame_bytes() > kLargestBytes)
        frames /= factor;
    }
    return frames;
  }

  void add_card(std::string_view key, const auto& number) {
    bytes_ += fmt::format("{:<8}= {:>20}{:50}", key, number, "").substr(0, kCardBytes);
  }
  void add_text_card(std::string_view key, const std::string& text) {
    bytes_ += fmt::format("{:<8}= {:<70}", key, fmt::format("'{:<8}'", text));
  }
  void add_real_card(std::string_view key, double number) { add_card(key, fmt::format("{:.16E}", number)); }

  // Each block counts as one packet.
  void add_header(const StreamInfo& stream, u64 file_first, u64 block) {
    const size_t start = bytes_.size();
    const u64 pols = stream.axes[stream.axes.size() - 2].length;
    const u64 channels = stream.axes.back().length;
    for (const auto& [name, key] : kGuppiMetadataKeys) add_text_card(key, header_text_of(stream, name));
    add_text_card("OBS_MODE", "RAW");
    add_text_card("PKTFMT", "1SFA");
    add_card("BLOCSIZE", block_.bytes());
    add_card("PKTSIZE", block_.bytes());
    add_card("PKTIDX", block);
    add_card("PIPERBLK", 1);
    add_card("OVERLAP", 0);
    add_card("DIRECTIO", 0);
    add_card("NANTS", stream.cells() / pols / channels);
    add_card("OBSNCHAN", stream.cells() / pols);
    add_card("NPOL", pols == 1 ? 1 : 4);
    add_card("NBITS", count_in_metadata(stream, "bits"));
    add_real_card("TBIN", *stream.frame_seconds());
    if (const std::optional<Band> band = Band::of(stream)) {
      add_real_card("OBSFREQ", band->centre);
      add_real_card("OBSBW", band->width);
      add_real_card("CHAN_BW", band->width / static_cast<double>(channels));
    }
    if (const std::optional<long double> mjd = date_of(stream, file_first)) {
      const long double seconds = (*mjd - std::floor(*mjd)) * kSecondsPerDay;
      add_card("STT_IMJD", static_cast<i64>(*mjd));
      add_card("STT_SMJD", static_cast<i64>(seconds));
      add_real_card("STT_OFFS", static_cast<double>(seconds - std::floor(seconds)));
    }
    // Spare cards give every header the same length, whatever is known.
    for (u64 card = (bytes_.size() - start) / kCardBytes; card + 1 < kCards; ++card)
      add_card(fmt::format("SPARE{}", card), 0);
    bytes_ += fmt::format("{:<80}", "END");
  }

  StreamInfo source_;
  u64 unit_;
  Reorderer block_;
  std::string bytes_;
};

std::vector<u32> vdif_threads_of(const StreamInfo& source) {
  std::vector<u32> threads;
  std::istringstream list(metadata_of(source, "threads"));
  for (u32 thread = 0; list >> thread; list.ignore()) threads.push_back(thread);
  return threads;
}

class VdifFormat final : public DataFormat {
 public:
  explicit VdifFormat(StreamInfo source)
      : source_(std::move(source)),
        unit_(count_in_metadata(source_, "packet_frames")),
        threads_(vdif_threads_of(source_)),
        hertz_(std::llround(1 / *source_.frame_seconds())),
        payloads_(source_, unit_, std::array<size_t, 3>{1, 0, 2}) {}

  [[nodiscard]] const StreamInfo& stored() const override { return source_; }
  [[nodiscard]] u64 unit_frames() const override { return unit_; }
  [[nodiscard]] u64 bytes_of(u64 frames) const override {
    return frames / unit_ * ((threads_.size() * sizeof(Words)) + payloads_.bytes());
  }

  std::string_view encode(const StreamInfo& stream, const Chunk& chunk) override {
    const u64 payload_bytes = payloads_.bytes() / threads_.size();
    const u64 packets_in_second = std::max<u64>(hertz_ / unit_, 1);
    const auto [epoch, first_packet] = start_of(stream, chunk.file_first, packets_in_second);
    Words words = constant_words(payload_bytes);
    bytes_.clear();
    for (u64 done = 0; done < chunk.frames; done += unit_) {
      const u64 packet = first_packet + ((chunk.offset + done) / unit_);
      const std::string_view payloads = payloads_.of(chunk.samples + (done * source_.frame_bytes()));
      words[0] = static_cast<u32>(packet / packets_in_second);
      words[1] = static_cast<u32>(packet % packets_in_second) | (epoch << 24U);
      for (size_t place = 0; place < threads_.size(); ++place) {
        words[3] = (words[3] & ~(kThreadMask << 16U)) | ((threads_[place] & kThreadMask) << 16U);
        bytes_.append(reinterpret_cast<const char*>(words.data()), sizeof words);
        bytes_ += payloads.substr(place * payload_bytes, payload_bytes);
      }
    }
    return bytes_;
  }

 private:
  using Words = std::array<u32, 8>;
  static constexpr u32 kThreadMask = 0x3ff;

  // The epoch, and the packets since. It is the frame's own half year, within which there is no leap second.
  [[nodiscard]] std::pair<u32, u64> start_of(const StreamInfo& stream, u64 frame, u64 packets_in_second) const {
    using namespace std::chrono;
    constexpr int kLastEpoch = 63;
    const std::optional<long double> mjd = date_of(stream, frame);
    if (!mjd || *mjd < mjd_of_date(2000, 1, 1)) return {0, frame / unit_};
    const year_month_day date(sys_days(days(static_cast<i64>(*mjd) - kMjdOf1970)));
    const int epoch =
        std::min((2 * (static_cast<int>(date.year()) - 2000)) + (date.month() >= July ? 1 : 0), kLastEpoch);
    const long double since = (*mjd - mjd_of_date(2000 + (epoch / 2), epoch % 2 == 0 ? 1 : 7, 1)) * kSecondsPerDay;
    return {epoch, std::llround(since * packets_in_second)};
  }

  [[nodiscard]] Words constant_words(u64 payload_bytes) const {
    constexpr u32 kSyncWord = 0xACABFEED;
    constexpr u64 kRateLimit = u64{1} << 23U;
    Words words{};
    words[2] = static_cast<u32>((sizeof(Words) + payload_bytes) / 8) |
               (static_cast<u32>(std::countr_zero(source_.axes[2].length)) << 24U);
    words[3] = static_cast<u32>((count_in_metadata(source_, "station") & 0xffffU) |
                                ((count_in_metadata(source_, "bits") - 1) << 26U)) |
               (source_.complex ? 1U << 31U : 0);
    // Extended header 1 gives the rate, as a bandwidth in whole MHz or kHz.
    for (const u64 unit : {1'000, 1'000'000}) {
      const u64 divisor = unit * (source_.complex ? 1 : 2);
      if (hertz_ % divisor != 0 || hertz_ / divisor >= kRateLimit) continue;
      words[4] = static_cast<u32>(hertz_ / divisor) | (unit == 1'000 ? 0 : 1U << 23U) | (1U << 24U);
      words[5] = kSyncWord;
    }
    return words;
  }

  StreamInfo source_;
  u64 unit_;
  std::vector<u32> threads_;
  u64 hertz_;
  Reorderer payloads_;
  std::string bytes_;
};

// Metadata may come from a side file or a recording, so it is checked against the frames.
bool has_whole_units(const StreamInfo& source, const std::string& key, u64 parts, u64 multiple_of_bits) {
  constexpr u64 kLargestUnitBytes = u64{1} << 30U;
  const u64 frames = count_in_metadata(source, key);
  return frames != 0 && has_original_codes(source) && source.frame_seconds() &&
         saturating_mul(frames, source.frame_bytes()) <= kLargestUnitBytes &&
         frames * source.values() / parts * count_in_metadata(source, "bits") % multiple_of_bits == 0;
}

}  // namespace

std::string lack_for_dada(const StreamInfo& source) {
  if (metadata_of(source, "samples") != "voltage" || source.axes.size() != 3 || source.axes[1].name != "pol")
    return "voltages on the axes [time, pol, channel]";
  if (!source.frame_seconds()) return "a coordinate for time, in a unit such as s";
  const bool is_stored = is_float(source.type) || source.type == SampleType::int8 || source.type == SampleType::int16;
  return is_stored && !source.packing ? "" : "samples of int8, int16, float32 or float64";
}

std::string lack_for_guppi(const StreamInfo& source) {
  const bool has_axes = source.axes.size() == 3 || (source.axes.size() == 4 && source.axes[1].name == "antenna");
  return has_axes && source.complex && has_whole_units(source, "guppi_frames", 1, 8) ? ""
                                                                                     : "the frames of a GUPPI source";
}

std::string lack_for_vdif(const StreamInfo& source) {
  const bool has_axes = source.axes.size() == 3 && vdif_threads_of(source).size() == source.axes[1].length &&
                        std::has_single_bit(source.axes[2].length);
  return has_axes && source.packing && has_whole_units(source, "packet_frames", source.axes[1].length, 64)
             ? ""
             : "the frames of a VDIF source of up to 8 bits, with a known rate";
}

std::unique_ptr<DataFormat> make_dada_format(const StreamInfo& source) {
  return std::make_unique<DadaFormat>(source);
}

std::unique_ptr<DataFormat> make_guppi_format(const StreamInfo& source) {
  return std::make_unique<GuppiFormat>(source);
}

std::unique_ptr<DataFormat> make_vdif_format(const StreamInfo& source) {
  return std::make_unique<VdifFormat>(source);
}

}  // namespace sluice::dumps
