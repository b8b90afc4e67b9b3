// SETI@home's work units: a header that resembles XML, then complex samples of 2 or 4 bits written as text.
#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "sluice/pipeline/text/text_file.hpp"
#include "sluice/stages/formats/telescope.hpp"

namespace sluice {
namespace {

constexpr u64 kMostUnitSamples = u64{1} << 24U;
constexpr u64 kLongestUnitHeader = u64{1} << 20U;
constexpr u64 kLongestUnit = u64{16} << 20U;  // holds the longest header and payload
constexpr std::string_view kUnitHeaderStart = "<workunit_header>";
constexpr std::string_view kUnitHeaderEnd = "</workunit_header>";
constexpr std::string_view kPayloadEnd = "</data>";

// An element of the header. Names recur, so each is looked up among the children of its own section.
struct UnitElement {
  std::string_view name;
  std::string_view text;
  std::vector<UnitElement> children;

  [[nodiscard]] const UnitElement* find(std::string_view wanted) const {
    if (std::ranges::count(children, wanted, &UnitElement::name) > 1)
      throw InputError(fmt::format("its header has more than one <{}> in <{}>", wanted, name));
    const auto found = std::ranges::find(children, wanted, &UnitElement::name);
    return found == children.end() ? nullptr : &*found;
  }

  [[nodiscard]] const UnitElement& section(std::string_view wanted) const {
    if (const UnitElement* found = find(wanted)) return *found;
    throw InputError(fmt::format("its header has no <{}> in <{}>", wanted, name));
  }

  // There must be at least one.
  [[nodiscard]] std::vector<const UnitElement*> list(std::string_view wanted) const {
    std::vector<const UnitElement*> items;
    for (const UnitElement& child : children) {
      if (child.name == wanted) items.push_back(&child);
    }
    if (items.empty()) throw InputError(fmt::format("its header has no <{}> in <{}>", wanted, name));
    return items;
  }

  // What messages call a field.
  [[nodiscard]] std::string key(std::string_view field) const { return fmt::format("{}.{}", name, field); }

  [[nodiscard]] Header with(std::string_view field) const {
    Header header;
    if (const UnitElement* found = find(field)) header.set(key(field), found->text);
    return header;
  }

  [[nodiscard]] bool has(std::string_view field) const { return with(field).has(key(field)); }
  [[nodiscard]] std::string written(std::string_view field) const { return with(field).text(key(field)); }
  [[nodiscard]] double number(std::string_view field) const { return with(field).number(key(field)); }

  [[nodiscard]] std::string written_number(std::string_view field) const {
    std::ignore = number(field);
    return written(field);
  }

  [[nodiscard]] long double between(std::string_view field, double least, double most) const {
    if (number(field) < least || number(field) > most) {
      throw InputError(fmt::format("its header has {} '{}', which is not from {:g} to {:g}", key(field), written(field),
                                   least, most));
    }
    return with(field).precise(key(field));
  }

