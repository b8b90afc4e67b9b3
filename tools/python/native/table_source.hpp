// The source of a run on a list of hits that Python holds.
#pragma once

#include "sluice/stages/sources/hits/hit_tables.hpp"
#include "sluice/tools/python/native/samples.hpp"

namespace sluice::python {

struct TableColumn {
  std::string name;
  std::optional<Samples> numbers;  // nothing, if it holds something else. All are on the host and equally long.
};

class TableSource final : public HitTables {
 public:
  explicit TableSource(std::vector<TableColumn> table) : table_(std::move(table)) {}

  void declare(Parameters& parameters) override { keys().declare(parameters); }

  std::optional<SourceInfo> plan(Checker& check) override {
    std::optional<SourceInfo> info = survey(/*inputs=*/1, /*in_series=*/false, "data", check);
    if (info) info->format = "table";
    return info;
  }

 private:
  class Rows final : public ColumnReader {
   public:
    Rows(std::span<const TableColumn> table, std::span<const size_t> chosen) {
      for (const size_t place : chosen) {
        const Samples& numbers = table[place].numbers.value();
        columns.push_back({numbers.type, numbers.data, size_of(numbers.type)});
        left_ = numbers.shape[0];
      }
    }

    u64 read() override {
      for (ColumnView& column : columns) column.first += given_ * column.stride;
      given_ = std::min(left_, kMostRows);
      left_ -= given_;
      return given_;
    }

   private:
    u64 left_ = 0;
    u64 given_ = 0;
  };

  std::unique_ptr<ColumnReader> open_input(u64 /*input*/, const ChooseColumns& choose) override {
    std::vector<StoredColumn> stored;
    stored.reserve(table_.size());
    for (const TableColumn& column : table_) stored.push_back({column.name, column.numbers.has_value()});
    return std::make_unique<Rows>(table_, choose(stored));
  }

  std::vector<TableColumn> table_;
};

}  // namespace sluice::python
