// Merges the pipelines of a sweep into one, so that the stages that they share run once.
#pragma once

#include <fmt/format.h>

#include "sluice/tools/common/settings.hpp"

namespace sluice::tune {

// Calls `visit` on all text that may name a stage: inputs, a menu's conditions, and a coincidence's channels.
inline void for_each_reference(Value& settings, const std::function<void(std::string&)>& visit) {
  for (Value& member : settings.items) {
    const std::string& key = member.key;
    if (key == "input" || key == "of" || key == "inputs" || key == "veto") {
      visit(member.text);
      for (Value& item : member.items) visit(item.text);
    } else if (key == "delays") {
      for (Value& item : member.items) visit(item.key);
    }
    for_each_reference(member, visit);
  }
}

// In the merged graph a stage has other neighbours, so each must name its input.
inline Value with_input(const std::vector<Value>& stages, size_t index) {
  Value stage = stages[index];
  if (stage.kind != Value::Kind::map || stage.find("input") != nullptr || stage.find("inputs") != nullptr) return stage;
  stage.set(Value::of_text("input", index == 0 ? "source" : stage_name(stages[index - 1]), stage.origin));
  stage.items.back().inherited = true;
  return stage;
}

// Whether any of the others names it as an input.
inline bool is_read(const std::vector<Value>& stages, size_t stage) {
  bool found = false;
  for (size_t index = 0; index < stages.size(); ++index) {
    Value reader = with_input(stages, index);
    for_each_reference(reader, [&](const std::string& name) { found = found || name == stage_name(stages[stage]); });
  }
  return found;
}

// The stages of many pipelines as one graph, in which those with the same settings and inputs are one.
// Mistakes, such as cycles and unknown inputs, are left for the planner to find.
class SharedGraph {
 public:
  // The pipeline reads `source` in place of the source. Returns the place of each of its stages in stages().
  std::vector<size_t> add(const std::vector<Value>& pipeline, const std::string& source = "source") {
    constexpr size_t kMostStages = 5000;
    constexpr size_t kUnvisited = SIZE_MAX;
    constexpr size_t kVisiting = SIZE_MAX - 1;
    const auto find = [&](const std::string& name) -> size_t {
      return std::ranges::find(pipeline, name, stage_name) - pipeline.begin();
    };
    std::vector<size_t> places(pipeline.size(), kUnvisited);
    // A stage's inputs are placed before it, and it then reads them by their names in the graph.
    const std::function<void(size_t)> place = [&](size_t index) {
      if (places[index] != kUnvisited) return;
      places[index] = kVisiting;
      Value stage = with_input(pipeline, index);
      if (find(stage_name(stage)) != index)
        throw InputError(stage.origin, fmt::format("an earlier stage is also named '{}'", stage_name(stage)));
      for_each_reference(stage, [&](std::string& input) {
        if (input == "source") {
          input = source;
        } else if (const size_t read = find(input); read < pipeline.size() && places[read] != kVisiting) {
          place(read);
          input = stage_name(stages_[places[read]]);
        }
      });
      places[index] = insert(std::move(stage));
    };
    for (size_t index = 0; index < pipeline.size(); ++index) place(index);
    if (stages_.size() > kMostStages) {
      throw InputError({"--vary"}, fmt::format("this sweep needs over {} stages at once; take fewer values of the keys "
                                               "that are not a last detector's level",
                                               kMostStages));
    }
    return places;
  }

  [[nodiscard]] const std::vector<Value>& stages() const { return stages_; }

 private:
  // Returns the place of this stage, or of its equal.
  size_t insert(Value stage) {
    const auto [entry, is_new] = places_.emplace(stage.spelling(), stages_.size());
    if (!is_new) return entry->second;
    if (const size_t copy = ++copies_[stage_name(stage)]; copy > 1)
      stage.set(Value::of_text("name", fmt::format("{}#{}", stage_name(stage), copy), stage.origin));
    stages_.push_back(std::move(stage));
    return entry->second;
  }

  std::vector<Value> stages_;
  std::map<std::string, size_t> places_;  // by spelling
  std::map<std::string, size_t> copies_;  // by original name
};

}  // namespace sluice::tune
