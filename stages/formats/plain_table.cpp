#include "sluice/stages/formats/plain_table.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "sluice/pipeline/settings/mistake.hpp"
#include "sluice/pipeline/system/machine.hpp"
#include "sluice/pipeline/system/thread_pool.hpp"

namespace sluice {
namespace {

constexpr u64 kPieceBytes = u64{256} << 10U;
constexpr u64 kMostKeptPieces = 512;
constexpr u64 kLongestPlainLine = u64{4} << 10U;
constexpr u64 kMostParsers = 8;

// Reads the rows that begin in one piece of the file.
class PieceParser {
 public:
  PieceParser(const InputFile& file, const PlainTable::Layout& layout)
      : file_(file), layout_(layout), row_(layout.width), has_reals_(layout.width) {}

  bool parse(u64 piece, std::vector<double>& values) {
    // The byte before shows whether the piece begins with a row.
    const u64 lead = piece == 0 ? 0 : 1;
    const u64 offset = layout_.first_byte + (piece * kPieceBytes) - lead;
    text_.resize(lead + kPieceBytes + kLongestPlainLine);
    text_.resize(file_.read_at(offset, std::as_writable_bytes(std::span(text_))));
    if (offset + text_.size() == file_.size() && !text_.ends_with('\n')) text_ += '\n';
    const char* last_start = text_.data() + std::min(lead + kPieceBytes, std::min(text_.size(), file_.size() - offset));
    end_ = text_.data() + text_.size();
    at_ = text_.data() + (piece == 0 ? 0 : std::min(text_.find('\n'), text_.size() - 1) + 1);
    values.reserve(static_cast<u64>(std::count(at_, end_, '\n')) * layout_.columns.size());
    while (at_ < last_start) {
      if (!parse_row()) return false;
      for (const size_t column : layout_.columns) values.push_back(row_[column].value);
      for (const size_t column : layout_.columns) has_reals_[column] |= row_[column].is_integer ? 0 : 1;
    }
    return true;
  }

  [[nodiscard]] bool has_reals(size_t column) const { return has_reals_[column] != 0; }

 private:
  struct Cell {
    double value = 0;
    bool is_integer = false;
  };

  // The string's own final zero stops every scan.
  void skip_blanks() {
    while (*at_ == ' ' || (*at_ == '\t' && layout_.delimiter != '\t')) ++at_;
  }

  static const char* add_digits(const char* at, u64& number) {
    for (; *at >= '0' && *at <= '9'; ++at) number = (10 * number) + static_cast<u64>(*at - '0');
    return at;
  }

  // Up to 15 digits are an exact double, as is their power of ten, so one division rounds as the library would.
  bool parse_number(Cell& cell) {
    constexpr std::array kTens{1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    const char* first = at_ + (*at_ == '-' ? 1 : 0);
    u64 digits = 0;
    const char* point = add_digits(first, digits);
    const char* after = *point == '.' ? add_digits(point + 1, digits) : point;
    if (point != first && after - first < std::ssize(kTens) && *after != 'e' && *after != 'E') {
      const double size = static_cast<double>(static_cast<i64>(digits)) / kTens[after == point ? 0 : after - point - 1];
      cell = {first == at_ ? size : -size, after == point};
      at_ = after;
      return true;
    }
    const auto [rest, error] = std::from_chars(at_, end_, cell.value);
    cell.is_integer = rest == point;
    at_ = rest;
    return error == std::errc{} && (!cell.is_integer || std::abs(cell.value) < 0x1p53);
  }

  bool parse_row() {
    for (Cell& cell : row_) {
      skip_blanks();
      if (!parse_number(cell)) return false;
      const char* after = at_;
      skip_blanks();
      if (&cell == &row_.back()) break;
      if (layout_.delimiter == ' ' ? at_ == after : *at_++ != layout_.delimiter) return false;
    }
    if (*at_ == '\r') ++at_;
    return *at_++ == '\n';
  }

  const InputFile& file_;
  const PlainTable::Layout& layout_;
  std::vector<Cell> row_;
  std::vector<u32> has_reals_;
  std::string text_;
  const char* at_ = nullptr;
  const char* end_ = nullptr;
};

}  // namespace

std::optional<PlainTable> PlainTable::read(const InputFile& file, const Layout& layout) {
  if (file.size() <= layout.first_byte || layout.width > kPieceBytes) return std::nullopt;
  PlainTable table(file, layout);
  table.pieces_.resize(ceil_div(file.size() - layout.first_byte, kPieceBytes));
  ThreadPool crew(std::min({table.pieces_.size(), usable_cores(), kMostParsers}), Wait::sleep);
  std::vector<PieceParser> parsers(crew.threads(), PieceParser(file, layout));
  std::atomic<bool> is_plain = true;
  crew.share_out(table.pieces_.size(), [&](u64 piece, u64 worker) {
    auto& [count, values] = table.pieces_[piece];
    if (is_plain && !parsers[worker].parse(piece, values)) is_plain = false;
    count = values.size();
    if (piece >= kMostKeptPieces) values = std::vector<double>();
  });
  if (!is_plain) return std::nullopt;
  for (const size_t column : layout.columns) {
    table.has_reals.push_back(
        std::ranges::any_of(parsers, [&](const PieceParser& parser) { return parser.has_reals(column); }));
  }
  return table;
}

u64 PlainTable::size() const {
  u64 values = 0;
  for (const Piece& piece : pieces_) values += piece.count;
  return values;
}

void PlainTable::load_next_piece() {
  const u64 piece = next_piece_++;
  values_ = std::move(pieces_[piece].values);
  taken_ = 0;
  if (piece < kMostKeptPieces) return;
  if (!PieceParser(*file_, layout_).parse(piece, values_) || values_.size() != pieces_[piece].count)
    throw InputError("it changed while it was being read");
}

}  // namespace sluice
