// CSV and plain text. The file is read twice, first to check every value and choose the sample type, so that a
// bad line refuses the run before it starts.
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <numeric>

#include "sluice/stages/formats/text_rows.hpp"

namespace sluice {
namespace {

template <class T>
bool parse(std::string_view text, T& value) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  const char* const end = text.data() + text.size();
  const auto [after, error] = std::from_chars(text.data(), end, value);
  return error == std::errc{} && after == end;
}

template <class T>
bool parses_as(std::string_view text) {
  T value{};
  return parse(text, value);
}

// Integers may be written as reals, as numpy.savetxt does.
template <class T>
bool parse_sample(std::string_view text, T& sample) {
  if (parse(text, sample)) return true;
  double real = 0;
  if (!std::is_integral_v<T> || !parse(text, real) || !(std::abs(real) <= 0x1p53)) return false;
  sample = static_cast<T>(static_cast<i64>(real));
  return static_cast<double>(sample) == real;
}

class TextFrames final : public FrameReader {
 public:
  TextFrames(std::unique_ptr<InputFile> file, const FormatOptions& options) : file_(std::move(file)) {
    TextRows rows(*file_);
    if (!rows.next()) throw InputError("it holds no rows");
    width_ = rows.fields().size();
    find_names(rows, options.columns);
    choose_columns(options.columns, rows);
    survey(rows, options);
    if (!names_.empty()) stream.metadata["columns"] = fmt::format("{}", fmt::join(names_, ", "));
    rows_.emplace(*file_);
    if (has_header_) rows_->next();
  }

  u64 read(std::span<std::byte> into, std::vector<FrameLabel>& /*labels*/) override {
    const u64 frames = std::min(into.size() / stream.frame_bytes(), stream.frames() - next_);
    const u64 count = frames * stream.cells();
    visit_sample_type(stream.type, [&]<class T>(T) {
      for (T& sample : std::span(reinterpret_cast<T*>(into.data()), count)) {
        const bool has_row = rows_ && (next_column_ != 0 || (rows_->next() && rows_->fields().size() == width_));
        if (!has_row || !parse_sample(rows_->fields()[columns_[next_column_]], sample))
          throw InputError("it changed while it was being read");
        if (++next_column_ == columns_.size()) next_column_ = 0;
      }
    });
    next_ += frames;
    finished = next_ == stream.frames();
    return frames;
  }

 private:
  // The first row is a header if the columns wanted from it are not numbers. One slip among numbers is bad data.
  void find_names(const TextRows& rows, const std::vector<std::string>& wanted) {
    const auto& first = rows.fields();
    const auto is_word = [](std::string_view field) { return !field.empty() && !parses_as<double>(field); };
    const auto starts_as_name = [&](std::string_view field) {
      return is_word(field) && field.find_first_of("0123456789+-.") != 0;
    };
    const auto is_header_for = [&](const std::string& column) {
      size_t index = 0;
      return parse(column, index) ? index < width_ && is_word(first[index])
                                  : std::ranges::find(first, column) != first.end();
    };
    const bool all_numbered = !wanted.empty() && std::ranges::all_of(wanted, parses_as<size_t>);
    has_header_ =
        all_numbered ? std::ranges::any_of(wanted, is_header_for) : std::ranges::any_of(first, starts_as_name);
    if (has_header_) {
      names_.assign(first.begin(), first.end());
    } else if (rows.leading_comment().size() == width_ && !rows.leading_comment()[0].empty()) {
      names_ = rows.leading_comment();
    }
  }

  void choose_columns(const std::vector<std::string>& wanted, const TextRows& rows) {
    if (wanted.empty()) {
      columns_.resize(width_ > 1 && rows.fields().back().empty() ? width_ - 1 : width_);  // rows may end in a delimiter
      std::iota(columns_.begin(), columns_.end(), 0);
    }
    for (const std::string& column : wanted) {
      auto index = static_cast<size_t>(std::ranges::find(names_, column) - names_.begin());
      if (index == names_.size() && !parse(column, index)) {
        throw InputError(names_.empty()
                             ? fmt::format("it has no header, so choose columns by number and not as '{}'", column)
                             : unknown_name("column", column, names_));
      }
      if (index >= width_)
        throw InputError(fmt::format("there is no column {}: it has {}, numbered from 0", index, width_));
      columns_.push_back(index);
    }
  }

