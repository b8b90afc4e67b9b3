// Plans and runs all the points of a sweep.
#pragma once

#include <set>

#include "sluice/config/variables.hpp"
#include "sluice/pipeline/settings/words.hpp"
#include "sluice/tools/common/reading.hpp"
#include "sluice/tools/tune/graph.hpp"
#include "sluice/tools/tune/scorer.hpp"

namespace sluice::tune {

inline auto is_among(std::set<std::string> keys) {
  return [keys = std::move(keys)](const Value& member) { return keys.contains(member.key); };
}

// A sweep publishes nothing, serves nothing, and keeps no pace.
inline void take_offline(Value& document) {
  std::erase_if(document.items, is_among({"sinks"}));
  erase_keys(document, "run", is_among({"budget", "on_miss", "wait"}));
  erase_keys(document, "run", [](const Value& member) { return is_service_key(member.key); });
  erase_keys(document, "source", is_among({"rate", "on_overload", "truth"}));
  erase_keys(document, "stages", is_among({"budget", "on_miss"}));
}

// Signals come much closer together here than they do in life. What dead time costs is measured on the background.
inline std::vector<Value> without_dead_time(std::vector<Value> stages) {
  for (Value& stage : stages) {
    if (same_word(member_of(stage, "type").text, "menu")) std::erase_if(stage.items, is_among({"dead_time", "bucket"}));
  }
  return stages;
}

// Copies of a stage share its mistakes.
inline InputError first_of_each_place(const InputError& error) {
  constexpr size_t kMostMistakes = 10;
  std::vector<Mistake> kept;
  for (const Mistake& mistake : error.mistakes()) {
    const auto is_alike = [&](const Mistake& other) {
      return other.cause == mistake.cause && other.origin.line == mistake.origin.line;
    };
    if (kept.size() < kMostMistakes && std::ranges::none_of(kept, is_alike)) kept.push_back(mistake);
  }
  return InputError(kept);
}

// What is read from a request before a sweep is planned.
struct SweepOptions {
  Value pipeline;                  // as its file has it
  Overrides overrides;             // without the injector's settings
  std::optional<Value> injection;  // an `inject` stage
  SignalOptions signal;
  Weights weights;
  Weights signal_weights;
  std::vector<FileUse> files;  // that the caller reads and writes
};

// Runs every point, in as few passes over the data as can be: one for each source that is described.
class Sweep : Immovable {
 public:
  // Plans them all. Throws an InputError.
  Sweep(const Request& request, const Points& points, const SweepOptions& options, Runner& runner)
      : request_(request), points_(points), options_(options), runner_(runner) {
    plan_passes(options.overrides, /*reads_signal=*/false);
    if (request.signal_inputs.empty()) return;
    Overrides overrides = options.overrides;
    overrides.inputs = request.signal_inputs;
    overrides.input_origin = {"--signal"};
    plan_passes(overrides, /*reads_signal=*/true);
  }

  [[nodiscard]] const LevelAxis& level_axis() const { return level_axis_; }
  [[nodiscard]] std::string describe() const {
    return fmt::format("{} in {}, with {} over the data.", counted(points_.size(), "setting"),
                       counted(stages_, "stage"),
                       passes_.size() == 1 ? "one pass" : fmt::format("{} passes", passes_.size()));
  }

  // Runs the passes, which can be done once. Throws if the request's `keep_going` stops one.
  std::vector<PointResult> run() {
    std::vector<PointResult> results(points_.size());
    bool is_stopped = false;
    const auto watch = [&](const Progress& progress) {
      is_stopped = is_stopped || !request_.keep_going(progress);
      return !is_stopped;
    };
    for (Pass& pass : passes_) {
      const Report report = runner_.execute(*pass.plan, {.warn = log_warning, .keep_going = watch});
      if (is_stopped) throw std::runtime_error("interrupted");  // so that no table is made of part of the data
      if (report.outcome == Outcome::bad_input) throw InputError(report.cause);
      if (report.outcome != Outcome::done) throw std::runtime_error(report.cause);
      warn_once(pass.scorer->fill_in(report, results));
      pass.plan.reset();
    }
    return results;
  }

 private:
  // The variants that have their source and run settings in common.
  struct Group {
    Value document;
    SharedGraph graph;
    std::vector<Variant> variants;
  };

  struct Pass {
    std::unique_ptr<Plan> plan;
    const Scorer* scorer;
  };

