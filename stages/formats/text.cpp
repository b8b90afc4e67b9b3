// CSV and plain text. Every value is checked first, which also chooses the sample type, so that a bad line refuses the
// run before it starts. Unless it is a plain table, the file is then read again.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "sluice/pipeline/settings/words.hpp"
#include "sluice/stages/formats/columns/columns.hpp"
#include "sluice/stages/formats/plain_table.hpp"
#include "sluice/stages/formats/table_start.hpp"
#include "sluice/stages/formats/text_cells.hpp"

namespace sluice {
namespace {

constexpr std::string_view kLoneCommaAdvice =
    "; for one column with decimal commas, begin the file with the line 'sep=;', or set 'decimal: comma'";

// Whether the row is like "(s),(V)" or "[mm];". Bare words could be a spoilt row of samples.
bool holds_units(const std::vector<std::string_view>& fields) {
  return std::ranges::all_of(fields, [](std::string_view field) {
    const bool is_in_brackets =
        (field.starts_with('(') && field.ends_with(')')) || (field.starts_with('[') && field.ends_with(']'));
    return field.empty() || (is_in_brackets && !is_number(field.substr(1, field.size() - 2)));
  });
}

// Watches for a row of totals below a table, which as a sample would be the highest of all.
class SummaryRows {
 public:
  void note(const TextRows& rows) {
    constexpr std::array<std::string_view, 7> kNames{"total", "totals",  "grand total", "sum",
                                                     "summe", "average", "mean"};
    std::string_view name = rows.fields()[0];
    if (name.ends_with(':')) name.remove_suffix(1);
    if (find_word(kNames, name) == kNames.end()) {
      has_samples_ = true;
      first_line_ = 0;
    } else if (first_line_ == 0) {
      first_line_ = rows.line_number();
    }
  }

  void refuse_if_any() const {
    if (has_samples_ && first_line_ != 0)
      throw InputError(fmt::format("line {} sums up the rows above it; begin it with #, or delete it", first_line_));
  }

 private:
  bool has_samples_ = false;
  u64 first_line_ = 0;  // of those that end the table so far, or 0
};

// The 64-bit type that holds all the numbers so far.
struct NumberRange {
  bool fits_signed = true;
  bool fits_unsigned = true;

  void note(std::string_view number) {
    fits_signed = fits_signed && parses_as<i64>(number);
    fits_unsigned = fits_unsigned && (fits_signed ? !number.starts_with('-') : parses_as<u64>(number));
  }
  [[nodiscard]] SampleType type() const {
    if (fits_signed) return SampleType::int64;
    return fits_unsigned ? SampleType::uint64 : SampleType::float64;
  }
};

class TextFrames final : public FrameReader {
 public:
  // With `choose`, each column keeps a 64-bit type of its own, whatever the stream's.
  TextFrames(std::unique_ptr<InputFile> file, const FormatOptions& options, const ChooseColumns& choose = {})
      : file_(std::move(file)),
        start_(find_table_start(*file_, options)),
        decimal_(options.decimal),
        rows_are_unordered_(options.rows_are_unordered || choose),
        keeps_types_(choose) {
    find_names(options.columns);
    choose ? void(columns_ = choose(stored_columns())) : choose_columns(options.columns);
    ranges_.resize(columns_.size());
    refuse_if_one_column_or_two(!options.columns.empty());
    if (!read_plain_table(options)) survey(options);
    name_columns();
    if (!plain_) pass_header(rows_.emplace(*file_, start_));
  }

  u64 read(std::span<std::byte> into, std::vector<FrameLabel>& /*labels*/) override {
    const u64 frames = std::min(into.size() / stream.frame_bytes(), stream.frames() - next_);
    const u64 count = frames * stream.cells();
    const auto take_as = [&](SampleType type, u64 first, u64 samples) {
      visit_sample_type(type, [&]<class T>(T) { take(std::span(reinterpret_cast<T*>(into.data()) + first, samples)); });
    };
    if (!keeps_types_) take_as(stream.type, 0, count);
    for (u64 cell = 0; keeps_types_ && cell < count; ++cell) take_as(type_of(cell % columns_.size()), cell, 1);
    next_ += frames;
    finished = next_ == stream.frames();
    return frames;
  }