  [[nodiscard]] long double julian_date(std::string_view field) const { return between(field, 0, 1e7); }
};

// Ends the innermost open element of this name. Those opened since were stray text, and give up their children.
void close_unit_element(std::vector<UnitElement>& open, std::string_view name, const char* text_end) {
  if (std::ranges::find(open.begin() + 1, open.end(), name, &UnitElement::name) == open.end()) return;
  for (bool closed = false; !closed;) {
    UnitElement last = std::move(open.back());
    open.pop_back();
    closed = last.name == name;
    last.text = last.text.substr(0, text_end - last.text.data());
    if (closed)
      open.back().children.push_back(std::move(last));
    else
      std::ranges::move(last.children, std::back_inserter(open.back().children));
  }
}

// No XML parser would take it: attributes lack quotes, and any text may lie between elements.
UnitElement parse_unit_header(std::string_view text) {
  constexpr size_t kDeepest = 64;
  std::vector<UnitElement> open(1);
  for (size_t at = text.find('<'); at != std::string_view::npos; at = text.find('<', at + 1)) {
    if (text.substr(at).starts_with("<!--")) {
      at = text.find("-->", at);
      if (at == std::string_view::npos) throw InputError("a comment in its header never ends");
      continue;
    }
    const size_t end = text.find_first_of("<>", at + 1);
    if (end == std::string_view::npos || text[end] == '<') continue;
    const std::string_view tag = text.substr(at + 1, end - at - 1);
    const std::string_view name = tag.substr(0, tag.find_first_of(" \t\r\n"));
    if (name.starts_with('/'))
      close_unit_element(open, name.substr(1), text.data() + at);
    else if (!name.empty() && !tag.ends_with('/'))
      open.push_back({name, text.substr(end + 1), {}});
    if (open.size() > kDeepest) throw InputError("its header has too many elements that are not closed");
  }
  return open.front().section("workunit_header");
}

// The fields of analysis_cfg that the analysis always needs.
constexpr std::array<std::string_view, 24> kUnitAnalysisFields{"analysis_fft_lengths",
                                                               "bsmooth_boxcar_length",
                                                               "bsmooth_chunk_size",
                                                               "chirp_resolution",
                                                               "gauss_chi_sq_thresh",
                                                               "gauss_peak_power_thresh",
                                                               "gauss_pot_length",
                                                               "gauss_power_thresh",
                                                               "max_signals",
                                                               "pot_max_slew",
                                                               "pot_min_slew",
                                                               "pot_overlap_factor",
                                                               "pot_t_offset",
                                                               "pulse_beams",
                                                               "pulse_display_thresh",
                                                               "pulse_fft_max",
                                                               "pulse_max",
                                                               "pulse_min",
                                                               "pulse_thresh",
                                                               "spike_thresh",
                                                               "spikes_per_spectrum",
                                                               "triplet_max",
                                                               "triplet_min",
                                                               "triplet_thresh"};

void copy_unit_analysis(const UnitElement& analysis, StreamInfo& stream) {
  const auto copy = [&](std::string_view field) {
    stream.metadata[std::string(field)] = analysis.written_number(field);
  };
  const auto is_set = [&](std::string_view field) { return analysis.has(field) && analysis.number(field) != 0; };
  std::ranges::for_each(kUnitAnalysisFields, copy);

  // Older units predate these.
  stream.metadata["gauss_null_chi_sq_thresh"] = "1.89";
  stream.metadata["autocorr_fftlen"] = "0";
  stream.metadata["autocorr_per_spectrum"] = "1";
  if (is_set("gauss_null_chi_sq_thresh")) copy("gauss_null_chi_sq_thresh");
  if (is_set("autocorr_fftlen")) copy("autocorr_fftlen");
  if (is_set("autocorr_fftlen") || analysis.has("autocorr_thresh")) copy("autocorr_thresh");
  if (analysis.has("autocorr_per_spectrum")) copy("autocorr_per_spectrum");

  for (const char* field : {"chirp_limit", "fft_len_flags"}) {
    std::vector<std::string> items;
    for (const UnitElement* chirp : analysis.section("chirps").list("chirp_parameter_t"))
      items.push_back(chirp->written_number(field));
    stream.metadata[field] = fmt::format("{}", fmt::join(items, ", "));
  }
}

void copy_unit_pointing(const UnitElement& data, StreamInfo& stream) {
  const long double start = data.julian_date("time_recorded_jd");
  const std::vector<const UnitElement*> points = data.section("coords").list("coordinate_t");
  std::vector<std::string> triples;
  std::optional<double> latest;
  for (const UnitElement* point : points) {
    const auto seconds = static_cast<double>((point->julian_date("time") - start) * kSecondsPerDay);
    if (latest && seconds < *latest)
      throw InputError(fmt::format("its header's <coords> go back in time, at {}", point->written("time")));
    if (seconds != latest)
      triples.push_back(fmt::format("{} {} {}", seconds, point->written_number("ra"), point->written_number("dec")));
    latest = seconds;
  }
  stream.metadata["pointing"] = fmt::format("{}", fmt::join(triples, ", "));
  set_sky_position(stream, points[0]->number("ra"), points[0]->number("dec"));
}

StreamInfo describe_unit(const UnitElement& header) {
  constexpr long double kJdOfMjdZero = 2400000.5L;
  const UnitElement& group = header.section("group_info");
  const UnitElement& data = group.section("data_desc");
  const UnitElement& subband = header.section("subband_desc");
  const u64 samples = data.with("nsamples").count(data.key("nsamples"));
  if (samples > kMostUnitSamples) {
    throw InputError(fmt::format("its header has {} '{}', and a unit may have at most {}", data.key("nsamples"),
                                 data.written("nsamples"), kMostUnitSamples));
  }
  StreamInfo stream = StreamInfo::of_shape(SampleType::float32, {}, samples);
  stream.complex = true;
  set_frame_seconds(stream, static_cast<double>(1 / subband.between("sample_rate", 1e-3, 1e12)));
  stream.start_mjd = data.julian_date("time_recorded_jd") - kJdOfMjdZero;

  const auto megahertz = [&](std::string_view field, double least_hertz) {
    return fmt::format("{}", static_cast<double>(subband.between(field, least_hertz, 1e15) / 1e6L));
  };
  stream.metadata["samples"] = "voltage";
  stream.metadata["inverted"] = "true";
  stream.metadata["centre_mhz"] = megahertz("base", 0);
  stream.metadata["band_centre_mhz"] = megahertz("center", 1);
  for (const char* field : {"nsamples", "true_angle_range"}) stream.metadata[field] = data.written_number(field);
  for (const char* field : {"beam_width", "center_freq"})
    stream.metadata[field] = group.section("receiver_cfg").written_number(field);
  stream.metadata["ifft_len"] = group.section("splitter_cfg").written_number("ifft_len");
  copy_unit_pointing(data, stream);
  copy_unit_analysis(group.section("analysis_cfg"), stream);
  return stream;
}

u64 unit_sample_bits(const UnitElement& splitter) {
  if (!splitter.has("data_type")) throw InputError(fmt::format("its header has no {}", splitter.key("data_type")));
  if (splitter.written("data_type") != "encoded") {
    throw InputError(fmt::format("its header has {} '{}', and only 'encoded' is read", splitter.key("data_type"),
                                 splitter.written("data_type")));
  }
  constexpr std::string_view kField = "wu_bits_per_sample";
  return std::max<u64>(splitter.with(kField).one_of(splitter.key(kField), {0, 2, 4}, 0), 2);
}

// The offset of the line after the <data> tag.
size_t find_unit_payload(std::string_view text, size_t header_end) {
  const size_t start = text.find("<data", header_end);
  if (start == std::string_view::npos)
    throw InputError("no <data> follows its header: it is cut off (truncated), or is a result and not a work unit");
  const size_t end = text.find_first_of("\r\n", start);
  if (end == std::string_view::npos) throw InputError("it is cut off (truncated) where its payload should begin");
  std::string tag(text.substr(start, end - start));
  std::erase_if(tag, [](char letter) { return letter == '"' || letter == '\''; });
  constexpr std::string_view kAttribute = "encoding=";
  const size_t at = tag.find(kAttribute);
  if (at == std::string::npos) throw InputError("its <data> names no encoding, and only 'x-setiathome' is read");
  const size_t from = at + kAttribute.size();
  const std::string encoding = tag.substr(from, tag.find_first_of(" \t>", from) - from);
  if (encoding != "x-setiathome")
    throw InputError(
        fmt::format("its <data> has the encoding '{}', and only 'x-setiathome' is read", excerpt_of(encoding)));
  return end + 1;
}

// Up to `wanted` of those between two offsets.
std::string gather_unit_digits(std::string_view text, size_t start, size_t stop, u64 wanted) {
  const auto line_at = [&](size_t at) { return std::ranges::count(text.substr(0, at), '\n') + 1; };
  std::string digits;
  size_t last_line = start;
  for (size_t at = start, end = 0; at < stop && digits.size() < wanted; at = end + 1) {
    end = std::min(text.find_first_of("\r\n", at), stop);
    if (end == at) continue;
    // One lost digit would shift all that follow it.
    if (digits.size() % 4 != 0) {
      throw InputError(fmt::format(
          "line {} is not whole groups of 4 digits; spaces are digits too, so an editor must not trim or add any",
          line_at(last_line)));
    }
    const std::string_view line = text.substr(at, std::min<u64>(end - at, wanted - digits.size()));
    for (const char digit : line) {
      if (digit < ' ' || digit > '_') {
        throw InputError(fmt::format("line {} has a character of code {}, and a payload's digits are 32 to 95",
                                     line_at(at), static_cast<std::uint8_t>(digit)));
      }
    }
    digits += line;
    last_line = at;
  }
  return digits;
}

// Four digits of 6 bits make three bytes, least significant first.
std::vector<std::uint8_t> decode_unit_payload(std::string_view text, size_t start, u64 samples, u64 bits) {
  const u64 bytes = 2 * ceil_div(samples * bits, 16);
  const u64 wanted = 4 * ceil_div(bytes, 3);
  const size_t stop = std::min(text.find(kPayloadEnd, start), text.size());
  std::string digits = gather_unit_digits(text, start, stop, wanted);
  const bool is_closed = stop < text.size();
  const u64 missing = wanted - digits.size();
  const u64 held = digits.size() * 3 / 4;
  if (missing > 0 && (!is_closed || missing > 4 || held + 3 <= bytes)) {
    throw InputError(fmt::format("{}: its payload holds {} bytes, and nsamples {} of {} bits take {}",
                                 is_closed ? "it has too few samples" : "it is cut off (truncated)", held, samples,
                                 bits, bytes));
  }
  // Real 4-bit units lack their last group. SETI@home's results come of decoding the closing tag in its place.
  digits += kPayloadEnd.substr(0, missing);

  std::vector<std::uint8_t> decoded;
  for (size_t at = 0; at < digits.size(); at += 4) {
    u32 group = 0;
    for (u32 place = 0; place < 4; ++place) group |= (static_cast<u32>(digits[at + place] - ' ') % 64) << (6 * place);
    for (u32 place = 0; place < 3; ++place) decoded.push_back(static_cast<std::uint8_t>(group >> (8 * place)));
  }
  return decoded;
}

class UnitReader final : public FrameReader {
 public:
  UnitReader(StreamInfo described, std::vector<std::uint8_t> payload, u64 bits)
      : payload_(std::move(payload)), bits_(bits) {
    stream = std::move(described);
  }

