// CSV and plain text. Every value is checked first, which also chooses the sample type, so that a bad line refuses the
// run before it starts. Unless it is a plain table, the file is then read again.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>

#include "sluice/stages/formats/plain_table.hpp"
#include "sluice/stages/formats/text_rows.hpp"

namespace sluice {
namespace {

template <class T>
bool parse(std::string_view text, T& value) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  const auto [after, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc{} && after == text.data() + text.size();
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

bool marks_missing_value(std::string_view field) {
  constexpr std::array<std::string_view, 9> kMarks{"NA", "N/A", "n/a", "<NA>", "NULL", "null", "None", "-", "?"};
  return std::ranges::find(kMarks, field) != kMarks.end() ||
         (field.starts_with('#') && (field == "#N/A" || field.ends_with('!') || field.ends_with('?')));
}

// Tells a column's name from a missing or mistyped number, so that a first row with one is not lost as a header.
bool is_name(std::string_view field) {
  const auto is_letter = [](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
  };
  const bool has_digit = field.find_first_of("0123456789") != std::string_view::npos;
  // As in O.25, and digits of full width.
  if ((has_digit && field.find('.') != std::string_view::npos && std::ranges::count_if(field, is_letter) == 1) ||
      (field.size() > 2 && field.starts_with("\xEF\xBC") && field[2] >= '\x90' && field[2] <= '\x99'))
    return false;
  return !field.empty() && !parses_as<double>(field) && !marks_missing_value(field) &&
         field.find_first_of("0123456789+-.") != 0 && (!has_digit || std::ranges::any_of(field, is_letter));
}

bool has_comma_in_number(std::string_view field) {
  std::string bare(field);
  return std::erase(bare, ',') != 0 && parses_as<double>(bare);
}

bool next_filled(TextRows& rows) {
  while (rows.next()) {
    if (!rows.row_is_empty()) return true;
  }
  return false;
}

class TextFrames final : public FrameReader {
 public:
  TextFrames(std::unique_ptr<InputFile> file, const FormatOptions& options) : file_(std::move(file)) {
    find_names(options.columns);
    choose_columns(options.columns);
    if (!read_plain_table(options)) survey(options);
    name_columns();
    rows_.emplace(*file_);
    if (has_header_) next_filled(*rows_);
  }

  u64 read(std::span<std::byte> into, std::vector<FrameLabel>& /*labels*/) override {
    const u64 frames = std::min(into.size() / stream.frame_bytes(), stream.frames() - next_);
    const u64 count = frames * stream.cells();
    visit_sample_type(stream.type, [&]<class T>(T) {
      if (plain_) return plain_->take(std::span(reinterpret_cast<T*>(into.data()), count));
      for (T& sample : std::span(reinterpret_cast<T*>(into.data()), count)) {
        const bool has_row = rows_ && (next_column_ != 0 || (next_filled(*rows_) && rows_->fields().size() == width_));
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
  // The first row is a header if it has a name over a number, or a name in a column that is to be read.
  void find_names(const std::vector<std::string>& wanted) {
    TextRows rows(*file_);
    if (!next_filled(rows)) throw InputError("it holds no rows");
    const std::vector<std::string> first(rows.fields().begin(), rows.fields().end());
    width_ = first.size();
    first_line_ = rows.line_number();
    ends_in_delimiter_ = wanted.empty() && first.back().empty();

    const bool has_second = next_filled(rows) && rows.fields().size() == width_;
    const bool all_numbered = !wanted.empty() && std::ranges::all_of(wanted, parses_as<size_t>);
    for (size_t column = 0; column < width_ && !has_header_; ++column) {
      has_header_ = is_name(first[column]) &&
                    (!all_numbered || std::ranges::find(wanted, std::to_string(column)) != wanted.end() ||
                     (has_second && parses_as<double>(rows.fields()[column])));
    }
    if (has_header_) {
      names_ = first;
    } else if (rows.leading_comment().size() == width_ && !rows.leading_comment()[0].empty()) {
      names_ = rows.leading_comment();
    }
  }

  void choose_columns(const std::vector<std::string>& wanted) {
    if (wanted.empty()) {
      columns_.resize(ends_in_delimiter_ ? width_ - 1 : width_);
      std::iota(columns_.begin(), columns_.end(), 0);
    }
    for (const std::string& column : wanted) {
      auto index = static_cast<size_t>(std::ranges::find(names_, column) - names_.begin());
      if (index == names_.size() && !parse(column, index)) {
        throw InputError(names_.empty()
                             ? fmt::format("it has no header, so choose columns by number and not as '{}'", column)
                             : unknown_name("column", column, names_));
      }
      if (std::ranges::count(names_, column) > 1)
        throw InputError(fmt::format("several columns are named '{}'; choose one by number", column));
      if (index >= width_)
        throw InputError(fmt::format("there is no column {}: it has {}, numbered from 0", index, width_));
      columns_.push_back(index);
    }
  }

  void name_columns() {
    if (names_.empty()) return;
    std::vector<std::string> chosen;
    chosen.reserve(columns_.size());
    for (const size_t column : columns_) chosen.push_back(names_[column]);
    stream.metadata["columns"] = fmt::format("{}", fmt::join(names_, ", "));
    if (chosen != names_) stream.metadata["chosen_columns"] = fmt::format("{}", fmt::join(chosen, ", "));
  }

  bool read_plain_table(const FormatOptions& options) {
    TextRows rows(*file_);
    if (has_header_) next_filled(rows);
    if (options.dtype.value_or(SampleType::float64) != SampleType::float64 || !next_filled(rows)) return false;
    plain_ = PlainTable::read(*file_, {rows.row_offset(), rows.delimiter(), width_, columns_});
    if (!plain_) return false;
    const bool is_integers = plain_->is_integers && !options.dtype && !options.real_numbers;
    describe(is_integers ? SampleType::int64 : SampleType::float64, plain_->size() / columns_.size(), options);
    return true;
  }

  void survey(const FormatOptions& options) {
    TextRows rows(*file_);
    if (has_header_) next_filled(rows);
    bool fits_signed = !options.real_numbers;
    bool fits_unsigned = !options.real_numbers;
    const SampleType checked = options.dtype.value_or(SampleType::float64);
    u64 count = 0;
    for (; next_surveyed(rows, count); ++count) {
      if (const std::string fault = find_fault(rows, checked); !fault.empty()) {
        if (!rows.line_is_unfinished() || count == 0 || !looks_cut(rows)) {
          throw InputError(fault + (count == 0 ? advise_on_preamble(rows) : ""));
        }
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
    describe(options.dtype.value_or(fits_signed ? SampleType::int64 : wide), count, options);
  }

  void describe(SampleType type, u64 count, const FormatOptions& options) {
    // A lone row of numbers is a series, as numpy.loadtxt reads it.
    const bool one_series = columns_.size() == 1 || (count == 1 && !has_header_ && options.columns.empty());
    stream = one_series ? StreamInfo::of_shape(type, {}, count * columns_.size())
                        : StreamInfo::of_shape(type, {columns_.size()}, count);
  }

  // Empty rows around the table mean nothing. Within it they may be lost samples, and all later ones would shift.
  bool next_surveyed(TextRows& rows, u64 rows_before) {
    if (!rows.next()) return false;
    const u64 line = rows.line_number();
    if (!rows.row_is_empty()) {
      if (rows_before != 0 && width_ == 1 && rows.follows_blank_line() && damage.empty())
        damage = fmt::format("the blank line before line {} is passed over; write nan for a missing sample", line);
      return true;
    }
    if (!next_filled(rows)) return false;
    if (rows_before != 0) throw InputError(fmt::format("line {} is empty; write nan for a missing sample", line));
    return true;
  }

  [[nodiscard]] std::string advise_on_preamble(const TextRows& rows) const {
    if (!has_header_ || (rows.fields().size() == width_ && std::ranges::any_of(rows.fields(), parses_as<double>)))
      return "";
    return fmt::format(". Line {} is taken for the header: begin any line of titles or units with #", first_line_);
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
    if (ends_in_delimiter_ && !fields.back().empty()) {
      return fmt::format("line {}, column {} is empty, and line {} has a value there; write nan for a missing sample",
                         first_line_, width_ - 1, rows.line_number());
    }
    for (const size_t column : columns_) {
      const std::string_view field = fields[column];
      if (visit_sample_type(type, [&]<class T>(T sample) { return parse_sample(field, sample); })) continue;
      const std::string place = fmt::format("line {}, column {}", rows.line_number(),
                                            names_.empty() ? std::to_string(column) : "'" + names_[column] + "'");
      if (field.empty()) return place + " is empty; write nan for a missing sample";
      if (parses_as<double>(field)) return fmt::format("{}: {} does not fit {}", place, field, name_of(type));
      if (marks_missing_value(field))
        return fmt::format("{}: '{}' is not a number; write nan for a missing sample", place, field.substr(0, 40));
      if (has_comma_in_number(field)) {
        return fmt::format("{}: '{}' has a comma; write numbers with a decimal point and no thousands separator", place,
                           field.substr(0, 40));
      }
      return fmt::format("{}: '{}' is not a number{}", place, field.substr(0, 40),
                         width_ > 1 ? "; 'columns' chooses those to read" : "");
    }
    return "";
  }

  std::unique_ptr<InputFile> file_;
  size_t width_ = 0;
  u64 first_line_ = 0;
  bool has_header_ = false;
  bool ends_in_delimiter_ = false;  // every row does, so the last column is not one
  std::vector<std::string> names_;
  std::vector<size_t> columns_;
  std::optional<PlainTable> plain_;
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
