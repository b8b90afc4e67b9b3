// A pipeline's document, fitted to data that Python holds.
#pragma once

#include "sluice/pipeline/planning/document.hpp"
#include "sluice/tools/common/runner.hpp"
#include "sluice/tools/python/native/array_source.hpp"
#include "sluice/tools/python/native/column_sink.hpp"
#include "sluice/tools/python/native/table_source.hpp"

namespace sluice::python {

inline bool has_hits(const Value& document) {
  const Value* source = document.find("source");
  return source != nullptr && source->find("hits") != nullptr;
}

// A file or a ready-made pipeline by its name, or else text that the name stands for in messages.
struct NamedPipeline {
  std::string name;
  std::optional<std::string> text;

  [[nodiscard]] Draft draft(const Overrides& overrides) const {
    return text ? parse_draft(*text, name, overrides) : load_draft(name, overrides);
  }

  // Those that its source takes from a table, if it chooses.
  [[nodiscard]] std::vector<std::string> source_columns() const {
    const Value document = draft({.inputs = {""}}).document;
    const Value* columns = document.find("source")->find("columns");
    return columns == nullptr ? std::vector<std::string>{} : Reader<OneOrMore<std::string>>::read(*columns);
  }

  [[nodiscard]] bool takes_hits(const std::vector<std::string>& settings) const {
    Overrides overrides{.inputs = {""}};
    overrides.settings = settings;
    return has_hits(draft(overrides).document);
  }
};

// An input has put a file source in the pipeline's. This leaves only the keys that a source with no file takes.
inline void forget_file(Value& document, bool keeps_frame_keys) {
  const bool is_table = has_hits(document);  // then read_spec() chooses among the keys
  erase_keys(document, "source", [&](const Value& member) {
    const std::string& key = member.key;
    const bool applies =
        key == "axes" || key == "scale" || key == "shape" || (keeps_frame_keys && (key == "dtype" || key == "complex"));
    return key == "type" || key == "path" || (member.inherited && !applies && !is_table);
  });
}

struct Request {
  NamedPipeline pipeline;
  Overrides overrides;
  std::optional<Samples> array;
  bool publishes = false;  // the pipeline's own sinks, monitor and control are used too
  std::vector<TableColumn> table;

  // The array, the table or else `pushed` takes the source's place. See candidates_of().
  [[nodiscard]] Plan plan(std::unique_ptr<Source> pushed = nullptr) const {
    PipelineSpec read = spec(std::move(pushed));
    read.sinks.push_back({.type = "python", .component = std::make_unique<ColumnSink>()});
    return plan_run(std::move(read), overrides, {.warn = log_warning, .allows_bands = true});
  }

  [[nodiscard]] PipelineSpec spec(std::unique_ptr<Source> pushed = nullptr) const {
    std::unique_ptr<Source> source = array ? std::make_unique<ArraySource>(*array) : std::move(pushed);
    if (!table.empty()) source = std::make_unique<TableSource>(table);
    Overrides changed = overrides;
    if (source) changed.inputs = {""};
    if (!publishes) changed.output = "-";

    Draft draft = pipeline.draft(changed);
    if (source) forget_file(draft.document, !array);
    for (Value& section : draft.document.items) {
      if (section.key == "sinks")
        std::erase_if(section.items, [](const Value& sink) { return sink.origin.name == "--output"; });
    }
    erase_keys(draft.document, "run",
               [&](const Value& key) { return !publishes && key.origin.is_file() && is_service_key(key.key); });
    return read_draft(std::move(draft), {}, std::move(source));
  }
};

inline ColumnSink& candidates_of(const Plan& requested) {
  return static_cast<ColumnSink&>(*requested.sinks.back());
}

}  // namespace sluice::python
