#include <fmt/format.h>

#include <utility>

#include "sluice/pipeline/planning/sifters.hpp"
#include "sluice/pipeline/planning/steps.hpp"

namespace sluice {
namespace {

class GraphPlanner {
 public:
  GraphPlanner(PipelineSpec& spec, Plan& plan) : spec_(spec), plan_(plan) {}

  void run() {
    const size_t own_stages = spec_.stages.size();
    if (spec_.ranks) std::ranges::move(spec_.farm_stages, std::back_inserter(spec_.stages));
    const size_t typed_stages = spec_.stages.size();
    const bool widens = add_widening();
    nodes_.resize(spec_.stages.size());
    plan_.catalog.resize(nodes_.size());
    for (const StageSpec& stage : spec_.stages) names_.push_back(stage.settings.name);
    for (size_t number = 0; number < nodes_.size(); ++number) {
      const Stage* stage = spec_.stages[number].component.get();
      nodes_[number].is_known = stage != nullptr;
      nodes_[number].is_sifter = dynamic_cast<const Sifter*>(stage) != nullptr;
      nodes_[number].gives_candidates = nodes_[number].is_sifter || dynamic_cast<const Detector*>(stage) != nullptr;
      if (!widens || number + 1 < nodes_.size()) check_common_keys(number);
    }
    if (!plan_.edges.empty()) {
      source_edge_ = 0;
      plan_.edges[0].stream.noise.powers_of_each_polarisation = plan_.edges[0].stream.time_bandwidth();
    }
    if (widens) {
      visit(nodes_.size() - 1);
      source_edge_ = nodes_.back().output;
    }
    for (size_t number = 0; number < own_stages; ++number) visit(number);
    if (spec_.ranks) plan_across_ranks(own_stages, typed_stages);
  }

 private:
  struct Node {
    bool is_known = false;  // its type
    bool is_sifter = false;
    bool gives_candidates = false;
    bool visited = false;
    std::optional<size_t> output;  // once it is planned: its edge, or its number if it gives candidates
  };

  Checker checker(size_t number) { return {spec_.stages[number].typed, spec_.findings}; }

  // The ranks' candidates get one more axis, the last, and the farm's stages read them so.
  void plan_across_ranks(size_t first, size_t end) {
    for (PlannedStage& stage : plan_.stages) {
      stage.is_relayed = true;
      if (stage.transform != nullptr) continue;
      std::vector<Axis>& axes = plan_.catalog[stage.number].axes;
      if (std::ranges::count(axes, spec_.farm.axis, &Axis::name) != 0) {
        Checker(spec_.typed_farm, spec_.findings)
            .refuse("axis",
                    fmt::format("the candidates of '{}' have an axis '{}' already", stage.name, spec_.farm.axis));
      }
      axes.push_back({.name = spec_.farm.axis, .length = *spec_.ranks});
    }
    for (size_t number = first; number < end; ++number) {
      if (!nodes_[number].is_known || nodes_[number].is_sifter) continue;
      nodes_[number] = {.visited = true};
      checker(number).refuse("type", "it reads samples, which stay on their ranks; a farm's stages read candidates");
    }
    for (size_t number = first; number < end; ++number) visit(number);
    for (PlannedStage& stage : plan_.stages) stage.is_across_ranks = !stage.is_relayed;
  }

  // Packed samples, and lost ones, need a stage between the source and all others. It is numbered last.
  bool add_widening() {
    const bool masks = spec_.run.on_gap == OnGap::mask;
    if (plan_.edges.empty() || spec_.stages.empty() || (!masks && !plan_.edges[0].stream.packing)) return false;
    Value map{.origin = spec_.source.typed.map.origin};
    for (const auto& [key, text] :
         {std::pair{"type", "widen"}, {"name", "_widen"}, {"input", "source"}, {"floats", masks ? "true" : "false"}}) {
      map.set(Value::of_text(key, text, map.origin));
    }
    spec_.stages.push_back(read_stage(map, spec_.findings.mistakes));
    return true;
  }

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