  [[nodiscard]] SampleType type_of(size_t chosen) const { return ranges_[chosen].type(); }

 private:
  template <class T>
  void take(std::span<T> samples) {
    if (plain_) return plain_->take(samples);
    for (T& sample : samples) {
      const bool has_row = rows_ && (next_column_ != 0 || (rows_->next_filled() && rows_->fields().size() == width_));
      if (!has_row || !parse_sample(spelling_.plain(rows_->fields()[columns_[next_column_]]), sample))
        throw InputError("it changed while it was being read");
      if (++next_column_ == columns_.size()) next_column_ = 0;
    }
  }

  // The first row shows which of them hold words.
  [[nodiscard]] std::vector<StoredColumn> stored_columns() const {
    TextRows rows(*file_, start_);
    pass_header(rows);
    const bool has_row = rows.next_filled() && rows.fields().size() == width_;
    std::vector<StoredColumn> stored;
    for (size_t column = 0; column < width_; ++column) {
      const std::string_view cell = has_row ? rows.fields()[column] : "0";
      const std::string number = cell.empty() ? "" : std::to_string(column);
      stored.push_back({names_.empty() ? number : names_[column], !is_name(cell)});
    }
    return stored;
  }

  void pass_header(TextRows& rows) const {
    if (has_header_) rows.next_filled();
    if (has_units_) rows.next_filled();
  }

  // The first row is a header if it has a name over a number, or a name in a column that is to be read.
  void find_names(const std::vector<std::string>& wanted) {
    TextRows rows(*file_, start_);
    if (!rows.next_filled()) throw InputError("it holds no rows");
    const std::vector<std::string> first(rows.fields().begin(), rows.fields().end());
    width_ = first.size();
    first_line_ = rows.line_number();
    ends_in_delimiter_ = wanted.empty() && first.back().empty();

    const bool has_second = rows.next_filled() && rows.fields().size() == width_;
    const bool all_numbered = !wanted.empty() && std::ranges::all_of(wanted, parses_as<size_t>);
    for (size_t column = 0; column < width_ && !has_header_; ++column) {
      has_header_ = is_name(first[column]) &&
                    (!all_numbered || std::ranges::find(wanted, std::to_string(column)) != wanted.end() ||
                     (has_second && is_number(rows.fields()[column])));
    }
    if (has_header_) {
      names_ = first;
      has_units_ = has_second && holds_units(rows.fields());
      if (std::ranges::all_of(wanted, parses_as<size_t>)) question_header(wanted.empty());
    } else if (std::vector<std::string> words = rows.leading_comment(); words.size() == width_ && !words[0].empty()) {
      names_ = std::move(words);
    }
  }

  // A header with one name may be a spoilt row of samples. "about 12.5" most likely is, and "Channel 1" may be.
  void question_header(bool all_are_read) {
    if (std::ranges::count_if(names_, is_name) != 1) return;
    const std::string& name = *std::ranges::find_if(names_, is_name);
    const std::string cause = fmt::format("line {}: '{}' is not a number", first_line_, name.substr(0, 40));
    const size_t mark = name.find_last_of(".,");
    if (mark != std::string::npos && parses_as<u64>(name.substr(mark + 1)))
      throw InputError(cause + "; correct it, or if the line is a header, begin it with #");
    RowSplitter words;
    words.split(name, ' ');
    if (std::ranges::any_of(words.cells(), is_number) || (all_are_read && std::ranges::any_of(names_, is_number)))
      doubts.push_back(cause + ", so the line is no sample; if it is a header, begin it with #");
  }

