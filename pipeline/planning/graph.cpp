#include <fmt/format.h>

#include <numeric>
#include <utility>

#include "sluice/pipeline/planning/steps.hpp"
#include "sluice/pipeline/source_adapter.hpp"

namespace sluice {
namespace {

PlannedStage classify(Stage* stage) {
  PlannedStage kinds{.transform = dynamic_cast<Transform*>(stage),
                     .detector = dynamic_cast<Detector*>(stage),
                     .span_search = dynamic_cast<SpanSearch*>(stage),
                     .sifter = dynamic_cast<Sifter*>(stage),
                     .combiner = dynamic_cast<Combiner*>(stage)};
  kinds.finder = kinds.detector != nullptr ? static_cast<Finder*>(kinds.detector) : kinds.span_search;
  kinds.emitting = kinds.finder != nullptr ? static_cast<EmittingStage*>(kinds.finder) : kinds.sifter;
  return kinds;
}

class GraphPlanner {
 public:
  GraphPlanner(PipelineSpec& spec, Plan& plan) : spec_(spec), plan_(plan) {}

  void run() {
    const size_t amended = spec_.amend ? spec_.amended_stages : spec_.stages.size();
    add_source_adapter(amended);
    nodes_.resize(spec_.stages.size());
    plan_.catalog.resize(nodes_.size());
    for (const StageSpec& stage : spec_.stages) names_.push_back(stage.settings.name);
    for (size_t number = 0; number < nodes_.size(); ++number) {
      Stage* stage = spec_.stages[number].component.get();
      nodes_[number] = {stage != nullptr, classify(stage).emitting != nullptr};
      if (number != adapter_) check_common_keys(number);
    }
    if (!plan_.edges.empty()) {
      source_.output = 0;
      plan_.edges[0].stream.noise.powers_of_each_polarisation = plan_.edges[0].stream.time_bandwidth();
    }
    if (adapter_) {
      visit(*adapter_);
      source_ = nodes_[*adapter_];
    }
    for (size_t number = 0; number < amended; ++number) visit(number);
    if (spec_.amend) spec_.amend(spec_, plan_);
    for (size_t number = amended; number < nodes_.size(); ++number) visit(number);
    find_veto_cells(plan_);
  }

 private:
  struct Node {
    bool is_known = false;  // its type
    bool gives_candidates = false;
    bool visited = false;
    std::optional<size_t> output;                  // once it is planned: its edge, or its number if it gives candidates
    std::map<std::string, size_t> more_outputs{};  // their edges, by name
  };

  Checker checker(size_t number) { return {spec_.stages[number].typed, spec_.findings}; }

  // See SourceAdapter. It follows the amended stages, so it has the same number in a plan of those alone.
  void add_source_adapter(size_t number) {
    // With no stage nothing needs samples unpacked, but rows may be relayed to the stages of another run.
    if (plan_.edges.empty() || (spec_.stages.empty() && !plan_.edges[0].stream.table)) return;
    for (const SourceAdapter::Offer offer : SourceAdapter::offers()) {
      SourceAdapter::Keys keys = offer(plan_.edges[0].stream, spec_.run.on_gap == OnGap::mask);
      if (keys.empty()) continue;
      keys.insert({{"name", "_" + keys.at("type")}, {"input", "source"}});
      Value map{.origin = spec_.source.typed.map.origin};
      for (const auto& [key, text] : keys) map.set(Value::of_text(key, text, map.origin));
      spec_.stages.insert(spec_.stages.begin() + static_cast<i64>(number), read_stage(map, spec_.findings.mistakes));
      adapter_ = number;
      return;
    }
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
    if (nodes_[number].is_known && !nodes_[number].gives_candidates) {
      check.refuse_if_typed("publish", "only detectors publish; this stage puts out a stream");
    }
  }

  // What a stage with one input reads.
  NamedInput usual_input(size_t number) {
    if (const Stage* stage = spec_.stages[number].component.get()) {
      if (const std::optional<NamedInput> named = stage->main_input()) return *named;
    }
    const std::string& typed = spec_.stages[number].settings.input;
    if (!typed.empty()) return {typed, "input"};
    if (adapter_ == number - 1) --number;
    return {number == 0 ? "source" : names_[number - 1], "input"};
  }