  // The points differ only in their level, loosest first.
  void add_variants(const std::vector<size_t>& points, const Value& base, bool reads_signal,
                    std::map<std::string, Group>& groups) const {
    Value document = base;
    apply_settings(document, points_.settings_at(points[0]));
    take_offline(document);
    if (member_of(document, "stages").kind != Value::Kind::list)
      throw InputError(document.origin, "the pipeline has no list of stages to tune");
    std::vector<Value> stages = document.find("stages")->items;
    std::erase_if(document.items, is_among({"stages"}));

    Variant variant{.points = points, .reads_signal = reads_signal};
    std::ranges::transform(stages, std::back_inserter(variant.names), stage_name);
    const auto swept = static_cast<size_t>(std::ranges::find(variant.names, level_axis_.stage) - variant.names.begin());
    if (points.size() > 1) {
      if (swept < stages.size() && !is_read(stages, swept)) variant.sweep = LevelSweep::of(stages[swept], level_axis_);
      if (!variant.sweep) {
        for (const size_t point : points) add_variants({point}, base, reads_signal, groups);
        return;
      }
      stages[swept] = variant.sweep->search();
    }

    Group& group = groups[document.spelling()];
    group.document = std::move(document);
    const auto add = [&](const std::string& source) {
      variant.stages = group.graph.add(variant.reads_signal ? without_dead_time(stages) : stages, source);
      variant.swept_stage = variant.sweep ? variant.stages[swept] : 0;
      group.variants.push_back(variant);
    };
    if (options_.injection) group.graph.add({*options_.injection});
    add("source");
    variant.reads_signal = true;
    if (options_.injection) add(stage_name(*options_.injection));
  }

  void plan_passes(const Overrides& overrides, bool reads_signal) {
    Value base = options_.pipeline;
    if (member_of(base, "farm").find("stages") != nullptr)
      warn_once("a sweep has one input, and leaves out the farm's stages");
    erase_keys(base, "farm", is_among({"stages"}));
    Findings findings;
    apply_overrides(base, overrides, findings.mistakes);
    if (const Value* source = base.find("source"); source != nullptr && names_rank(*source))
      throw InputError(source->origin,
                       "a sweep has one input, which all ranks share; name it with --input, without ${rank}");
    replace_variables(base, {}, findings.mistakes);
    // Early, since the traits of a plug-in's detector decide how its levels are swept.
    load_listed_plugins(member_of(base, "plugins").items, findings);
    findings.mistakes.throw_if_any();
    if (!reads_signal) level_axis_ = LevelAxis::find(points_, base);

    std::map<std::string, Group> groups;
    for (const std::vector<size_t>& series : level_axis_.series) add_variants(series, base, reads_signal, groups);
    for (auto& [spelling, group] : groups) {
      try {
        plan_pass(std::move(group), groups.size() > 1);
      } catch (const InputError& error) {
        throw first_of_each_place(error);
      }
    }
  }

  void plan_pass(Group group, bool is_one_of_several) {
    const bool reads_signal = group.variants[0].reads_signal;
    group.document.set({.kind = Value::Kind::list, .key = "stages", .items = group.graph.stages()});
    PipelineSpec spec = read_spec(group.document, {.files = options_.files});
    spec.run.timing = false;
    auto scorer = std::make_unique<Scorer>(std::move(group.variants), request_.background, options_.signal,
                                           reads_signal ? options_.signal_weights : options_.weights,
                                           options_.injection.has_value());
    Pass pass{nullptr, scorer.get()};
    spec.sinks.push_back({.component = std::move(scorer)});
    pass.plan = std::make_unique<Plan>(
        runner_.plan(std::move(spec), {.warn = [&](const std::string& warning) { warn_once(warning); },
                                       .cpu_only = options_.overrides.device == "cpu"}));

    const SourceInfo& source = pass.plan->source_info;
    if (source.live || (source.format == "simulate" && source.stream.frames() == kUnbounded))
      throw InputError("the pipeline's source never ends; give the background with --input");
    const auto reads_pipe = [](const FileUse& use) { return !use.written && is_pipe(use.path); };
    if (is_one_of_several && std::ranges::any_of(pass.plan->files, reads_pipe))
      throw InputError({"--vary"},
                       "each value of a `source` or `run` key reads the data again, which a pipe does not allow");
    if (request_.target && !reads_signal && !pass.scorer->knows_rate()) {
      throw InputError({"--target-rate"},
                       source.stream.has_axis("sample") && !pass.scorer->counts_frames()
                           ? "the sample period is unknown; give the source's `sample` axis a step and a unit"
                           : "the rate of frames is unknown; give --frame-rate, or a step for the source's `time`");
    }
    if (passes_.empty()) stages_ = group.graph.stages().size();
    passes_.push_back(std::move(pass));
  }

  void warn_once(const std::string& warning) {
    if (!warning.empty() && warnings_.insert(warning).second) log_warning(warning);
  }

  const Request& request_;
  const Points& points_;
  const SweepOptions& options_;
  Runner& runner_;
  LevelAxis level_axis_;
  std::vector<Pass> passes_;
  size_t stages_ = 0;  // of the first pass
  std::set<std::string> warnings_;
};

}  // namespace sluice::tune