  // What a stage with one input reads.
  NamedInput usual_input(size_t number) {
    const std::string& typed = spec_.stages[number].settings.input;
    if (!typed.empty()) return {typed, "input"};
    return {number == 0 ? "source" : names_[number - 1], "input"};
  }

  // The output that a stage reads, planning its producer first. Nothing, after a mistake here or upstream.
  std::optional<size_t> resolve_input(size_t number, const NamedInput& input) {
    Checker check = checker(number);
    if (check.faulty("input")) return std::nullopt;
    if (input.name == "source") return suits(number, input, /*gives_candidates=*/false) ? source_edge_ : std::nullopt;

    // By place where it can be, since two stages may wrongly have one name.
    const size_t producer = number > 0 && input.name == names_[number - 1]
                                ? number - 1
                                : static_cast<size_t>(std::ranges::find(names_, input.name) - names_.begin());
    if (producer == names_.size()) {
      check.refuse(input.key, InputError(input.origin, unknown_name("input", input.name, input_names(number))));
    } else if (std::ranges::find(path_, producer) != path_.end()) {
      std::string cycle;
      for (auto step = std::ranges::find(path_, producer); step != path_.end(); ++step)
        cycle += names_[*step] + " reads ";
      check.refuse(input.key, InputError(input.origin, "the stages form a cycle: " + cycle + names_[producer]));
    } else {
      visit(producer);
      if (nodes_[producer].is_known && suits(number, input, nodes_[producer].gives_candidates))
        return nodes_[producer].output;
    }
    return std::nullopt;
  }

  bool suits(size_t number, const NamedInput& input, bool gives_candidates) {
    if (nodes_[number].is_sifter == gives_candidates || !nodes_[number].is_known) return true;
    const std::vector<std::string> names = input_names(number);
    const std::string advice =
        names.empty() ? "put a detector before it" : fmt::format("set its input to one of: {}", fmt::join(names, ", "));
    checker(number).refuse(
        input.key,
        InputError(
            input.origin,
            fmt::format("'{}' would read '{}', which gives {}; {}", names_[number], input.name,
                        gives_candidates ? "candidates and not a stream" : "a stream and not candidates", advice)));
    return false;
  }

  // Those that this stage could read.
  [[nodiscard]] std::vector<std::string> input_names(size_t reader) const {
    std::vector<std::string> names(nodes_[reader].is_sifter ? 0 : 1, "source");
    for (size_t number = 0; number < nodes_.size(); ++number) {
      const std::string& name = names_[number];
      if (number != reader && nodes_[number].gives_candidates == nodes_[reader].is_sifter && !name.empty() &&
          !name.starts_with('_')) {
        names.push_back(name);
      }
    }
    return names;
  }

  void visit(size_t number) {
    if (std::exchange(nodes_[number].visited, true)) return;
    Stage* stage = spec_.stages[number].component.get();
    auto* combiner = dynamic_cast<Combiner*>(stage);
    const std::vector<NamedInput> named =
        combiner != nullptr ? combiner->inputs(usual_input(number)) : std::vector{usual_input(number)};
    std::vector<size_t> inputs;
    path_.push_back(number);
    for (const NamedInput& input : named) {
      if (const std::optional<size_t> output = resolve_input(number, input)) inputs.push_back(*output);
    }
    path_.pop_back();
    if (inputs.size() == named.size() && stage != nullptr) plan_stage(number, named, inputs);
  }

