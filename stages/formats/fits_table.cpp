#include "sluice/stages/formats/fits_table.hpp"

#include <fmt/format.h>

#include <charconv>

#include "sluice/pipeline/settings/words.hpp"
#include "sluice/stages/formats/packed_frames.hpp"

namespace sluice {
namespace {

constexpr u64 kFitsBlockBytes = 2880;
constexpr u64 kLongestFitsHeader = u64{4} << 20U;
constexpr u64 kMostFitsFields = 999;  // axes or columns

struct FitsType {
  char letter;
  u64 bits;
  std::optional<SampleType> number;
};

// The column types that hold no real numbers are logicals, text, complex numbers and arrays of variable length.
constexpr std::array<FitsType, 13> kFitsTypes{{{'X', 1, SampleType::uint8},
                                               {'B', 8, SampleType::uint8},
                                               {'I', 16, SampleType::int16},
                                               {'J', 32, SampleType::int32},
                                               {'K', 64, SampleType::int64},
                                               {'E', 32, SampleType::float32},
                                               {'D', 64, SampleType::float64},
                                               {'L', 8, {}},
                                               {'A', 8, {}},
                                               {'C', 64, {}},
                                               {'M', 128, {}},
                                               {'P', 64, {}},
                                               {'Q', 128, {}}}};

u64 count_fits_fields(const Header& header, const std::string& key) {
  const u64 count = header.count(key, {}, 0);
  if (count > kMostFitsFields)
    throw InputError(fmt::format("its header has {} {}, and FITS allows {}", key, count, kMostFitsFields));
  return count;
}

// The size of the data that follow a header.
u64 fits_data_bytes(const Header& header) {
  const u64 axes = count_fits_fields(header, "NAXIS");
  u64 values = axes == 0 ? 0 : 1;
  for (u64 axis = 1; axis <= axes; ++axis)
    values = saturating_mul(values, header.count(fmt::format("NAXIS{}", axis), {}, 0));
  values = saturating_mul(saturating_add(values, header.count("PCOUNT", 0, 0)), header.count("GCOUNT", 1, 0));
  const double bits = std::abs(header.number("BITPIX"));
  if (bits > 64) throw InputError(fmt::format("its header has BITPIX {}, and FITS allows 64", bits));
  return saturating_mul(values, static_cast<u64>(bits) / 8);
}

}  // namespace

bool begins_as_fits(const InputFile& file) {
  return file.head(9) == "SIMPLE  =";
}

FitsTable::FitsTable(const InputFile& file, const std::string& name) : file_(file) {
  if (!begins_as_fits(file)) throw InputError("it does not begin as a FITS file does");
  keys = primary = take_header();
  while (keys.text("XTENSION") != "BINTABLE" || !same_word(keys.text("EXTNAME"), name)) {
    start_ += ceil_to(std::min(fits_data_bytes(keys), file.size()), kFitsBlockBytes);
    if (start_ >= file.size()) throw InputError(fmt::format("it has no {} table", name));
    keys = take_header();
  }
  row_bytes_ = keys.count("NAXIS1");
  columns_ = count_fits_fields(keys, "TFIELDS");
  u64 width = 0;
  for (u64 number = 1; number <= columns_; ++number) width = saturating_add(width, form_of(number).bytes);
  if (width != row_bytes_)
    throw InputError(fmt::format("its {} columns take {} bytes, and NAXIS1 gives a row {}", name, width, row_bytes_));
  whole_rows = std::min(keys.count("NAXIS2", {}, 0), saturating_sub(file.size(), start_) / row_bytes_);
}

Header FitsTable::take_header() {
  Header header;
  for (const u64 first = start_; start_ - first < kLongestFitsHeader;) {
    const std::string block = file_.text_at(start_, kFitsBlockBytes);
    if (block.size() < kFitsBlockBytes) throw InputError("it ends inside a FITS header");
    start_ += kFitsBlockBytes;
    for (u64 at = 0; at < kFitsBlockBytes; at += kCardBytes) {
      const std::string_view card = std::string_view(block).substr(at, kCardBytes);
      if (is_end_card(card)) return header;
      header.set_card(card);
    }
  }
  throw InputError(fmt::format("one of its FITS headers does not end within {}", format_bytes(kLongestFitsHeader)));
}

FitsTable::Form FitsTable::form_of(u64 number) const {
  const std::string form = keys.text(fmt::format("TFORM{}", number));
  u64 repeat = 1;
  const auto [letter, error] = std::from_chars(form.data(), form.data() + form.size(), repeat);
  const auto* type =
      std::ranges::find(kFitsTypes, std::toupper(static_cast<unsigned char>(*letter)), &FitsType::letter);
  if (type == kFitsTypes.end() || error == std::errc::result_out_of_range || repeat > u64{1} << 50U)
    throw InputError(fmt::format("its header has TFORM{} '{}', which is not a column's form such as 8E", number, form));
  return {type->letter, ceil_div(repeat * type->bits, 8)};
}

std::optional<FitsTable::Column> FitsTable::column(const std::string& name) const {
  for (u64 number = 1, offset = 0; number <= columns_; offset += form_of(number++).bytes) {
    if (!same_word(keys.text(fmt::format("TTYPE{}", number)), name)) continue;
    const Form form = form_of(number);
    const std::optional<SampleType> type = std::ranges::find(kFitsTypes, form.letter, &FitsType::letter)->number;
    if (!type)
      throw InputError(
          fmt::format("its {} column is of type {}, where a fixed count of real numbers is needed", name, form.letter));
    return Column{*type, form.bytes / size_of(*type), offset, keys.number(fmt::format("TZERO{}", number), 0),
                  keys.number(fmt::format("TSCAL{}", number), 1)};
  }
  return std::nullopt;
}

std::vector<double> FitsTable::read(const Column& column, u64 row) const {
  std::vector<std::byte> stored(column.bytes());
  std::ignore = file_.read_at(offset_of(column, row), stored);
  swap_bytes(stored, size_of(column.type));
  std::vector<double> values(column.values);
  convert_to_reals(column.type, stored.data(), std::span(values));
  if (column.zero == 0 && column.scale == 1) return values;
  for (double& value : values) value = column.zero + (column.scale * value);
  return values;
}

}  // namespace sluice
