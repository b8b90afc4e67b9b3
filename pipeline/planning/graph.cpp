#include <fmt/format.h>

#include <utility>

#include "sluice/pipeline/planning/steps.hpp"

namespace sluice {
namespace {

class GraphPlanner {
 public:
  GraphPlanner(PipelineSpec& spec, Plan& plan) : spec_(spec), plan_(plan), nodes_(spec.stages.size()) {}

  void run() {
    plan_.catalog.resize(nodes_.size());
    for (const StageSpec& stage : spec_.stages) names_.push_back(stage.settings.name);
    for (size_t number = 0; number < nodes_.size(); ++number) {
      check_common_keys(number);
      nodes_[number].is_detector = dynamic_cast<Detector*>(spec_.stages[number].component.get()) != nullptr;
    }
    for (size_t number = 0; number < nodes_.size(); ++number) visit(number);
  }

 private:
  struct Node {
    bool is_detector = false;
    bool visited = false;
    std::optional<size_t> output;
  };

  Checker checker(size_t number) { return {spec_.stages[number].typed, spec_.findings}; }

  void check_common_keys(size_t number) {
    const std::string& name = names_[number];
    Checker check = checker(number);
    if (name == "source" || name == "run" || name.starts_with('_') || name.find_first_of(".= ") != std::string::npos) {
      check.refuse(
          "name",
          fmt::format("'{}' cannot name a stage: `source`, `run`, a leading _ and any of '.= ' are reserved", name));
    } else if (!name.empty() && std::ranges::find(names_, name) != names_.begin() + static_cast<i64>(number)) {
      check.refuse("name", fmt::format("an earlier stage is also named '{}'; give each a name of its own", name));
    }
    if (spec_.stages[number].component) spec_.stages[number].component->check_keys(check);
    if (dynamic_cast<Transform*>(spec_.stages[number].component.get()) != nullptr) {
      check.refuse_if_typed("publish", "only detectors publish; this stage puts out a stream");
    }
  }

  // The edge that a stage reads, planning its producer first. Nothing, after a mistake here or upstream.
  std::optional<size_t> resolve_input(size_t number) {
    const std::string& input = spec_.stages[number].settings.input;
    Checker check = checker(number);
    if (check.faulty("input")) return std::nullopt;
    if (input == "source" || (input.empty() && number == 0))
      return plan_.edges.empty() ? std::nullopt : std::optional<size_t>(0);

    const size_t producer =
        input.empty() ? number - 1 : static_cast<size_t>(std::ranges::find(names_, input) - names_.begin());
    if (producer == names_.size()) {
      check.refuse("input", unknown_name("input", input, stream_names(number)));
    } else if (std::ranges::find(path_, producer) != path_.end()) {
      std::string cycle;
      for (auto step = std::ranges::find(path_, producer); step != path_.end(); ++step)
        cycle += names_[*step] + " reads ";
      check.refuse("input", "the stages form a cycle: " + cycle + names_[producer]);
    } else {
      visit(producer);
      if (nodes_[producer].is_detector) {
        check.refuse(
            "input",
            fmt::format("'{}' would read '{}', which gives candidates and not a stream; set its input to one of: {}",
                        names_[number], names_[producer], fmt::join(stream_names(number), ", ")));
      }
      return nodes_[producer].output;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::vector<std::string> stream_names(size_t except) const {
    std::vector<std::string> names{"source"};
    for (size_t number = 0; number < nodes_.size(); ++number) {
      if (number != except && !nodes_[number].is_detector && !names_[number].empty()) names.push_back(names_[number]);
    }
    return names;
  }

  void visit(size_t number) {
    if (std::exchange(nodes_[number].visited, true)) return;
    path_.push_back(number);
    const std::optional<size_t> input = resolve_input(number);
    path_.pop_back();
    if (input && spec_.stages[number].component) plan_stage(number, *input);
  }

  void plan_stage(size_t number, size_t input) {
    StageSpec& spec = spec_.stages[number];
    Checker check = checker(number);
    PlannedStage planned{.name = spec.settings.name,
                         .type = spec.type,
                         .label = spec.settings.name,
                         .number = static_cast<u32>(number),
                         .stage = std::move(spec.component),
                         .input = input,
                         .own_device = spec.settings.device,
                         .device_origin = check.origin("device"),
                         .budget = {spec.settings.budget, spec.settings.on_miss.value_or(spec_.run.on_miss)}};
    planned.transform = dynamic_cast<Transform*>(planned.stage.get());
    planned.detector = dynamic_cast<Detector*>(planned.stage.get());
    const PlannedEdge from = plan_.edges[input];
    plan_.catalog[number].stage = planned.name;
    if (planned.transform != nullptr) {
      auto [output, reach] = planned.transform->plan(from.stream, check);
      planned.reach = reach;
      planned.output = plan_.edges.size();
      nodes_[number].output = planned.output;
      plan_.edges.push_back(
          {.stream = std::move(output), .stride = from.stride * reach.stride, .lag = plan_.lookahead_of(planned)});
    } else {
      auto [fields, reach] = planned.detector->plan(from.stream, check);
      planned.reach = reach;
      plan_.catalog[number] = {planned.name, from.stream.axes, std::move(fields), spec.settings.publish};
    }
    plan_.stages.push_back(std::move(planned));
  }

  PipelineSpec& spec_;
  Plan& plan_;
  std::vector<Node> nodes_;
  std::vector<std::string> names_;
  std::vector<size_t> path_;  // the stages whose inputs are being resolved
};

}  // namespace

void plan_graph(PipelineSpec& spec, Plan& plan) {
  GraphPlanner(spec, plan).run();
}

}  // namespace sluice