  void choose_columns(const std::vector<std::string>& wanted) {
    if (wanted.empty()) {
      columns_.resize(ends_in_delimiter_ ? width_ - 1 : width_);
      std::iota(columns_.begin(), columns_.end(), 0);
    }
    for (const std::string& column : wanted) {
      auto index = static_cast<size_t>(find_word(names_, column) - names_.begin());
      if (index == names_.size() && !parse_plain(column, index)) {
        throw InputError(names_.empty()
                             ? fmt::format("it has no header, so choose columns by number and not as '{}'", column)
                             : unknown_name("column", column, names_));
      }
      const auto is_alike = [&](const std::string& name) { return same_word(name, column); };
      if (std::ranges::count(names_, column) != 1 && std::ranges::count_if(names_, is_alike) > 1)
        throw InputError(fmt::format("several columns are named '{}'; choose one by number", column));
      if (index >= width_)
        throw InputError(fmt::format("there is no column {}: it has {}, numbered from 0", index, width_));
      columns_.push_back(index);
    }
  }

  // With no header, 12,5 is one number or two. Some row must show that they are two: it is no number with a decimal
  // comma, or it ends in a zero that only a fixed count of decimals would have, where the rows differ in that count.
  void refuse_if_one_column_or_two(bool columns_are_chosen) const {
    const bool chooses_second = columns_are_chosen && std::ranges::count(columns_, 1) > 0;
    if (width_ != 2 || has_header_ || decimal_ || chooses_second) return;
    TextRows rows(*file_, start_);
    rows.next_filled();
    const bool names_have_comma = !names_.empty() && rows.comment_above().value_or("").find(',') != std::string::npos;
    if (rows.delimiter() != ',' || rows.declared_delimiter() || names_have_comma) return;
    const std::string first(without_spaces(rows.text()));
    const size_t decimals = rows.fields()[1].size();
    bool decimals_vary = false;
    bool has_spare_zero = false;
    u64 count = 0;
    for (bool more = true; more; more = rows.next_filled(), ++count) {
      if (rows.fields().size() != 2 || rows.fields()[1].empty()) return;
      if (!is_number_with(without_spaces(rows.text()), DecimalMark::comma)) return;
      const std::string_view fraction = rows.fields()[1];
      if (fraction.find_first_of("eE") != std::string_view::npos) continue;
      decimals_vary = decimals_vary || fraction.size() != decimals;
      has_spare_zero = has_spare_zero || (fraction.size() > 1 && fraction.ends_with('0'));
      if (decimals_vary && has_spare_zero) return;
    }
    if (count < 2) return;
    throw InputError(fmt::format(
        "each row, such as '{}', may be two numbers or one with a decimal comma; begin the file with the line 'sep=,' "
        "for two or 'sep=;' for one, or set 'decimal' to point for two or comma for one",
        first.substr(0, 40)));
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
    TextRows rows(*file_, start_);
    pass_header(rows);
    if (options.dtype.value_or(SampleType::float64) != SampleType::float64 || !rows.next()) return false;
    const std::optional<u64> first_byte = rows.lines().offset();
    if (!first_byte || (width_ == 1 && rows.blank_line_above()) || decimal_ == DecimalMark::comma) return false;
    plain_ = PlainTable::read(*file_, {*first_byte, rows.delimiter(), width_, columns_});
    if (!plain_) return false;
    for (size_t chosen = 0; chosen < ranges_.size(); ++chosen) {
      if (plain_->has_reals[chosen]) ranges_[chosen] = {false, false};
    }
    const bool is_integers =
        std::ranges::all_of(ranges_, &NumberRange::fits_signed) && !options.dtype && !options.real_numbers;
    describe(is_integers ? SampleType::int64 : SampleType::float64, plain_->size() / columns_.size(), options);
    return true;
  }