  u64 read(std::span<std::byte> into, std::vector<FrameLabel>& /*labels*/) override {
    const u64 first = next_;
    const u64 frames = skip(into.size() / sizeof(Sample));
    for (u64 frame = 0; frame < frames; ++frame)
      std::memcpy(&into[frame * sizeof(Sample)], sample_at(first + frame).data(), sizeof(Sample));
    finished = next_ == stream.frames();
    return frames;
  }

  u64 skip(u64 frames) override {
    frames = std::min(frames, stream.frames() - next_);
    next_ += frames;
    return frames;
  }

 private:
  using Sample = std::array<float, 2>;

  // Big-endian words are used up from their low end, so the bytes of each come in reverse.
  [[nodiscard]] Sample sample_at(u64 frame) const {
    constexpr std::array<float, 4> kLevels{-3.335875F, -1, 1, 3.335875F};
    const u64 bit = frame * bits_;
    const u32 code = u32{payload_[(bit / 8) ^ 1U]} >> (bit % 8);
    if (bits_ == 2) return {kLevels[1 + ((code >> 1U) & 1U)], kLevels[1 + (code & 1U)]};
    return {kLevels[(code >> 2U) & 3U], kLevels[code & 3U]};
  }

  std::vector<std::uint8_t> payload_;
  u64 bits_;
  u64 next_ = 0;
};

std::unique_ptr<FrameReader> open_unit(std::unique_ptr<InputFile> file, const FormatOptions& /*options*/) {
  const std::string whole = decode_start(file->head(std::min(file->size(), kLongestUnit)));
  const std::string_view head = std::string_view(whole).substr(0, kLongestUnitHeader);
  const size_t start = head.find(kUnitHeaderStart);
  if (start == std::string_view::npos)
    throw InputError(whole.empty() ? "it is empty" : "it has no <workunit_header>, so it is not a SETI@home work unit");
  const size_t end = head.find(kUnitHeaderEnd, start);
  if (end == std::string_view::npos) {
    throw InputError(head.size() == whole.size() ? "its header is cut off (truncated): it has no </workunit_header>"
                                                 : "its header does not end within 1 MiB");
  }
  const UnitElement header = parse_unit_header(head.substr(start, end + kUnitHeaderEnd.size() - start));
  StreamInfo stream = describe_unit(header);
  stream.metadata["work_unit"] =
      header.has("name") ? header.written("name") : excerpt_of(file->path().filename().string());
  const u64 bits = unit_sample_bits(header.section("group_info").section("splitter_cfg"));
  std::vector<std::uint8_t> payload = decode_unit_payload(whole, find_unit_payload(whole, end), stream.frames(), bits);
  return std::make_unique<UnitReader>(std::move(stream), std::move(payload), bits);
}

Evidence recognise_unit(const InputFile& file) {
  const std::string head = decode_start(file.head(4096));
  // A binary file may quote a header.
  const std::string_view text = std::string_view(head).substr(0, head.find('\0'));
  const bool is_unit = text.starts_with("<workunit>") || text.find(kUnitHeaderStart) != std::string_view::npos;
  return is_unit ? Evidence::signature : Evidence::none;
}

const FormatRegistration kRegistration({"setiathome", {}, recognise_unit, open_unit, {".wu", ".sah"}});

}  // namespace
}  // namespace sluice
