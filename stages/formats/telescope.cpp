#include "sluice/stages/formats/telescope.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "sluice/pipeline/calendar.hpp"
#include "sluice/pipeline/pointing.hpp"
#include "sluice/pipeline/text/printable.hpp"

namespace sluice {
namespace {

// The days that began just after a leap second, since GPS time did.
constexpr std::array<i64, 18> kLeapSecondMjds{44786, 45151, 45516, 46247, 47161, 47892, 48257, 48804, 49169,
                                              49534, 50083, 50630, 51179, 53736, 54832, 56109, 57204, 57754};

template <class Real>
std::optional<Real> parse_real(std::string text) {
  if (text.starts_with('+')) text.erase(0, 1);
  std::ranges::replace(text, 'D', 'E');  // Fortran's exponent, which FITS allows
  Real value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size() || !std::isfinite(value)) return std::nullopt;
  return value;
}

// From nothing, "Z", "+05:30" or "-0500".
std::optional<int> zone_minutes(std::string zone) {
  if (zone.empty() || zone == "Z" || zone == "z") return 0;
  std::erase(zone, ':');
  if (zone.size() != 5 || zone.find_first_of("+-") != 0 || zone.find_last_not_of("0123456789") != 0)
    return std::nullopt;
  const int digits = std::stoi(zone);
  return (digits / 100 * 60) + (digits % 100);
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks(" \t\r\n\0", 5);
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

bool is_end_card(std::string_view card) {
  return trimmed(card.substr(0, 8)) == "END";
}

bool is_plain_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char letter) { return letter >= ' ' && letter <= '~'; });
}

std::string excerpt_of(std::string_view text) {
  return printable_utf8(text.substr(0, 255));
}

void Header::set(std::string key, std::string_view value) {
  value = trimmed(value);
  if (!value.empty() && value != "*" && value != "unset") values_[std::move(key)] = excerpt_of(value);
}

void Header::set(std::string key, double value) {
  values_[std::move(key)] = fmt::format("{}", value);
}

void Header::set_card(std::string_view card) {
  constexpr size_t kKeyBytes = 8;
  if (card.size() <= kKeyBytes || card[kKeyBytes] != '=') return;
  const std::string_view value = trimmed(card.substr(kKeyBytes + 1));
  set(std::string(trimmed(card.substr(0, kKeyBytes))),
      value.starts_with('\'') ? value.substr(1, value.find('\'', 1) - 1) : value.substr(0, value.find('/')));
}

void Header::refuse(const std::string& key, std::string_view expected) const {
  if (!has(key)) throw InputError(fmt::format("its header has no {}", key));
  throw InputError(fmt::format("its header has {} '{}', which is not {}", key, text(key), expected));
}

std::optional<double> Header::if_number(const std::string& key) const {
  return parse_real<double>(text(key));
}

double Header::number(const std::string& key, std::optional<double> fallback) const {
  const std::optional<double> value = has(key) ? if_number(key) : fallback;
  if (!value) refuse(key, "a finite number");
  return *value;
}

double Header::positive(const std::string& key) const {
  if (number(key) <= 0) refuse(key, "over 0");
  return number(key);
}

long double Header::precise(const std::string& key) const {
  const std::optional<long double> value = parse_real<long double>(text(key));
  if (!value) refuse(key, "a finite number");
  return *value;
}

u64 Header::count(const std::string& key, std::optional<u64> fallback, u64 least) const {
  if (!has(key) && fallback) return *fallback;
  const long double value = precise(key);
  if (value < least || value > 0x1p60L || value != std::floor(value))
    refuse(key, fmt::format("a whole number from {} to 2^60", least));
  return static_cast<u64>(value);
}

u64 Header::one_of(const std::string& key, std::initializer_list<u64> allowed, std::optional<u64> fallback) const {
  if (!has(key) && fallback) return *fallback;
  for (const u64 value : allowed) {
    if (precise(key) == value) return value;
  }
  refuse(key, fmt::format("one of {}", fmt::join(allowed, ", ")));
}

void Header::copy_to(StreamInfo& stream, std::initializer_list<MetadataKey> names) const {
  for (const auto& [name, key] : names) {
    if (has(key)) stream.metadata[name] = text(key);
  }
}

i64 mjd_of_date(int year, unsigned month, unsigned day) {
  const std::chrono::year_month_day date{std::chrono::year(year), std::chrono::month(month), std::chrono::day(day)};
  if (!date.ok()) throw InputError(fmt::format("its date, {}-{:02}-{:02}, does not exist", year, month, day));
  return std::chrono::sys_days(date).time_since_epoch().count() + kMjdOf1970;
}

long double mjd_of_utc(std::string_view text) {
  const auto refuse = [&] {
    return InputError(fmt::format("its start, '{}', is not a UTC time such as 2024-01-31T23:59:00", excerpt_of(text)));
  };
  std::string_view rest = text;
  std::array<std::uint16_t, 5> fields{};  // year to minute
  for (std::uint16_t& field : fields) {
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), field);
    if (error != std::errc{} || end == rest.data() + rest.size()) throw refuse();
    rest.remove_prefix(static_cast<size_t>(end - rest.data()) + 1);
  }
  const auto [year, month, day, hour, minute] = fields;
  const size_t zone_at = std::min(rest.find_first_of("Zz+-"), rest.size());
  const std::optional<long double> second = parse_real<long double>(std::string(rest.substr(0, zone_at)));
  const std::optional<int> zone = zone_minutes(std::string(rest.substr(zone_at)));
  if (!second || !zone || *second >= 61 || year < 1858 || year > 9999 || month > 12 || day > 31 || hour > 23 ||
      minute > 59)
    throw refuse();
  return mjd_of_date(year, month, day) + (((hour * 3600) + ((minute - *zone) * 60) + *second) / kSecondsPerDay);
}