  void survey(const FormatOptions& options) {
    TextRows rows(*file_, start_);
    pass_header(rows);
    const SampleType checked = options.dtype.value_or(SampleType::float64);
    DecimalMarks marks;
    u64 count = 0;
    SummaryRows summaries;
    for (; next_surveyed(rows, count); ++count) {
      if (const std::string fault = find_fault(rows, checked); !fault.empty()) {
        if (!rows.lines().is_unfinished() || count == 0 || !looks_cut(rows)) {
          throw InputError(fault + (count == 0 ? advise_on_preamble(rows) : ""));
        }
        damage = fmt::format("it is cut off (truncated) in line {}, which is not used", rows.line_number());
        break;
      }
      for (size_t chosen = 0; chosen < columns_.size(); ++chosen)
        ranges_[chosen].note(spelling_.plain(rows.fields()[columns_[chosen]]));
      if (!decimal_) note_marks(rows, marks);
      summaries.note(rows);
    }
    summaries.refuse_if_any();
    marks.refuse_if_doubtful();
    const NumberRange all{!options.real_numbers && std::ranges::all_of(ranges_, &NumberRange::fits_signed),
                          !options.real_numbers && std::ranges::all_of(ranges_, &NumberRange::fits_unsigned)};
    describe(options.dtype.value_or(all.type()), count, options);
  }

  void note_marks(const TextRows& rows, DecimalMarks& marks) const {
    for (const size_t column : columns_) marks.note(rows.fields()[column], rows.line_number(), /*is_read=*/true);
    if (columns_.size() == width_ || rows.delimiter() == ',') return;
    for (const std::string_view field : rows.fields()) marks.note(field, rows.line_number(), /*is_read=*/false);
  }

  void describe(SampleType type, u64 count, const FormatOptions& options) {
    // A lone row of numbers is a series, as numpy.loadtxt reads it.
    const bool one_series =
        columns_.size() == 1 || (count == 1 && !has_header_ && options.columns.empty() && !keeps_types_);
    stream = one_series ? StreamInfo::of_shape(type, {}, count * columns_.size())
                        : StreamInfo::of_shape(type, {columns_.size()}, count);
  }

  // Empty rows around the table mean nothing. Within it they may be lost samples, and all later ones would shift.
  bool next_surveyed(TextRows& rows, u64 rows_before) const {
    if (rows_are_unordered_) return rows.next_filled();
    if (!rows.next()) return false;
    // A spreadsheet saves an empty cell of a lone column as a blank line, even the first. One that only sets the
    // samples apart from titles or comments is harmless.
    const bool is_set_apart = rows_before == 0 && !has_header_ && (start_.line != 0 || rows.comment_above());
    std::optional<u64> empty_line = width_ == 1 && !is_set_apart ? rows.blank_line_above() : std::nullopt;
    if (rows.row_is_empty()) {
      if (!empty_line && (rows_before != 0 || width_ == 1)) empty_line = rows.line_number();
      if (!rows.next_filled()) return false;
    }
    if (empty_line)
      throw InputError(fmt::format("line {} is empty; write nan for a missing sample, or delete it", *empty_line));
    return true;
  }

  // In a table of one column, nothing shows whether 1,5 is one number or two.
  [[nodiscard]] bool has_lone_comma(const TextRows& rows) const {
    return width_ == 1 && !decimal_ && !rows.declared_delimiter() && rows.text().find(',') != std::string_view::npos &&
           is_number(without_spaces(rows.text()));
  }

  [[nodiscard]] std::string advise_on_preamble(const TextRows& rows) const {
    if (has_lone_comma(rows)) return "";
    if (!has_header_ || (rows.fields().size() == width_ && std::ranges::any_of(rows.fields(), is_number))) return "";
    return fmt::format(". Line {} is taken for the header: begin any line of titles or units with #", first_line_);
  }

  [[nodiscard]] bool looks_cut(const TextRows& rows) const {
    const std::string last(rows.fields().back());
    return rows.fields().size() < width_ ||
           (rows.fields().size() == width_ && !is_number(last) && is_number(last + "0"));
  }

