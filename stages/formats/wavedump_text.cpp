#include "sluice/stages/formats/wavedump_text.hpp"

#include <fmt/format.h>

#include "sluice/pipeline/settings/words.hpp"
#include "sluice/stages/formats/text_cells.hpp"
#include "sluice/stages/formats/text_rows.hpp"

namespace sluice {
namespace {

constexpr size_t kLongestWaveLine = 4096;
constexpr u64 kLongestWaveRecord = u64{1} << 28U;  // samples
constexpr size_t kMostWaveHeaderLines = 64;
constexpr std::string_view kLengthKey = "record length";

// Gives the headers and samples in turn.
class WaveLines {
 public:
  explicit WaveLines(InputFile& file) : lines_(bytes_of(file), kLongestWaveLine) { advance(); }

  [[nodiscard]] bool has_ended() const { return line_.empty(); }
  [[nodiscard]] bool is_at_header() const { return line_.find(':') != std::string_view::npos; }
  [[nodiscard]] bool is_unfinished() const { return lines_.is_unfinished(); }
  [[nodiscard]] std::string_view text() const { return line_; }

  void advance() {
    line_ = {};
    for (std::string_view line; line_.empty() && lines_.next(line);)
      line_ = without_spaces(line.substr(0, line.find('#')));
  }

  // The header's names come back in lower case.
  std::map<std::string, std::string> take_header() {
    std::map<std::string, std::string> header;
    for (; is_at_header(); advance()) {
      const size_t colon = line_.find(':');
      const std::string name = lower_case(std::string(without_spaces(line_.substr(0, colon))));
      if (!header.emplace(name, without_spaces(line_.substr(colon + 1))).second)
        refuse("a header follows another, with no samples between");
      if (header.size() > kMostWaveHeaderLines) refuse(fmt::format("a header has over {} lines", kMostWaveHeaderLines));
    }
    return header;
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    throw InputError(fmt::format("line {}: {}", lines_.number(), cause));
  }

 private:
  TextLines lines_;
  std::string_view line_;
};

// Every line is checked first, which counts the records and chooses the sample type.
class WaveTextFrames final : public FrameReader {
 public:
  WaveTextFrames(std::unique_ptr<InputFile> file, const FormatOptions& options)
      : file_(std::move(file)), has_headers_(has_wavedump_text_header(*file_)), typed_(options.dtype) {
    std::map<std::string, std::string> metadata = read_first_header(options.record_length);
    WaveLines lines(*file_);
    u64 records = 0;
    while (!lines.has_ended() && check_record(lines)) ++records;
    if (records == 0) throw InputError(fmt::format("it holds no whole record of {} samples", length_));
    if (is_cut_) damage = fmt::format("it is cut off in mid-record (truncated): {} whole records are used", records);
    stream = StreamInfo::of_shape(typed_.value_or(is_counts_ ? SampleType::uint16 : SampleType::float32), {length_},
                                  records);
    stream.axes[1].name = "sample";
    stream.has_labels = has_headers_;
    stream.metadata = std::move(metadata);
    lines_.emplace(*file_);
  }

  u64 read(std::span<std::byte> into, std::vector<FrameLabel>& labels) override {
    const u64 frames = std::min(into.size() / stream.frame_bytes(), stream.frames() - next_);
    for (u64 frame = 0; frame < frames; ++frame) {
      if (has_headers_) labels.push_back(label_in(lines_->take_header(), *lines_));
      visit_sample_type(stream.type, [&]<class T>(T) {
        for (T& sample : std::span(reinterpret_cast<T*>(into.data()) + (frame * length_), length_)) {
          if (!parse_sample(lines_->text(), sample)) throw InputError("it changed while it was being read");
          lines_->advance();
        }
      });
    }
    next_ += frames;
    finished = next_ == stream.frames();
    return frames;
  }

 private:
  using Fields = std::map<std::string, std::string>;

