// Known signals, a row each: a text table with a header, or JSON Lines shaped as candidates. Failures are InputErrors.
#pragma once

#include "sluice/stages/formats/table_start.hpp"
#include "sluice/stages/formats/text_cells.hpp"
#include "sluice/stages/io/input_file.hpp"
#include "sluice/tools/common/json_lines_file.hpp"
#include "sluice/tools/tune/tune.hpp"

namespace sluice::tune {

inline bool begins_with_json(InputFile& file) {
  TextRows rows(file, {});
  return rows.next() && without_spaces(rows.text()).starts_with('{');
}

class TruthTable {
 public:
  explicit TruthTable(std::filesystem::path path) : path_(std::move(path)) {
    try {
      std::error_code unknown;
      if (path_ == "-" || std::filesystem::is_other(path_, unknown)) throw InputError("it must be a regular file");
      file_ = InputFile::unpacked(path_);
      begins_with_json(*file_) ? read_json_lines() : read_names();
    } catch (const InputError& error) {
      if (!error.mistakes()[0].origin.name.empty()) throw;
      throw InputError({path_.string()}, error.what());
    }
  }

  // From columns of one length, which stand for a table with those names in its header.
  explicit TruthTable(Columns columns) : path_("truth"), fields_(std::move(columns)) {
    for (const auto& [name, values] : fields_) names_.push_back(name);
    if (fields_.empty() || fields_.begin()->second.empty()) throw InputError({path_.string()}, "it holds no rows");
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  [[nodiscard]] bool has(const std::string& name) const { return spelling_of(name) != nullptr; }
  // A column's values in the rows that are kept. All are finite.
  [[nodiscard]] std::vector<double> column(const std::string& name) const {
    try {
      std::vector<double> kept;
      for (size_t row = 0; const double value : whole_column(name)) {
        ++row;
        if (row <= left_out_.size() && left_out_[row - 1]) continue;
        if (!std::isfinite(value)) throw InputError(fmt::format("row {} has no finite '{}'", row, name));
        kept.push_back(value);
      }
      return kept;
    } catch (const InputError& error) {
      throw InputError({path_.string()}, without_advice_on_keys(error.what()));
    }
  }

  // Whether a column that is named after an axis holds indices, even if the axis has coordinates.
  [[nodiscard]] bool holds_indices(const std::string& name) const { return indices_.contains(name); }
  void keep_only(const NamedRange& range) {
    if (!range.low.unit.empty()) throw InputError({"--where"}, "give bare numbers, as the table has them");
    const std::vector<double> values = column(range.name);
    if (left_out_.empty()) left_out_.resize(values.size());
    for (size_t row = 0, kept = 0; row < left_out_.size(); ++row) {
      if (left_out_[row]) continue;
      const double value = values[kept++];
      left_out_[row] = value < static_cast<double>(range.low.number) || value >= static_cast<double>(range.high.number);
    }
    if (std::ranges::count(left_out_, false) == 0)
      throw InputError({"--where"}, fmt::format("no row of '{}' is left", path_.string()));
  }

  [[nodiscard]] bool is_filtered() const { return !left_out_.empty(); }

 private:
  void read_json_lines() {
    size_t rows = 0;
    const auto take = [&](const CandidateJson& members, auto& columns) {
      for (const auto& member : members.items()) {
        if (!member.value().is_number()) continue;
        columns[member.key()].resize(rows, NAN);
        columns[member.key()].push_back(member.value());
      }
    };
    for_each_candidate(path_, [&](const CandidateJson& line) {
      take(line["index"], indices_);
      take(line.value("coord", CandidateJson::object()), fields_);
      take(line, fields_);
      ++rows;
    });
    for (auto* columns : {&indices_, &fields_}) {
      for (auto& [name, values] : *columns) {
        values.resize(rows, NAN);
        if (std::ranges::count(names_, name) == 0) names_.push_back(name);
      }
    }
  }

  void read_names() {
    TextRows rows(*file_, find_table_start(*file_, {}));
    if (!rows.next_filled()) throw InputError("it holds no rows");
    names_.assign(rows.fields().begin(), rows.fields().end());
    if (std::ranges::all_of(names_, [](const std::string& name) { return parse_quantity(name) || is_number(name); }))
      names_ = rows.leading_comment();
    if (std::ranges::all_of(names_, &std::string::empty)) throw InputError("it needs a header that names its columns");
  }

  [[nodiscard]] std::vector<double> whole_column(const std::string& typed) const {
    if (!has(typed)) throw InputError(unknown_name("column", typed, names_));
    const std::string& name = *spelling_of(typed);
    for (const auto* columns : {&indices_, &fields_}) {
      if (const auto found = columns->find(name); found != columns->end()) return found->second;
    }
    const auto reader = find_format("text").open(
        file_->reopened(), {.dtype = SampleType::float64, .columns = {name}, .rows_are_unordered = true});
    if (!reader->damage.empty()) throw InputError(reader->damage);
    std::vector<double> values(reader->stream.frames());
    std::vector<FrameLabel> labels;
    reader->read(std::as_writable_bytes(std::span(values)), labels);
    return values;
  }

  // The column of that name, or else one that differs only in case.
  [[nodiscard]] const std::string* spelling_of(const std::string& name) const {
    const auto found = find_word(names_, name);
    return found == names_.end() ? nullptr : &*found;
  }

  std::filesystem::path path_;
  std::shared_ptr<InputFile> file_;
  std::vector<std::string> names_;
  Columns indices_;  // of JSON Lines
  Columns fields_;   // of JSON Lines, or as given; those of a text table are read when they are wanted
  std::vector<bool> left_out_;
};

}  // namespace sluice::tune