  [[nodiscard]] std::string find_fault(const TextRows& rows, SampleType type) {
    const auto& fields = rows.fields();
    if (fields.size() < width_ && fields.back().find('"') != std::string_view::npos)
      return fmt::format("line {} has a cell that goes on after its closing quote; quote all of it",
                         rows.line_number());
    if (const size_t columns = has_lone_comma(rows) ? 2 : fields.size(); columns != width_) {
      const bool may_be_one =
          has_lone_comma(rows) || (width_ == 2 && rows.delimiter() == ',' && is_number(rows.text()));
      return fmt::format("line {} has {} columns, and the first row has {}{}", rows.line_number(), columns, width_,
                         may_be_one ? kLoneCommaAdvice : "");
    }
    if (ends_in_delimiter_ && !fields.back().empty()) {
      return fmt::format("line {}, column {} is empty, and line {} has a value there; write nan for a missing sample",
                         first_line_, width_ - 1, rows.line_number());
    }
    for (const size_t column : columns_) {
      const std::string_view field = fields[column];
      const std::string_view number = spelling_.plain(field);
      if (visit_sample_type(type, [&]<class T>(T sample) { return parse_sample(number, sample); })) continue;
      const std::string place = fmt::format("line {}, column {}", rows.line_number(),
                                            names_.empty() ? std::to_string(column) : "'" + names_[column] + "'");
      if (field.empty()) return place + " is empty; write nan for a missing sample";
      if (parses_as<double>(number)) return fmt::format("{}: {} does not fit {}", place, field, name_of(type));
      if (marks_missing_value(field))
        return fmt::format("{}: '{}' is not a number; write nan for a missing sample", place, field.substr(0, 40));
      if (is_number_with(field, DecimalMark::point) || is_number_with(field, DecimalMark::comma)) {
        return fmt::format("{}: '{}' {}; {}", place, field.substr(0, 40),
                           decimal_ ? "has the other decimal mark" : "has a thousands separator", kDecimalAdvice);
      }
      return fmt::format("{}: '{}' is not a number{}", place, field.substr(0, 40),
                         width_ > 1 ? "; 'columns' chooses those to read" : "");
    }
    return "";
  }

  std::unique_ptr<InputFile> file_;
  TableStart start_;
  std::optional<DecimalMark> decimal_;
  NumberSpelling spelling_{decimal_};
  bool rows_are_unordered_;
  bool keeps_types_;
  size_t width_ = 0;
  u64 first_line_ = 0;
  bool has_header_ = false;
  bool has_units_ = false;          // in a row below the header
  bool ends_in_delimiter_ = false;  // every row does, so the last column is not one
  std::vector<std::string> names_;
  std::vector<size_t> columns_;
  std::vector<NumberRange> ranges_;  // of each of those
  std::optional<PlainTable> plain_;
  std::optional<TextRows> rows_;
  size_t next_column_ = 0;
  u64 next_ = 0;
};

Evidence recognise_text(const InputFile& file) {
  const std::string head = decode_start(file.head(4096));
  const auto is_control = [](unsigned char letter) {
    return letter < ' ' && letter != '\t' && letter != '\n' && letter != '\r';
  };
  const bool has_rows = head.find_first_of("0123456789\n") != std::string::npos;
  const bool named_raw = file.extension() == ".raw" || file.extension() == ".bin";
  return !named_raw && has_rows && std::ranges::none_of(head, is_control) ? Evidence::plausible : Evidence::none;
}

std::unique_ptr<FrameReader> open_text(std::unique_ptr<InputFile> file, const FormatOptions& options) {
  return std::make_unique<TextFrames>(std::move(file), options);
}

const FormatRegistration kText({"text", {"columns", "dtype", "decimal"}, recognise_text, open_text});
const FormatRegistration kCsv(
    {"csv", {"columns", "dtype", "decimal"}, [](const InputFile& /*file*/) { return Evidence::none; }, open_text});

}  // namespace

std::unique_ptr<ColumnReader> open_text_columns(std::unique_ptr<InputFile> file, const FormatOptions& options,
                                                const ChooseColumns& choose) {
  auto chosen = std::make_unique<TextFrames>(std::move(file), options, choose);
  const TextFrames& text = *chosen;
  std::unique_ptr<ColumnReader> table = columns_of_matrix(std::move(chosen), [](std::span<const StoredColumn> all) {
    std::vector<size_t> places(all.size());
    std::iota(places.begin(), places.end(), 0);
    return places;
  });
  for (size_t place = 0; place < table->columns.size(); ++place) table->columns[place].type = text.type_of(place);
  return table;
}

}  // namespace sluice
