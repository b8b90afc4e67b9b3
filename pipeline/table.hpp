// Event tables: streams whose frames hold rows of typed columns in place of dense samples.
#pragma once

#include <string>
#include <vector>

#include "sluice/kernels/base/sample_type.hpp"

namespace sluice {

// Each row lies in a frame, at a cell of the stream's axes.
//
// Between stages, a frame is a u64 count of its rows, then `most_rows` u64 cells, then as many values of each column.
// Since all frames are one size, a table has history, transfers and checkpoints just as samples have.
struct TableInfo {
  struct Column {
    std::string name;
    SampleType type{};
  };

  static constexpr u64 kCellsOffset = sizeof(u64);

  std::vector<Column> columns;
  u64 most_rows = 0;  // in a frame. It is 0 for a source's table, which has no bound: see BlockWriter::wrote_rows().

  // Where a column begins in a frame, in bytes.
  [[nodiscard]] u64 offset_of(size_t column) const {
    u64 bytes = kCellsOffset + (most_rows * sizeof(u64));
    for (size_t before = 0; before < column; ++before)
      bytes += ceil_to(most_rows * size_of(columns[before].type), sizeof(u64));
    return bytes;
  }
  [[nodiscard]] u64 frame_bytes() const { return offset_of(columns.size()); }
};

}  // namespace sluice