  // The output that a stage reads, planning its producer first. Nothing, after a mistake here or upstream.
  std::optional<size_t> resolve_input(size_t number, const NamedInput& input, bool wants_candidates) {
    Checker check = checker(number);
    if (check.faulty("input")) return std::nullopt;
    if (input.name == "source" && plan_.edges.empty()) return std::nullopt;  // there is no telling what it gives
    if (input.name == "source")
      return suits(number, input, wants_candidates, source_.gives_candidates) ? source_.output : std::nullopt;

    const std::string stage = input.name.substr(0, input.name.find('.'));
    // By place where it can be, since two stages may wrongly have one name.
    const size_t producer = number > 0 && (input.name == names_[number - 1] || stage == names_[number - 1])
                                ? number - 1
                                : static_cast<size_t>(std::ranges::find(names_, stage) - names_.begin());
    if (producer == names_.size()) {
      check.refuse(input.key,
                   InputError(input.origin, unknown_name("input", input.name, input_names(number, wants_candidates))));
    } else if (std::ranges::find(path_, producer) != path_.end()) {
      std::string cycle;
      for (auto step = std::ranges::find(path_, producer); step != path_.end(); ++step)
        cycle += names_[*step] + " reads ";
      check.refuse(input.key, InputError(input.origin, "the stages form a cycle: " + cycle + names_[producer]));
    } else {
      visit(producer);
      if (nodes_[producer].is_known && suits(number, input, wants_candidates, nodes_[producer].gives_candidates))
        return output_of(producer, input, check);
    }
    return std::nullopt;
  }

  std::optional<size_t> output_of(size_t producer, const NamedInput& input, Checker& check) const {
    const Node& node = nodes_[producer];
    if (!node.output || input.name == names_[producer]) return node.output;
    if (node.more_outputs.contains(input.name)) return node.more_outputs.at(input.name);
    std::vector<std::string> names{names_[producer]};
    for (const auto& [name, edge] : node.more_outputs) names.push_back(name);
    check.refuse(input.key, InputError(input.origin, unknown_name("input", input.name, names)));
    return std::nullopt;
  }

