// The JSON form of a candidate, for files, sockets and dumps.
#pragma once

#include "sluice/stages/common/candidate_numbers.hpp"
#include "sluice/stages/io/json_quoted.hpp"

namespace sluice {

// Writes candidates as JSON, one a line.
class JsonLines {
 public:
  JsonLines() = default;
  explicit JsonLines(const Catalog& catalog);

  // `fields` are those of the candidate's batch.
  void append(std::string& out, const Candidate& candidate, std::span<const Number> fields,
              std::optional<u64> seq = {}) const;

 private:
  // A field with its names already quoted.
  struct Column {
    std::string key;                 // all that comes before its value
    std::vector<std::string> names;  // of its flags or choices
    bool is_plain;                   // a number that every candidate has
    bool ends_list;
  };

  // A schema with its names already quoted.
  struct Layout {
    Schema schema;
    std::string opening;
    std::vector<std::string> axis_keys;
    std::vector<Column> columns;  // for each field
    std::optional<Calendar> calendar;
  };

  std::vector<Layout> layouts_;
};

}  // namespace sluice
