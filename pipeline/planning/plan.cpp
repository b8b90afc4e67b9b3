#include "sluice/pipeline/annotation.hpp"
#include "sluice/pipeline/bands.hpp"
#include "sluice/pipeline/frame_tap.hpp"
#include "sluice/pipeline/planning/steps.hpp"
#include "sluice/pipeline/source_preview.hpp"
#include "sluice/pipeline/system/machine.hpp"

namespace sluice {
namespace {

// A sum of the whole stream never forgets, but bridging takes time, and a sender can jump by any amount.
constexpr u64 kLongestGapInEndlessSum = u64{1} << 16U;

void check_run_settings(PipelineSpec& spec) {
  Checker check(spec.typed_run, spec.findings);
  for (const u64 core : spec.run.cores) {
    if (!may_run_on(core)) check.refuse("cores", "this process may not run on core " + std::to_string(core));
  }
  const auto has_budget = [](const StageSpec& stage) { return stage.settings.budget.has_value(); };
  if (!spec.run.timing && (spec.run.budget || std::ranges::any_of(spec.stages, has_budget))) {
    check.refuse("timing", "budgets cannot be kept without timing");
  }
}

void plan_overload(const SourceSettings& settings, SourceInfo& source, Checker& check) {
  source.on_overload = settings.on_overload.value_or(source.on_overload);
  if (!source.live && source.on_overload != OnOverload::hold)
    check.refuse("on_overload", "only a live or paced source can drop frames; this one waits for the trigger");
}

void plan_observations(const PipelineSpec& spec, SourceInfo& source) {
  StreamInfo& stream = source.stream;
  if (!source.observations) source.observations = std::make_shared<Observations>();
  Observations& observations = *source.observations;
  observations.typed = spec.source_settings.pointing;
  // A recording may have brought the first already.
  const std::shared_ptr<const Observation> first = observations.at({});
  observations.begin(first->start_mjd ? *first
                                      : Observation{{}, stream.start_mjd, Pointing::in_metadata(stream.metadata)});
  observations.typed.write_to(stream.metadata);
  if (spec.run.annotate && source.live && !observations.brings_dates)
    stream.metadata.try_emplace(kRunToken, make_run_token());
}

// A tap's memory depends on the size and number of blocks, so this follows their sizing.
void plan_taps(PipelineSpec& spec, Plan& plan) {
  for (size_t index = 0; index < plan.sinks.size(); ++index) {
    FrameTap* tap = plan.sinks[index]->frame_tap();
    if (tap == nullptr) continue;
    Checker check(spec.sinks[index].typed, spec.findings);
    if (tap->reads_samples() && plan.source_info.stream.has_holes) {
      check.refuse("type", "it cannot keep frames with missing parts");
      continue;
    }
    const u64 bytes = tap->plan_frames(plan, check);
    plan.sink_memory = saturating_add(plan.sink_memory, bytes);
    plan.memory.on(Side::host) = saturating_add(plan.memory.on(Side::host), bytes);
  }
  spec.findings.mistakes.throw_if_any();
}

// The samples can stay in their file if one search is all that reads them.
void plan_bands(Plan& plan) {
  const auto reads_source = [](const PlannedStage& stage) { return stage.reads_edge(0); };
  const auto taps_samples = [](const auto& sink) { return sink->frame_tap() && sink->frame_tap()->reads_samples(); };
  if (std::ranges::count_if(plan.stages, reads_source) != 1 || std::ranges::any_of(plan.sinks, taps_samples)) return;
  const PlannedStage& reader = *std::ranges::find_if(plan.stages, reads_source);
  SpanSearch* search = reader.span_search;
  auto* source = dynamic_cast<BandSource*>(plan.source.get());
  if (search == nullptr || source == nullptr || reader.has_more_ports() || !reader.absorbed.empty()) return;
  if (!search->wants_bands() || !source->keep_samples(plan.threads())) return;
  search->read_from(*source);
  plan.source_info.has_samples = false;
}

void offer_candidates(Sink& sink, const Plan& plan, Checker& check) {
  sink.note_source(plan.source_info.stream);
  for (const Schema& schema : plan.catalog) {
    if (schema.published) check.attempt("type", [&] { sink.accept(schema); });
  }
}

// On the CPU `wait: resident` merely spins, so that the same file runs on a laptop.
void check_resident(const PipelineSpec& spec, const Plan& plan) {
  const auto& gpu = plan.devices.on(Side::accelerator);
  if (spec.run.wait != Wait::resident || !gpu || !gpu->is_gpu()) return;
  const auto on_gpu = [](const PlannedStage& stage) { return stage.side() == Side::accelerator; };
  const PlannedStage& first = *std::ranges::find_if(plan.stages, on_gpu);
  if (std::ranges::count_if(plan.stages, on_gpu) != 1 || first.needs.mailbox_bytes == 0 || first.input != 0 ||
      plan.source_info.lends_on_device) {
    throw InputError(
        spec.typed_run.origin_of("wait"),
        "wait: 'resident' needs the GPU's only work to be a window_sum fused with max_find (count 1) or local_max, on "
        "the source's 8- or 16-bit frames of two axes, with a window up to 16 x 16 that leaves 8 x 16 sums or more. "
        "Stages with budgets fuse only under 'fuse: true'. Otherwise use 'spin'");
  }
}

}  // namespace

// A spinning source and publisher each need a core. A kernel's thread that shared one would stall for milliseconds.
u64 Plan::threads() const {
  const u64 spinning = never_sleeps(run.wait) ? 2 : 0;
  return run.threads.value_or(std::max(usable_cores(), spinning + 1) - spinning);
}

u64 Plan::longest_masked_gap() const {
  u64 longest = 0;
  for (const PlannedStage& stage : stages) {
    if (run.on_gap != OnGap::mask || stage.finder == nullptr) continue;
    u64 frames = stage.reach.overlap();
    for (const Reach& reach : edges[stage.input].reaches)
      frames = reach.stride == kUnbounded
                   ? kLongestGapInEndlessSum
                   : saturating_add(saturating_mul(frames, reach.stride), reach.history + reach.last_input_for(0));
    longest = std::max(longest, frames);
  }
  return longest;
}

Plan plan_pipeline(PipelineSpec spec, const PlanOptions& options, ChooseDevice choose_device) {
  Plan plan;
  spec.findings.warn_now = options.warn;
  if (spec.source.component) {
    Checker check(spec.source.typed, spec.findings);
    if (std::optional<SourceInfo> info = spec.source.component->plan(check)) {
      plan.source_info = std::move(*info);
      plan_overload(spec.source_settings, plan.source_info, check);
      plan_observations(spec, plan.source_info);
      plan.edges.push_back({.stream = plan.source_info.stream});
      plan.edges[0].stream.noise.preview = std::make_shared<SourcePreview>(
          SourcePreview{std::make_shared<FirstFrames>(plan.source_info.stream), spec.source.component.get()});
    }
    plan.source = std::move(spec.source.component);
  }
  plan_graph(spec, plan);
  const bool stages_are_sound = spec.findings.mistakes.size() == 0;
  for (Configured<Sink>& sink : spec.sinks) {
    if (!sink.component) continue;
    Checker check(sink.typed, spec.findings);
    sink.component->plan(check);
    if (stages_are_sound) offer_candidates(*sink.component, plan, check);
    plan.sinks.push_back(std::move(sink.component));
  }
  check_run_settings(spec);
  spec.findings.check_file_uses();
  if (spec.findings.mistakes.size() == 0 && !plan.sinks.empty() &&
      std::ranges::none_of(plan.catalog, &Schema::published)) {
    spec.findings.warnings.emplace_back("no detector publishes, so there will be no candidates");
  }
  for (const std::string& warning : spec.findings.warnings) options.warn(warning);
  spec.findings.mistakes.throw_if_any();

  plan.run = spec.run;
  plan.farm = spec.farm;
  plan.budget = {spec.run.budget, spec.run.on_miss};
  plan.writes_standard_output =
      std::ranges::any_of(spec.findings.files, [](const FileUse& use) { return use.written && use.path == "-"; });
  place_stages(spec, options, choose_device, plan);
  fuse_stages(plan);
  if (options.allows_bands) plan_bands(plan);
  size_buffers(spec, plan);
  check_resident(spec, plan);
  if (options.resize) options.resize(plan);
  plan.document = std::move(spec.document);
  plan.files = spec.findings.files;
  plan_taps(spec, plan);
  return plan;
}

}  // namespace sluice
