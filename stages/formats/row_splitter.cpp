#include "sluice/stages/formats/row_splitter.hpp"

#include <csv.h>
#include <fmt/format.h>

#include "sluice/pipeline/settings/mistake.hpp"
#include "sluice/pipeline/settings/words.hpp"

namespace sluice {
namespace {

constexpr size_t kMostColumns = size_t{1} << 24U;

void delete_parser(csv_parser* parser) {
  csv_free(parser);
  delete parser;
}

int ends_word(unsigned char letter) {
  return static_cast<int>(letter == ' ' || letter == '\t');
}

int is_no_padding(unsigned char /*letter*/) {
  return 0;
}

}  // namespace

RowSplitter::RowSplitter() : parser_(new csv_parser{}, delete_parser) {
  csv_init(parser_.get(), 0);
}

bool RowSplitter::split(std::string_view row, char delimiter) {
  // libcsv takes a run of line ends as one, so blanks that part cells are given to it as line ends.
  const bool by_blanks = delimiter == ' ';
  csv_set_delim(parser_.get(), by_blanks ? '\n' : static_cast<unsigned char>(delimiter));
  csv_set_term_func(parser_.get(), by_blanks ? ends_word : nullptr);
  csv_set_space_func(parser_.get(), by_blanks ? is_no_padding : nullptr);
  csv_set_blk_size(parser_.get(), row.size() + 1);

  cells_.clear();
  letters_.clear();
  letters_.reserve(row.size() + 1);  // so that no cell moves
  const auto add = [](void* cell, size_t size, void* self) {
    static_cast<RowSplitter*>(self)->add_cell({static_cast<const char*>(cell), size});
  };
  if (by_blanks) row = without_spaces(row);
  if (csv_parse(parser_.get(), row.data(), row.size(), add, nullptr, this) != row.size()) throw std::bad_alloc();
  // A line end completes the last cell, unless that is within quotes.
  const size_t complete = cells_.size();
  csv_parse(parser_.get(), by_blanks ? " " : "\n", 1, add, nullptr, this);
  const bool was_completed = cells_.size() != complete;
  csv_fini(parser_.get(), add, nullptr, this);
  if (cells_.size() > kMostColumns) throw InputError(fmt::format("a row has over {} columns", kMostColumns));
  return was_completed || cells_.empty();
}

void RowSplitter::add_cell(std::string_view cell) {
  if (cells_.size() > kMostColumns) return;
  cell = without_spaces(cell);
  cells_.emplace_back(letters_.data() + letters_.size(), cell.size());
  letters_ += cell;
}

}  // namespace sluice
