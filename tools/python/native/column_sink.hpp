// Keeps candidates in memory until they are taken, as columns with the values that JSON Lines would have.
#pragma once

#include <variant>

#include "sluice/pipeline/sink.hpp"
#include "sluice/pipeline/system/guarded.hpp"
#include "sluice/stages/sinks/json_lines.hpp"

namespace sluice::python {

class ColumnSink final : public Sink {
 public:
  using Values = std::variant<std::vector<i64>, std::vector<u64>, std::vector<double>>;

  struct Column {
    std::string name;
    // "number"; "mark", a boolean; "wide", each value in two words; or "json", whose values are in the lines.
    std::string kind = "number";
    Values values{};
    std::vector<u64> absent{};  // the places of the candidates that lack it
  };

  // One stage's candidates.
  struct Table {
    std::string stage;
    std::vector<u64> rows;  // their places among those of all stages
    std::vector<Column> columns{};
    std::string lines{};  // only if a column needs them
  };

  // For any thread. Returns whether there is a candidate, or none can come.
  [[nodiscard]] bool wait(Duration timeout) { return waiting_.edit_when(&Waiting::has_news, timeout)->has_news(); }
  // For any thread. Returns a table for each stage that publishes.
  std::vector<Table> take();
  void close() { waiting_.edit()->is_closed = true; }

  void declare(Parameters& /*parameters*/) override {}
  void plan(Checker& /*check*/) override {}
  void open(const Catalog& catalog, Control& control) override;
  void write(const CandidateBatch& batch) override;
  void finish(u64 /*decided_before*/) override {}
  [[nodiscard]] SinkReport report() const override { return {"python", "memory", delivered_}; }

 private:
  struct Kept {
    std::vector<u64> rows;
    std::vector<u64> frames;
    std::vector<u64> cells;
    std::vector<Number> fields;
    std::vector<FrameLabel> labels;  // up to the last candidate that has one
    std::vector<u64> restarts;       // likewise
    std::string lines;
  };

  struct Waiting {
    std::vector<Kept> stages;
    u64 candidates = 0;
    bool is_closed = false;

    [[nodiscard]] bool has_news() const { return candidates != 0 || is_closed; }
  };

  static Table tabulate(const Schema& schema, Kept kept);

  Catalog catalog_;
  JsonLines json_;
  std::vector<bool> needs_lines_;
  u64 delivered_ = 0;
  Guarded<Waiting> waiting_;
};

}  // namespace sluice::python