long double mjd_after(i64 epoch_mjd, long double seconds) {
  for (const i64 leap : kLeapSecondMjds) {
    if (leap > epoch_mjd && seconds >= ((leap - epoch_mjd) * kSecondsPerDay) + 1) seconds -= 1;
  }
  return epoch_mjd + (seconds / kSecondsPerDay);
}

std::optional<long double> mjd_of_stt(const Header& header) {
  if (!header.has("STT_IMJD")) return std::nullopt;
  const long double seconds = header.number("STT_SMJD", 0);
  return header.number("STT_IMJD") + ((seconds + header.number("STT_OFFS", 0)) / kSecondsPerDay);
}

void set_sample_bits(StreamInfo& stream, u64 bits, bool is_signed, bool high_first) {
  stream.type = is_signed ? SampleType::int8 : SampleType::uint8;
  if (bits == 16) stream.type = is_signed ? SampleType::int16 : SampleType::uint16;
  if (bits >= 32) stream.type = bits == 32 ? SampleType::float32 : SampleType::float64;
  if (bits < 8)
    stream.packing =
        (is_signed ? Packing::of_twos_complement : Packing::of_unsigned)(static_cast<u32>(bits), high_first);
}

void set_frame_seconds(StreamInfo& stream, double seconds) {
  if (seconds < 1e-24 || seconds > 1e24)
    throw InputError(fmt::format("its frames are {} s apart, which is not from 1e-24 to 1e24", seconds));
  stream.axes[0].coordinate = Coordinate{0, seconds, "s"};
}

std::optional<double> choose_sample_rate(std::optional<double> stated, const FormatOptions& options,
                                         FrameReader& reader) {
  if (stated && options.sample_hertz && *stated != *options.sample_hertz)
    reader.doubts.push_back(fmt::format("it gives its own rate, {} Hz, so 'sample_rate' is not used", *stated));
  return stated ? stated : options.sample_hertz;
}

Coordinate channel_centres(double band_centre, double band, double step) {
  return {band_centre + ((step - band) / 2), step, "MHz"};
}

Coordinate listed_megahertz(std::vector<double> frequencies, double precision) {
  if (!std::ranges::all_of(frequencies, [](double frequency) { return std::isfinite(frequency); }))
    throw InputError("its channel frequencies are not all finite numbers");
  const double span = frequencies.back() - frequencies.front();
  Coordinate coordinate{frequencies[0], span == 0 ? 1 : span / static_cast<double>(frequencies.size() - 1), "MHz"};
  for (size_t channel = 0; channel < frequencies.size(); ++channel) {
    if (std::abs(coordinate.at(channel) - frequencies[channel]) > 2 * precision * std::abs(frequencies[channel])) {
      coordinate.table = std::move(frequencies);
      break;
    }
  }
  return coordinate;
}

StreamInfo filterbank_stream(u64 planes, u64 channels, std::optional<Coordinate> megahertz) {
  StreamInfo stream =
      StreamInfo::of_shape(SampleType::float32, planes == 1 ? std::vector{channels} : std::vector{planes, channels});
  stream.axes[1].name = "pol";
  stream.axes.back() = {.name = "freq", .length = channels, .coordinate = std::move(megahertz)};
  return stream;
}

StreamInfo voltage_stream(const std::string& plane_name, u64 planes, u64 channels,
                          std::optional<Coordinate> megahertz) {
  StreamInfo stream = StreamInfo::of_shape(SampleType::float32, {planes, channels});
  stream.axes[1].name = plane_name;
  stream.axes[2] = {.name = "channel", .length = channels, .coordinate = std::move(megahertz)};
  stream.metadata["samples"] = "voltage";
  return stream;
}

void label_from_sigproc(const Header& header, const FormatOptions& options, FrameReader& reader) {
  StreamInfo& stream = reader.stream;
  set_frame_seconds(stream, header.positive("tsamp"));
  if (header.number("tstart", 0) != 0) stream.start_mjd = header.number("tstart");
  reader.seam.slack_seconds = kMjdSlackSeconds;
  for (const char* key :
       {"source_name", "refdm", "nfpc", "telescope_id", "machine_id", "ibeam", "nbeams", "barycentric", "rawdatafile"})
    header.copy_to(stream, {{key, key}});
  if (!stream.has_axis("freq")) return header.copy_to(stream, {{"fch1", "fch1"}});

  Axis& freq = stream.axes.back();
  if (!freq.coordinate && header.has("fch1") && header.number("foff", 0) != 0)
    freq.coordinate = Coordinate{header.number("fch1"), header.number("foff"), "MHz"};
  if (!freq.coordinate) reader.doubts.emplace_back("its header lacks fch1 or foff, so give the frequencies in 'axes'");
  if (!stream.has_axis("pol")) return;
  // Two planes are the two powers. Four may be Stokes parameters or products, which the header does not tell apart.
  if (stream.axes[1].length == 2) stream.metadata["pol_type"] = "AABB";
  if (!options.pol_type.empty()) stream.metadata["pol_type"] = options.pol_type;
}

void set_sky_position(StreamInfo& stream, double ra_hours, double dec_degrees) {
  if (ra_hours < 0 || ra_hours > 24 || std::abs(dec_degrees) > 90) return;
  Pointing{.ra = 15 * ra_hours, .dec = dec_degrees}.write_to(stream.metadata);
}

}  // namespace sluice
