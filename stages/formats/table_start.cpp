#include "sluice/stages/formats/table_start.hpp"

#include <utility>

#include "sluice/pipeline/settings/words.hpp"
#include "sluice/stages/formats/text_cells.hpp"

namespace sluice {
namespace {

constexpr size_t kMostTitles = 100;
constexpr size_t kMostTitleBytes = size_t{1} << 20U;  // in all

// A row near the top of the file.
struct TopRow {
  std::string text;
  u64 line = 0;
  bool follows_empty = false;
  // The rest is set by split_by(), with the delimiter of the samples.
  std::vector<std::string> cells;
  size_t filled = 0;
  bool has_number = false;
  bool begins_with_name = false;

  void split_by(char delimiter) {
    RowSplitter splitter;
    splitter.split(text, delimiter);
    std::vector<std::string_view> fields = splitter.cells();
    cells.assign(fields.begin(), fields.end());
    std::erase(fields, "");
    filled = fields.size();
    has_number = std::ranges::any_of(fields, is_number);
    begins_with_name = !fields.empty() && is_name(fields[0]);
  }
};

// Tells titles from the header by comparing each with the first row of samples, which is the first to begin with a
// number. In a table whose first column is text, the last row that was looked at stands in for it.
class TableTop {
 public:
  TableTop(InputFile& file, bool commas_are_decimal) {
    TextRows rows(file, {.commas_are_decimal = commas_are_decimal, .is_sought = true});
    size_t bytes = 0;
    for (bool follows_empty = false; !is_numeric_ && above_.size() <= kMostTitles && rows.next();) {
      const char delimiter = rows.delimiter();
      const std::vector<std::string_view>& fields = rows.fields();
      const auto first = std::ranges::find_if_not(fields, &std::string_view::empty);
      follows_empty = follows_empty || rows.blank_line_above() || first == fields.end();
      if (first == fields.end()) continue;
      bytes += rows.text().size();
      if (bytes > kMostTitleBytes) break;
      is_numeric_ = is_number(*first) && (delimiter != ' ' || fields.size() < 2 || !is_name(fields[1]));
      delimiter_ = delimiter;
      above_.push_back({std::string(rows.text()), rows.line_number(), std::exchange(follows_empty, false)});
    }
    if (above_.empty()) return;
    samples_ = std::move(above_.back());
    above_.pop_back();
    samples_.split_by(delimiter_);
    // The name of a lone column may hold blanks.
    if (samples_.cells.size() == 1 && !above_.empty() && !rows.declared_delimiter() &&
        find_delimiter(above_.back().text, commas_are_decimal) == ' ') {
      delimiter_ = ';';
      has_lone_column_ = true;
    }
    for (TopRow& row : above_) row.split_by(delimiter_);
  }

  void find_start(const std::vector<std::string>& wanted, TableStart& start) const {
    size_t first = find_header().value_or(count_plain_titles());
    if (first == above_.size() || !names_all(above_[first], wanted)) {
      const auto named = std::ranges::find_if(above_, [&](const TopRow& row) { return names_all(row, wanted); });
      if (named != above_.end()) first = named - above_.begin();
    }
    if (first != 0) start.line = first == above_.size() ? samples_.line : above_[first].line;
    if (first != 0 || has_lone_column_) start.delimiter = delimiter_;
  }

 private:
  [[nodiscard]] bool is_as_wide(const TopRow& row) const { return row.cells.size() == samples_.cells.size(); }

  [[nodiscard]] bool names_all(const TopRow& row, const std::vector<std::string>& wanted) const {
    const auto is_named = [&](const std::string& name) { return find_word(row.cells, name) != row.cells.end(); };
    return is_as_wide(row) && !std::ranges::all_of(wanted, parses_as<size_t>) && std::ranges::all_of(wanted, is_named);
  }

  // Whether the rows may be a name over the number 1,5, and not a title over 1 and 5.
  [[nodiscard]] bool may_be_lone_column() const {
    return delimiter_ == ',' && !above_.empty() && above_.back().cells.size() == 1 &&
           is_number(without_spaces(samples_.text));
  }

  // The last row of names alone that has nothing but titles above it.
  [[nodiscard]] std::optional<size_t> find_header() const {
    for (size_t place = above_.size(); place-- > 0;) {
      const TopRow& row = above_[place];
      if (is_as_wide(row) && row.begins_with_name && !row.has_number && has_only_titles_above(place)) return place;
    }
    return std::nullopt;
  }

  [[nodiscard]] bool has_only_titles_above(size_t header) const {
    bool is_set_apart = false;
    for (size_t place = header; place-- > 0;) {
      const TopRow& row = above_[place];
      is_set_apart = is_set_apart || above_[place + 1].follows_empty;
      const bool is_title =
          row.has_number ? is_numeric_ && row.begins_with_name : is_set_apart || row.filled < above_[header].filled;
      if (is_as_wide(row) && !is_title) return false;
    }
    return true;
  }

  // Counts the titles that can be told from samples with no header below them.
  [[nodiscard]] size_t count_plain_titles() const {
    if (!is_numeric_ || may_be_lone_column()) return 0;
    const auto is_title = [&](const TopRow& row) {
      const bool is_one_cell = row.filled == 1 && !row.cells[0].empty() && samples_.filled > 1;
      const bool adjoins = &row == &above_.back() && !samples_.follows_empty;
      // It may be a header with a name too few, or in one column a spoilt sample such as "about 12,5".
      const bool may_belong = adjoins && (delimiter_ != ' ' || (samples_.cells.size() == 1 && row.has_number));
      return row.begins_with_name && (is_one_cell || (!is_as_wide(row) && !may_belong && !has_lone_column_));
    };
    return std::ranges::find_if_not(above_, is_title) - above_.begin();
  }

  std::vector<TopRow> above_;
  TopRow samples_;
  char delimiter_ = ' ';
  bool is_numeric_ = false;
  bool has_lone_column_ = false;
};

}  // namespace

TableStart find_table_start(InputFile& file, const FormatOptions& options) {
  TableStart start{.commas_are_decimal = options.decimal == DecimalMark::comma};
  TableTop(file, start.commas_are_decimal).find_start(options.columns, start);
  return start;
}

}  // namespace sluice