  static u64 count_in(const Fields& header, std::string_view name, const WaveLines& lines) {
    const auto found = header.find(std::string(name));
    u64 count = 0;
    if (found == header.end() || !parse_plain(found->second, count))
      lines.refuse(fmt::format("the header above it has no '{}' that is a whole number", name));
    return count;
  }

  static FrameLabel label_in(const Fields& header, const WaveLines& lines) {
    return {count_in(header, "event number", lines), count_in(header, "trigger time stamp", lines), true, true};
  }

  // Returns the metadata.
  Fields read_first_header(std::optional<u64> typed_length) {
    WaveLines lines(*file_);
    Fields header = lines.take_header();
    length_ = has_headers_ ? count_in(header, kLengthKey, lines) : typed_length.value_or(0);
    if (length_ == 0 || length_ > kLongestWaveRecord)
      throw InputError(fmt::format("a record has 1 to {} samples, not {}", kLongestWaveRecord, length_));
    // Boards round the length that they are asked for.
    if (typed_length.value_or(length_) != length_)
      doubts.push_back(fmt::format("its headers give records of {} samples, so 'record_length' is not used", length_));
    if (!has_headers_) return {};
    return {{"board", header["boardid"]}, {"channel", header["channel"]}, {"first_event", header["event number"]}};
  }

  // Returns whether it is whole.
  bool check_record(WaveLines& lines) {
    is_cut_ = true;
    if (has_headers_) {
      const Fields header = lines.take_header();
      if (lines.has_ended() || (lines.is_unfinished() && !is_number(lines.text()))) return false;
      if (header.empty())
        lines.refuse(fmt::format("expected a header after {} samples, found {}", length_, shown(lines)));
      if (const u64 length = count_in(header, kLengthKey, lines); length != length_)
        lines.refuse(fmt::format("this record has {} samples where those before it have {}", length, length_));
      label_in(header, lines);
    }
    for (u64 sample = 0, width_before = 0; sample < length_; ++sample, lines.advance()) {
      // With no line end, the last number may have lost digits.
      if (lines.has_ended() ||
          (lines.is_unfinished() && (lines.text().size() < width_before || !is_number(lines.text()))))
        return false;
      if (lines.is_at_header()) lines.refuse(fmt::format("a header comes after {} samples of {}", sample, length_));
      check_sample(lines);
      width_before = lines.text().size();
    }
    is_cut_ = false;
    return true;
  }

  void check_sample(const WaveLines& lines) {
    const std::string_view text = lines.text();
    const SampleType type = typed_.value_or(SampleType::float32);
    if (!visit_sample_type(type, [&]<class T>(T sample) { return parse_sample(text, sample); }))
      lines.refuse(fmt::format("expected a sample that fits {}, found {}", name_of(type), shown(lines)));
    is_counts_ = is_counts_ && parses_as<std::uint16_t>(text);
  }

  static std::string shown(const WaveLines& lines) { return fmt::format("'{}'", lines.text().substr(0, 40)); }

  std::unique_ptr<InputFile> file_;
  bool has_headers_;
  std::optional<SampleType> typed_;
  u64 length_ = 0;
  bool is_counts_ = true;  // x742 boards write corrected samples, as reals
  bool is_cut_ = false;
  std::optional<WaveLines> lines_;
  u64 next_ = 0;
};

}  // namespace

bool has_wavedump_text_header(const InputFile& file) {
  const std::string head = lower_case(decode_start(file.head(4096)));
  std::string_view rest = head;
  while (rest.find_first_of(" \t\r\n#") == 0)
    rest.remove_prefix(rest[0] == '#' ? std::min(rest.find_first_of("\r\n"), rest.size()) : 1);
  return rest.starts_with(kLengthKey) && rest.find("boardid") != std::string_view::npos;
}

std::unique_ptr<FrameReader> open_wavedump_text(std::unique_ptr<InputFile> file, const FormatOptions& options) {
  return std::make_unique<WaveTextFrames>(std::move(file), options);
}

}  // namespace sluice
