// Tables that are read by column, each in its own type, as lists of hits need.
#pragma once

#include <functional>

#include "sluice/stages/formats/format.hpp"

namespace sluice {

// A column as its table has it. In a table with no header, its name is its number.
struct StoredColumn {
  std::string name;
  bool holds_numbers = true;
};

// Gives the places of the columns that are to be read, or throws an InputError.
using ChooseColumns = std::function<std::vector<size_t>(std::span<const StoredColumn>)>;

// Numbers in the machine's byte order, at any alignment.
struct ColumnView {
  SampleType type{};
  const std::byte* first = nullptr;
  u64 stride = 0;  // in bytes
};

// Whatever is wrong with the table is an InputError.
class ColumnReader : Immovable {
 public:
  // The most rows of one read(). So many hits stay in the cache from reading to searching.
  static constexpr u64 kMostRows = 2048;

  virtual ~ColumnReader() = default;
  // Points `columns` at the next rows, until the next call. Returns how many there are, which is 0 only at the end.
  virtual u64 read() = 0;

  std::vector<ColumnView> columns;      // those that were chosen. Their types hold from the start.
  std::optional<Coordinate> time_tags;  // what a count of the column `timetag` is worth, if the format fixes that
  std::map<std::string, std::string> metadata;  // see FormatOptions::metadata_before
  std::string damage;  // what is wrong with a table that can still be read, complete at its end
};

// Records of one size, as in NumPy's structured arrays.
struct RecordLayout {
  struct Member {
    std::string name;
    std::optional<SampleType> type;  // nothing, if it is no single number
    u64 offset = 0;
    bool big_endian = false;
  };

  std::vector<Member> members;
  u64 bytes = 0;

  [[nodiscard]] std::vector<StoredColumn> stored_columns() const;
  // `chosen` are places among the members.
  [[nodiscard]] std::vector<ColumnView> view(std::span<const size_t> chosen, const std::byte* records) const;
};

// Opens a file in one of the formats that can hold a table.
std::unique_ptr<ColumnReader> open_columns(const FileFormat& format, std::unique_ptr<InputFile> file,
                                           const FormatOptions& options, const ChooseColumns& choose);

// Each array is one column, and they must be equally long.
struct NamedArray {
  std::string name;
  std::unique_ptr<FrameReader> reader;
};
std::unique_ptr<ColumnReader> columns_of_arrays(std::vector<NamedArray> arrays);
// For an array of rows, whose columns have only numbers.
std::unique_ptr<ColumnReader> columns_of_matrix(std::unique_ptr<FrameReader> matrix, const ChooseColumns& choose);

// For a .npy file, or a member of a .npz, that holds records or an array of rows.
std::unique_ptr<ColumnReader> open_npy_table(std::unique_ptr<ByteStream> bytes, const ChooseColumns& choose);

// Each of these is defined beside its format's reader of frames.
using OpenColumns = std::unique_ptr<ColumnReader>(std::unique_ptr<InputFile> file, const FormatOptions& options,
                                                  const ChooseColumns& choose);
OpenColumns open_text_columns, open_npy_columns, open_npz_columns;
namespace hdf5 {
OpenColumns open_columns;
}
namespace compass {
OpenColumns open_columns;
}

}  // namespace sluice