  bool suits(size_t number, const NamedInput& input, bool wants_candidates, bool gives_candidates) {
    if (wants_candidates == gives_candidates || !nodes_[number].is_known) return true;
    const std::vector<std::string> names = input_names(number, wants_candidates);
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
  [[nodiscard]] std::vector<std::string> input_names(size_t reader, bool wants_candidates) const {
    std::vector<std::string> names(wants_candidates == source_.gives_candidates ? 1 : 0, "source");
    for (size_t number = 0; number < nodes_.size(); ++number) {
      const std::string& name = names_[number];
      if (number != reader && nodes_[number].gives_candidates == wants_candidates && !name.empty() &&
          !name.starts_with('_')) {
        names.push_back(name);
      }
    }
    return names;
  }

  void visit(size_t number) {
    if (std::exchange(nodes_[number].visited, true)) return;
    Stage* stage = spec_.stages[number].component.get();
    PlannedStage planned = classify(stage);
    const std::vector<NamedInput> named =
        planned.combiner != nullptr ? planned.combiner->inputs(usual_input(number)) : std::vector{usual_input(number)};
    const std::span<SideInput> sides = stage != nullptr ? stage->side_inputs() : std::span<SideInput>();
    std::vector<size_t> inputs;
    path_.push_back(number);
    for (const NamedInput& input : named) {
      if (const auto output = resolve_input(number, input, planned.sifter != nullptr)) inputs.push_back(*output);
      planned.reads.push_back(input.name);
    }
    for (const SideInput& side : sides) {
      if (const auto edge = resolve_input(number, side.name, /*wants_candidates=*/false))
        planned.sides.push_back({*edge});
      planned.reads.push_back(side.name.name);
    }
    path_.pop_back();
    if (stage != nullptr && inputs.size() == named.size() && planned.sides.size() == sides.size())
      plan_stage(number, std::move(planned), named, inputs);
  }

  void plan_stage(size_t number, PlannedStage planned, const std::vector<NamedInput>& named,
                  const std::vector<size_t>& inputs) {
    StageSpec& spec = spec_.stages[number];
    Checker check = checker(number);
    plan_.catalog[number].stage = planned.label = planned.name = spec.settings.name;
    planned.type = spec.type;
    planned.number = static_cast<u32>(number);
    planned.stage = std::move(spec.component);
    planned.own_device = spec.settings.device;
    planned.device_origin = check.origin("device");
    planned.budget = {spec.settings.budget, spec.settings.on_miss.value_or(spec_.run.on_miss)};
    if (planned.sifter != nullptr) {
      planned.input = kNoEdge;
      for (const size_t feeder : inputs) planned.feeders.push_back(static_cast<u32>(feeder));
      describe_sides(plan_, planned, plan_.catalog[inputs[0]].stride);
      Schema schema = plan_sifter(plan_, planned, named, check);
      plan_sides(plan_, planned, check);
      return add_emitting(std::move(planned), std::move(schema));
    }
    planned.input = inputs[0];
    if (!takes(planned, plan_.edges[planned.input].stream, check)) return;
    describe_sides(plan_, planned, plan_.edges[planned.input].stride);
    planned.transform != nullptr ? plan_transform(std::move(planned), check) : plan_finder(std::move(planned), check);
  }

  static bool takes(const PlannedStage& planned, const StreamInfo& input, Checker& check) {
    const auto refuse = [&](std::string_view wanted, std::string_view advice) {
      check.refuse("type",
                   fmt::format("{} needs {}, and its input is {}{}", planned.type, wanted, input.describe(), advice));
      return false;
    };
    if (planned.stage->takes_table()) return input.table || refuse("a table", "");
    if (input.table) return refuse("samples", "");
    return !input.complex || planned.stage->takes_complex() ||
           refuse("real samples", "; put intensity or spectrum before it");
  }

  void plan_transform(PlannedStage planned, Checker& check) {
    Transform::Description description = planned.transform->plan(plan_.edges[planned.input].stream, check);
    Node& node = nodes_[planned.number];
    planned.skipped_because = description.skipped_because;
    if (!planned.skipped_because.empty()) {
      node.output = planned.input;
      return plan_.skipped.push_back(std::move(planned));
    }
    planned.reach = description.reach;
    planned.traits = planned.stage->traits();
    // With 16 bits or fewer, later stages would choose float32 for what the type says is to be float64.
    description.output.int32_bits = spec_.run.fuses_steps ? std::clamp<u64>(description.bits, 17, 32) : 32;
    for (Transform::FurtherOutput& output : description.more_outputs) {
      planned.reach.batch = std::lcm(planned.reach.batch, output.decimation);
      output.stream.int32_bits = 32;
    }
    plan_sides(plan_, planned, check);
    add_outputs(plan_, planned, std::move(description));
    node.output = planned.output;
    for (const PlannedOutput& output : std::span(planned.outputs).subspan(1))
      node.more_outputs[plan_.edges[output.edge].name] = output.edge;
    plan_.stages.push_back(std::move(planned));
  }

  void plan_finder(PlannedStage planned, Checker& check) {
    const PlannedEdge& input = plan_.edges[planned.input];
    auto [fields, reach, axes, width_field, locator] = planned.finder->plan(input.stream, check);
    if (input.column && locator) {
      planned.locator = locator;
      width_field = fields.size();
      const auto is_free = [&own = fields](const std::string& name) {
        return std::ranges::count(own, name, &Field::name) == 0;
      };
      const std::vector<std::string>& names = input.column->names;
      fields.push_back({*std::find_if(names.begin(), names.end() - 1, is_free)});
    }
    planned.reach = reach;
    planned.reach.to_edges = true;
    planned.traits = planned.stage->traits();
    plan_sides(plan_, planned, check);
    Schema schema{.axes = axes.empty() ? input.stream.axes : axes,
                  .fields = std::move(fields),
                  .start_mjd = input.stream.start_mjd,
                  .metadata = input.stream.metadata,
                  .width_field = width_field,
                  .widest = planned.locator ? input.column->values.back() : 1,
                  .stride = input.stride,
                  .lookahead = plan_.lookahead_of(planned),
                  .observations = plan_.source_info.observations};
    add_emitting(std::move(planned), std::move(schema));
  }

  void add_emitting(PlannedStage planned, Schema schema) {
    for (Field& field : std::exchange(schema.fields, {})) add_field(schema.fields, std::move(field));
    schema.stage = planned.name;
    schema.published = spec_.stages[planned.number].settings.publish;
    plan_.catalog[planned.number] = std::move(schema);
    nodes_[planned.number].output = planned.number;
    plan_.stages.push_back(std::move(planned));
  }

  PipelineSpec& spec_;
  Plan& plan_;
  Node source_;                    // what `source` names
  std::optional<size_t> adapter_;  // its number
  std::vector<Node> nodes_;
  std::vector<std::string> names_;
  std::vector<size_t> path_;  // the stages whose inputs are being resolved
};

}  // namespace

void plan_graph(PipelineSpec& spec, Plan& plan) {
  GraphPlanner(spec, plan).run();
}

}  // namespace sluice