  void survey(TextRows& rows, const FormatOptions& options) {
    bool fits_signed = !options.real_numbers;
    bool fits_unsigned = !options.real_numbers;
    const SampleType checked = options.dtype.value_or(SampleType::float64);
    u64 count = 0;
    for (bool more = !has_header_ || rows.next(); more; more = rows.next(), ++count) {
      if (const std::string fault = find_fault(rows, checked); !fault.empty()) {
        if (!rows.line_is_unfinished() || count == 0 || !looks_cut(rows)) throw InputError(fault);
        damage = fmt::format("it is cut off (truncated) in line {}, which is not used", rows.line_number());
        break;
      }
      for (const size_t column : columns_) {
        fits_signed = fits_signed && parses_as<i64>(rows.fields()[column]);
        fits_unsigned = fits_unsigned &&
                        (fits_signed ? !rows.fields()[column].starts_with('-') : parses_as<u64>(rows.fields()[column]));
      }
    }
    const SampleType wide = fits_unsigned ? SampleType::uint64 : SampleType::float64;
    const SampleType type = options.dtype.value_or(fits_signed ? SampleType::int64 : wide);
    // A lone row of numbers is a series, as numpy.loadtxt reads it.
    const bool one_series = columns_.size() == 1 || (count == 1 && !has_header_ && options.columns.empty());
    stream = one_series ? StreamInfo::of_shape(type, {}, count * columns_.size())
                        : StreamInfo::of_shape(type, {columns_.size()}, count);
  }

  [[nodiscard]] bool looks_cut(const TextRows& rows) const {
    const std::string last(rows.fields().back());
    return rows.fields().size() < width_ ||
           (rows.fields().size() == width_ && !parses_as<double>(last) && parses_as<double>(last + "0"));
  }

  [[nodiscard]] std::string find_fault(const TextRows& rows, SampleType type) const {
    const auto& fields = rows.fields();
    if (fields.size() != width_)
      return fmt::format("line {} has {} columns, and the first row has {}", rows.line_number(), fields.size(), width_);
    for (const size_t column : columns_) {
      const std::string_view field = fields[column];
      if (visit_sample_type(type, [&]<class T>(T sample) { return parse_sample(field, sample); })) continue;
      const std::string place = fmt::format("line {}, column {}", rows.line_number(),
                                            names_.empty() ? std::to_string(column) : "'" + names_[column] + "'");
      if (field.empty()) return place + " is empty; write nan for a missing sample";
      if (parses_as<double>(field)) return fmt::format("{}: {} does not fit {}", place, field, name_of(type));
      return fmt::format("{}: '{}' is not a number{}", place, field.substr(0, 40),
                         width_ > 1 ? "; 'columns' chooses those to read" : "");
    }
    return "";
  }

  std::unique_ptr<InputFile> file_;
  size_t width_ = 0;
  bool has_header_ = false;
  std::vector<std::string> names_;
  std::vector<size_t> columns_;
  std::optional<TextRows> rows_;
  size_t next_column_ = 0;
  u64 next_ = 0;
};

Evidence recognise_text(const InputFile& file) {
  const std::string head = file.head(4096);
  const auto is_control = [](unsigned char letter) {
    return letter < ' ' && letter != '\t' && letter != '\n' && letter != '\r';
  };
  const bool utf16 = head.size() > 3 && (head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff")) &&
                     (head[2] == 0) != (head[3] == 0);
  const bool has_rows = head.find_first_of("0123456789\n") != std::string::npos;
  const bool named_raw = file.path().extension() == ".raw" || file.path().extension() == ".bin";
  return !named_raw && (utf16 || (has_rows && std::ranges::none_of(head, is_control))) ? Evidence::plausible
                                                                                       : Evidence::none;
}

std::unique_ptr<FrameReader> open_text(std::unique_ptr<InputFile> file, const FormatOptions& options) {
  return std::make_unique<TextFrames>(std::move(file), options);
}

const FormatRegistration kText({"text", {"columns", "dtype"}, recognise_text, open_text});
const FormatRegistration kCsv(
    {"csv", {"columns", "dtype"}, [](const InputFile& /*file*/) { return Evidence::none; }, open_text});

}  // namespace
}  // namespace sluice
