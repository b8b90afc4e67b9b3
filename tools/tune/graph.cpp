#include "sluice/tools/tune/graph.hpp"

#include <fmt/format.h>

#include <functional>
#include <optional>

namespace sluice::tune {
namespace {

constexpr size_t kMostStages = 5000;

// Calls `visit` on all text that may name a stage: inputs, a menu's conditions, and a coincidence's channels.
void for_each_reference(Value& settings, const std::function<void(std::string&)>& visit) {
  for (Value& member : settings.items) {
    const std::string& key = member.key;
    if (key == "input" || key == "of" || key == "inputs" || key == "veto") {
      visit(member.text);
      for (Value& item : member.items) visit(item.text);
    }
    for (Value& item : member.items) {
      if (key == "delays") visit(item.key);
    }
    for_each_reference(member, visit);
  }
}

// Copies lose their neighbours, so each must name the stage before it.
Value with_input(const std::vector<Value>& stages, size_t index) {
  Value stage = stages[index];
  if (stage.kind != Value::Kind::map || stage.find("input") != nullptr || stage.find("inputs") != nullptr) return stage;
  stage.set(Value::of_text("input", index == 0 ? "source" : name_of(stages[index - 1]), stage.origin));
  stage.items.back().inherited = true;
  return stage;
}

}  // namespace

const std::string& name_of(const Value& stage) {
  const Value* name = stage.find(stage.find("name") != nullptr ? "name" : "type");
  return name != nullptr ? name->text : stage.text;
}

bool is_read(const std::vector<Value>& stages, size_t stage) {
  bool found = false;
  for (size_t index = 0; index < stages.size(); ++index) {
    Value reader = with_input(stages, index);
    for_each_reference(reader, [&](const std::string& name) { found = found || name == name_of(stages[stage]); });
  }
  return found;
}

// Mistakes, such as cycles and unknown inputs, are left for the planner to find.
class SharedGraph::Merge {
 public:
  Merge(SharedGraph& graph, const std::vector<Value>& pipeline, const std::string& source)
      : graph_(graph), pipeline_(pipeline), source_(source), places_(pipeline.size()), entered_(pipeline.size()) {}

  size_t place_of(size_t index) {
    if (places_[index]) return *places_[index];
    entered_[index] = true;
    const std::string& name = name_of(pipeline_[index]);
    Value stage = with_input(pipeline_, index);
    if (find(name) != index) throw InputError(stage.origin, fmt::format("an earlier stage is also named '{}'", name));
    for_each_reference(stage, [&](std::string& input) { rename(input); });

    const auto [entry, is_new] = graph_.places_.emplace(stage.spelling(), graph_.stages_.size());
    if (is_new) {
      if (const size_t copy = graph_.copies_[name]++; copy != 0)
        stage.set(Value::of_text("name", fmt::format("{}#{}", name, copy + 1), stage.origin));
      graph_.stages_.push_back(std::move(stage));
    }
    return *(places_[index] = entry->second);
  }

 private:
  [[nodiscard]] size_t find(const std::string& name) const {
    return std::ranges::find(pipeline_, name, name_of) - pipeline_.begin();
  }

  void rename(std::string& input) {
    const size_t index = find(input);
    if (input == "source") {
      input = source_;
    } else if (index < pipeline_.size() && (places_[index] || !entered_[index])) {
      const size_t place = place_of(index);
      input = name_of(graph_.stages_[place]);
    }
  }

  SharedGraph& graph_;
  const std::vector<Value>& pipeline_;
  const std::string& source_;
  std::vector<std::optional<size_t>> places_;
  std::vector<bool> entered_;
};

std::vector<size_t> SharedGraph::add(const std::vector<Value>& pipeline, const std::string& source) {
  Merge merge(*this, pipeline, source);
  std::vector<size_t> places;
  for (size_t index = 0; index < pipeline.size(); ++index) places.push_back(merge.place_of(index));
  if (stages_.size() > kMostStages) {
    throw InputError({"--vary"}, fmt::format("this sweep needs over {} stages at once; take fewer values of the keys "
                                             "that are not a last detector's level",
                                             kMostStages));
  }
  return places;
}

}  // namespace sluice::tune
