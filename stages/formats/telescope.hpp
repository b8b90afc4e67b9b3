// What the telescope formats have in common: keyed headers, dates, and the axes that stages rely on.
#pragma once

#include "sluice/stages/formats/format.hpp"

namespace sluice {

// A name in a stream's metadata, and the key of its value in a header.
using MetadataKey = std::pair<const char*, const char*>;

inline constexpr std::array<MetadataKey, 5> kDadaMetadataKeys{{{"source_name", "SOURCE"},
                                                               {"ra", "RA"},
                                                               {"dec", "DEC"},
                                                               {"telescope", "TELESCOPE"},
                                                               {"instrument", "INSTRUMENT"}}};
inline constexpr std::array<MetadataKey, 5> kGuppiMetadataKeys{{{"instrument", "BACKEND"},
                                                                {"source_name", "SRC_NAME"},
                                                                {"ra", "RA_STR"},
                                                                {"dec", "DEC_STR"},
                                                                {"telescope", "TELESCOP"}}};

// A header's keys and values. A value that is needed and absent, or that makes no sense, is an InputError.
class Header {
 public:
  // A value that is empty, or a placeholder such as "*" or "unset", is left out.
  void set(std::string key, std::string_view value);
  void set(std::string key, double value);
  // From a FITS card: KEY     = value / comment.
  void set_card(std::string_view card);

  [[nodiscard]] bool has(const std::string& key) const { return values_.contains(key); }
  [[nodiscard]] std::string text(const std::string& key) const { return has(key) ? values_.at(key) : ""; }
  [[nodiscard]] double number(const std::string& key, std::optional<double> fallback = {}) const;
  // Gives nothing for a value that is no number, where that is not worth refusing the file for.
  [[nodiscard]] std::optional<double> if_number(const std::string& key) const;
  [[nodiscard]] double positive(const std::string& key) const;
  // Keeps all the digits that were written.
  [[nodiscard]] long double precise(const std::string& key) const;
  [[nodiscard]] u64 count(const std::string& key, std::optional<u64> fallback = {}, u64 least = 1) const;
  [[nodiscard]] u64 one_of(const std::string& key, std::initializer_list<u64> allowed,
                           std::optional<u64> fallback = {}) const;

  void copy_to(StreamInfo& stream, std::initializer_list<MetadataKey> names) const;

 private:
  [[noreturn]] void refuse(const std::string& key, std::string_view expected) const;

  std::map<std::string, std::string> values_;
};

inline constexpr u64 kCardBytes = 80;

bool is_end_card(std::string_view card);
std::string_view trimmed(std::string_view text);
// Makes text from any file safe to quote: its first 255 bytes, as UTF-8 with no control characters.
std::string excerpt_of(std::string_view text);
// Whether the text could be a header's key.
bool is_plain_ascii(std::string_view text);

// From "2013-07-02-01:37:40.5" or "2013-07-02T01:37:40.5Z", or with another time zone.
long double mjd_of_utc(std::string_view text);
i64 mjd_of_date(int year, unsigned month, unsigned day);
// In UTC, for a count of seconds from midnight on that day which includes leap seconds.
long double mjd_after(i64 epoch_mjd, long double seconds);
// From the STT_ keys of PSRFITS and GUPPI.
std::optional<long double> mjd_of_stt(const Header& header);

// The precision of a header that gives the time as a double's worth of days.
inline constexpr double kMjdSlackSeconds = 2e-6;

// Integers of 1 to 16 bits, or floats of 32 or 64.
void set_sample_bits(StreamInfo& stream, u64 bits, bool is_signed, bool high_first);
void set_frame_seconds(StreamInfo& stream, double seconds);

// The file's own rate, else that of the options.
std::optional<double> choose_sample_rate(std::optional<double> stated, const FormatOptions& options,
                                         FrameReader& reader);

// The centres of channels that fill a band. A negative band and step run downwards.
Coordinate channel_centres(double band_centre, double band, double step);
// Evenly spaced, if the list is to within its rounding error.
Coordinate listed_megahertz(std::vector<double> frequencies, double precision);
// [time, freq], or [time, pol, freq].
StreamInfo filterbank_stream(u64 planes, u64 channels, std::optional<Coordinate> megahertz);
// [time, PLANE, channel].
StreamInfo voltage_stream(const std::string& plane_name, u64 planes, u64 channels, std::optional<Coordinate> megahertz);

// Applies SIGPROC's keys, which Breakthrough Listen's HDF5 files have too, except those for the shape and the sky.
void label_from_sigproc(const Header& header, const FormatOptions& options, FrameReader& reader);
// Sets the metadata `ra` and `dec`, as hh:mm:ss.ssss and +dd:mm:ss.ssss.
void set_sky_position(StreamInfo& stream, double ra_hours, double dec_degrees);

}  // namespace sluice
