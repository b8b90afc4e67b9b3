#include "sluice/stages/formats/columns/columns.hpp"

#include <fmt/format.h>

namespace sluice {
namespace {

// Reads arrays side by side.
class ArrayColumns final : public ColumnReader {
 public:
  // Takes these cells of each frame.
  void add(std::unique_ptr<FrameReader> reader, std::span<const size_t> cells) {
    const StreamInfo& stream = reader->stream;
    if (stream.complex) throw InputError("it holds complex numbers, which a hit cannot");
    if (damage.empty()) damage = reader->damage;
    std::vector<std::byte> rows(kMostRows * stream.frame_bytes());
    for (const size_t cell : cells)
      columns.push_back({stream.type, rows.data() + (cell * size_of(stream.type)), stream.frame_bytes()});
    arrays_.push_back({std::move(reader), std::move(rows)});
  }

  u64 read() override {
    u64 least = kMostRows;
    for (auto& [reader, rows] : arrays_) {
      const u64 row_bytes = reader->stream.frame_bytes();
      u64 count = 0;
      while (count < kMostRows && !reader->finished)
        count += reader->read(std::span(rows).subspan(count * row_bytes), labels_);
      least = std::min(least, count);
    }
    return least;
  }

 private:
  struct Array {
    std::unique_ptr<FrameReader> reader;
    std::vector<std::byte> rows;
  };

  std::vector<Array> arrays_;
  std::vector<FrameLabel> labels_;  // arrays have none
};

}  // namespace

std::vector<StoredColumn> RecordLayout::stored_columns() const {
  std::vector<StoredColumn> columns;
  for (const Member& member : members) columns.push_back({member.name, member.type.has_value()});
  return columns;
}

std::vector<ColumnView> RecordLayout::view(std::span<const size_t> chosen, const std::byte* records) const {
  std::vector<ColumnView> columns;
  for (const size_t place : chosen) columns.push_back({*members[place].type, records + members[place].offset, bytes});
  return columns;
}

std::unique_ptr<ColumnReader> columns_of_arrays(std::vector<NamedArray> arrays) {
  auto table = std::make_unique<ArrayColumns>();
  const u64 rows = arrays[0].reader->stream.frames();
  for (auto& [name, reader] : arrays) {
    if (reader->stream.frames() != rows) {
      throw InputError(fmt::format("its '{}' has {} rows, and its '{}' has {}; 'columns' chooses those to keep",
                                   arrays[0].name, rows, name, reader->stream.frames()));
    }
    table->add(std::move(reader), std::array<size_t, 1>{0});
  }
  return table;
}

std::unique_ptr<ColumnReader> columns_of_matrix(std::unique_ptr<FrameReader> matrix, const ChooseColumns& choose) {
  constexpr u64 kMostColumns = 1024;
  if (matrix->stream.axes.size() > 2 || matrix->stream.cells() > kMostColumns)
    throw InputError(fmt::format("it is {}, and not a table with a row for each hit", matrix->stream.describe()));
  std::vector<StoredColumn> stored;
  while (stored.size() < matrix->stream.cells()) stored.push_back({std::to_string(stored.size())});
  auto table = std::make_unique<ArrayColumns>();
  table->add(std::move(matrix), choose(stored));
  return table;
}

std::unique_ptr<ColumnReader> open_columns(const FileFormat& format, std::unique_ptr<InputFile> file,
                                           const FormatOptions& options, const ChooseColumns& choose) {
  const std::map<std::string, OpenColumns*> openers{{"text", open_text_columns},  {"csv", open_text_columns},
                                                    {"npy", open_npy_columns},    {"npz", open_npz_columns},
                                                    {"hdf5", hdf5::open_columns}, {"compass", compass::open_columns}};
  if (!openers.contains(format.name)) {
    throw InputError(
        fmt::format("its format is {}, and hits are read from text, NumPy, HDF5 and CoMPASS files", format.name));
  }
  return openers.at(format.name)(std::move(file), options, choose);
}

}  // namespace sluice
