// The header of a SIGPROC filterbank, as stages/formats/sigproc.cpp reads it. Other programs give up at a key that
// they do not know, so it has only those that blimpy, your and PRESTO all do.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "sluice/pipeline/stream.hpp"
#include "sluice/stages/common/candidate_numbers.hpp"

namespace sluice::dumps {

// The MJD at which a frame begins, where the stream tells.
inline std::optional<double> mjd_of(const StreamInfo& stream, u64 frame) {
  const std::optional<Calendar> calendar = Calendar::of(stream);
  return calendar ? std::optional(calendar->mjd_at(frame)) : std::nullopt;
}

class FilterbankHeader {
 public:
  // Why the stream's values cannot be a filterbank, or nothing if they can.
  static std::string objection_to(const StreamInfo& stream) {
    const std::vector<Axis>& axes = stream.axes;
    if (axes.back().name != "freq" || (axes.size() != 2 && (axes.size() != 3 || axes[1].name != "pol")))
      return "the axes [time, freq] or [time, pol, freq]";
    if (!stream.frame_seconds() || !axes.back().coordinate_in("MHz"))
      return "coordinates for time and freq, in units such as s and MHz";
    constexpr std::array kTypes{SampleType::uint8, SampleType::int8, SampleType::uint16, SampleType::float32};
    if (stream.complex || std::ranges::count(kTypes, stream.type) == 0)
      return "real samples of uint8, int8, uint16 or float32";
    return "";
  }

  // The same frames, as codes that unpack to a type that a filterbank has. Signed bytes would need the key `signed`.
  static StreamInfo widened(StreamInfo stream) {
    if (stream.type != SampleType::int8) return stream;
    stream.type = SampleType::float32;
    if (!stream.packing) stream.packing = Packing::of_twos_complement(8, /*high_first=*/false);
    return stream;
  }

  static bool takes(const Packing& packing) {
    return packing.bits < 8 && packing == Packing::of_unsigned(packing.bits, /*high_first=*/false);
  }

  FilterbankHeader(const StreamInfo& stream, u64 first) {
    put("HEADER_START");
    put_metadata(stream);
    put_integer("data_type", 1);
    const Axis& freq = stream.axes.back();
    const Coordinate megahertz = *freq.coordinate_in("MHz");
    if (megahertz.table.empty()) {
      put_real("fch1", megahertz.start);
      put_real("foff", megahertz.step);
      put_integer("nchans", freq.length);
    } else {
      put("FREQUENCY_START");
      put_integer("nchans", freq.length);
      for (const double frequency : megahertz.table) put_real("fchannel", frequency);
      put("FREQUENCY_END");
    }
    put_integer("nifs", stream.cells() / freq.length);
    put_integer("nbits", stream.packing ? stream.packing->bits : 8 * size_of(stream.type));
    put_real("tstart", mjd_of(stream, first).value_or(0));
    put_real("tsamp", *stream.frame_seconds());
    put("HEADER_END");
  }

  std::string bytes;

 private:
  template <class T>
  void put_bytes(T value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }

  void put(std::string_view text) {
    put_bytes(static_cast<u32>(text.size()));
    bytes.append(text);
  }

  void put_integer(std::string_view key, i128 value) {
    put(key);
    put_bytes(static_cast<std::int32_t>(value));
  }

  void put_real(std::string_view key, double value) {
    put(key);
    put_bytes(value);
  }

  void put_metadata(const StreamInfo& stream) {
    constexpr size_t kLongestString = 79;  // that SIGPROC's own programs have room for
    constexpr std::array<std::string_view, 5> kIntegers{"telescope_id", "machine_id", "ibeam", "nbeams", "barycentric"};
    for (auto [key, text] : stream.metadata) {
      if (key == "source_name" || key == "rawdatafile") {
        std::ranges::replace_if(text, [](unsigned char letter) { return letter > '~'; }, '?');  // blimpy needs ASCII
        put(key);
        put(text.substr(0, kLongestString));
      }
      // An angle is its sexagesimal digits, as one number.
      const bool is_angle = key == "ra" || key == "dec";
      if (is_angle) std::erase(text, ':');
      const std::optional<Quantity> value = parse_quantity(text);
      if (!value || !value->unit.empty()) continue;
      const auto number = static_cast<double>(value->number);
      if (is_angle) put_real(key == "ra" ? "src_raj" : "src_dej", number);
      if (std::ranges::count(kIntegers, key) != 0 && std::abs(number) < 0x1p31)
        put_integer(key, static_cast<i128>(number));
    }
  }
};

}  // namespace sluice::dumps