  void plan_stage(size_t number, const std::vector<NamedInput>& named, const std::vector<size_t>& inputs) {
    const size_t input = inputs[0];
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
    for (const NamedInput& read : named) planned.reads.push_back(read.name);
    planned.transform = dynamic_cast<Transform*>(planned.stage.get());
    planned.detector = dynamic_cast<Detector*>(planned.stage.get());
    planned.sifter = dynamic_cast<Sifter*>(planned.stage.get());
    plan_.catalog[number].stage = planned.name;
    if (planned.sifter != nullptr) {
      planned.input = kNoEdge;
      for (const size_t feeder : inputs) planned.feeders.push_back(static_cast<u32>(feeder));
      Schema schema = plan_sifter(plan_, planned, named, check);
      return add_finder(std::move(planned), std::move(schema));
    }
    if (plan_.edges[input].stream.complex && !planned.stage->takes_complex()) {
      return check.refuse("type",
                          fmt::format("{} needs real samples, and its input is {}; put intensity or spectrum before it",
                                      spec.type, plan_.edges[input].stream.describe()));
    }
    planned.transform != nullptr ? plan_transform(std::move(planned), check) : plan_detector(std::move(planned), check);
  }

  void plan_transform(PlannedStage planned, Checker& check) {
    PlannedEdge edge = plan_.edges[planned.input];
    edge.stream.width_tags.reset();  // no arithmetic keeps them
    auto [output, reach, skipped_because] = planned.transform->plan(edge.stream, check);
    nodes_[planned.number].output = skipped_because.empty() ? plan_.edges.size() : planned.input;
    if (!skipped_because.empty())
      return plan_.skipped.push_back({planned.name, planned.type, planned.number, skipped_because, planned.reads});
    planned.reach = reach;
    planned.output = plan_.edges.size();
    edge.stream = std::move(output);
    edge.lag = plan_.lookahead_of(planned);
    const auto extend = [&](u64& source_frames, u64 frames) {
      source_frames = saturating_add(source_frames, saturating_mul(frames, edge.stride));
    };
    extend(edge.made_from.history, reach.to_edges ? 0 : reach.history);
    extend(edge.made_from.lookahead, reach.to_edges ? reach.stride - 1 : reach.lookahead);
    edge.stride = saturating_mul(edge.stride, reach.stride);
    edge.reaches.insert(edge.reaches.begin(), reach);
    plan_.edges.push_back(std::move(edge));
    plan_.stages.push_back(std::move(planned));
  }

  void plan_detector(PlannedStage planned, Checker& check) {
    const StreamInfo& input = plan_.edges[planned.input].stream;
    auto [fields, reach, axes, width_field] = planned.detector->plan(input, check);
    // One with axes of its own works its values out, and they bear no tags.
    planned.reports_tags = input.width_tags && axes.empty();
    const u64 widest = planned.reports_tags ? input.width_tags->widths.back() : 1;
    if (planned.reports_tags) {
      width_field = fields.size();
      fields.push_back({std::ranges::count(fields, "width", &Field::name) == 0 ? "width" : "boxcar"});
    }
    planned.reach = reach;
    planned.reach.to_edges = true;
    const u64 stride = plan_.edges[planned.input].stride;
    const u64 lookahead = plan_.lookahead_of(planned);
    add_finder(std::move(planned), {.axes = axes.empty() ? input.axes : axes,
                                    .fields = std::move(fields),
                                    .start_mjd = input.start_mjd,
                                    .metadata = input.metadata,
                                    .width_field = width_field,
                                    .widest = widest,
                                    .stride = stride,
                                    .lookahead = lookahead});
  }

  void add_finder(PlannedStage planned, Schema schema) {
    schema.stage = planned.name;
    schema.published = spec_.stages[planned.number].settings.publish;
    plan_.catalog[planned.number] = std::move(schema);
    nodes_[planned.number].output = planned.number;
    plan_.stages.push_back(std::move(planned));
  }

  PipelineSpec& spec_;
  Plan& plan_;
  std::optional<size_t> source_edge_;  // what `source` names
  std::vector<Node> nodes_;
  std::vector<std::string> names_;
  std::vector<size_t> path_;  // the stages whose inputs are being resolved
};

}  // namespace

void plan_graph(PipelineSpec& spec, Plan& plan) {
  GraphPlanner(spec, plan).run();
}

}  // namespace sluice
