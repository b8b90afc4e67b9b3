#include "sluice/pipeline/control/auto_device.hpp"

#include <fmt/format.h>

#include "sluice/kernels/spectrum/fft.hpp"
#include "sluice/pipeline/control/run.hpp"
#include "sluice/pipeline/control/stand_in_source.hpp"
#include "sluice/pipeline/system/machine.hpp"

namespace sluice {
namespace {

constexpr u64 kTinyInput = u64{32} << 20U;  // measuring would take about as long as the run
constexpr double kGpuStartSeconds = 1;      // a context, locked memory and the trials, with some to spare
constexpr u64 kBeyondCache = u64{256} << 20U;
constexpr u64 kSampleBytes = u64{256} << 10U;
constexpr double kHeadroom = 2;      // a trial shows the median; bursts and the tail need more
constexpr double kClearLead = 1.05;  // anything less is noise

// Runs the spec's stages for a few milliseconds on copies of `sample`, which fill one block or `spread_bytes`.
Report run_trial(Form form, const PipelineSpec& original, const SourceInfo& info, std::span<const std::byte> sample,
                 const PlanOptions& options, bool one_at_a_time, u64 spread_bytes) {
  Value document{.kind = Value::Kind::map};
  for (const char* section : {"stages", "run"}) {
    if (const Value* value = original.document.find(section)) document.set(*value);
  }
  PipelineSpec spec = read_spec(document);
  spec.findings = {};
  const SourceInfo lent{.stream = info.stream, .format = "trial", .lent_bytes = sample.size()};
  spec.source.component = std::make_unique<StandInSource>(lent);
  spec.run.device =
      std::array{DeviceChoice::cpu, DeviceChoice::gpu, DeviceChoice::hybrid}.at(static_cast<size_t>(form));
  spec.run.timing = true;
  spec.run.slots = spec.run.in_flight + 1;
  if (one_at_a_time && !spec.run.block) spec.run.block = 1;

  Plan plan = make_plan(std::move(spec), {.find_gpu = options.find_gpu});
  plan.budget = {};
  for (PlannedStage& stage : plan.stages) stage.budget = {};
  const u64 block_bytes = plan.block_frames * info.stream.frame_bytes();
  const u64 bytes = std::max<u64>(spread_bytes / block_bytes, 1) * block_bytes;
  const Memory memory = plan.consumer().allocate_shared(bytes);
  for (u64 at = 0; at < bytes; at += sample.size())
    std::copy_n(sample.begin(), std::min<u64>(sample.size(), bytes - at), memory.get() + at);
  // It lends its blocks again and again: flat out, or with time for each to get through alone.
  plan.source = std::make_unique<StandInSource>(lent, [&](BlockWriter& writer) {
    const Clock::time_point end = Clock::now() + std::chrono::milliseconds(10);
    for (u64 sent = 0; (sent < 3 || Clock::now() < end) && !writer.stopping(); ++sent) {
      writer.lend(memory.get() + (sent * block_bytes % bytes), plan.block_frames, Clock::now());
      if (one_at_a_time) writer.wait_until_drained();
    }
  });
  return run_plan(plan);
}

// Nothing if the stages cannot run in that form.
std::optional<Trial> try_form(Form form, const PipelineSpec& spec, const SourceInfo& source,
                              std::span<const std::byte> sample, const PlanOptions& options, u64 spread_bytes = 0) {
  try {
    const Report flat_out = run_trial(form, spec, source, sample, options, /*one_at_a_time=*/false, spread_bytes);
    if (flat_out.outcome != Outcome::done) return std::nullopt;
    Trial trial{form, static_cast<double>(flat_out.frames.processed) / seconds_in(flat_out.wall)};
    if (source.live)
      trial.latency = run_trial(form, spec, source, sample, options, /*one_at_a_time=*/true, 0).end_to_end.p50;
    return trial;
  } catch (const std::runtime_error&) {  // as when its buffers do not fit, or a shared GPU is full
    return std::nullopt;
  }
}

std::string describe(const std::vector<Trial>& trials, bool with_latency) {
  std::vector<std::string> results;
  for (const Trial& trial : trials) {
    results.push_back(fmt::format("{} {}frames/s{}", enum_name(trial.form), format_rate(trial.frames_per_second),
                                  with_latency ? " and " + format_duration(trial.latency) : ""));
  }
  return fmt::format("measured {}", fmt::join(results, ", "));
}

template <class Merit>
Form best_by(const std::vector<Trial>& trials, const Merit& merit) {
  const Trial* best = &trials.front();
  for (const Trial& trial : trials) best = merit(trial) > kClearLead * merit(*best) ? &trial : best;
  return best->form;
}

// The source's first frames if it can show them, since the work depends on how much fires. Otherwise zeros.
std::vector<std::byte> sample_of(Plan& plan) {
  const u64 frame_bytes = plan.source_info.stream.frame_bytes();
  std::vector<std::byte> sample(ceil_to(kSampleBytes, frame_bytes));
  if (const u64 frames = plan.source->preview(sample); frames != 0) sample.resize(frames * frame_bytes);
  return sample;
}

// Returns the reason, if a stage needs FFTs and the GPU has none. A driver does not bring cuFFT with it.
std::optional<std::string> why_no_gpu_ffts(const Plan& plan) {
  const auto uses_fft = [](const PlannedStage& stage) { return stage.traits.uses_fft; };
  if (std::ranges::none_of(plan.stages, uses_fft)) return std::nullopt;
  try {
    plan_fft({.type = SampleType::float32, .complex = true, .length = 64, .gpu_batch_pairs = 64}, /*on_gpu=*/true);
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return std::nullopt;
}

Decision choose_by_preference(Preference preference, const Plan& plan, LazyGpu& gpu) {
  if (!gpu.get().device) return {Form::cpu, "auto: no GPU, as " + gpu.get().why_none};
  if (const auto why = why_no_gpu_ffts(plan)) return {Form::cpu, "auto: no FFTs on the GPU: " + *why};
  return {Form::gpu, preference == Preference::heavy
                         ? "auto: the search is too heavy for a trial on the CPU"
                         : "auto: results depend on the device, so it is the GPU if there is one"};
}

// Measures only where a measurement could change the choice.
Decision choose_by_trial(const PipelineSpec& spec, Plan& plan, LazyGpu& gpu) {
  const SourceInfo& source = plan.source_info;
  if (source.lends_on_device) return {Form::gpu, "auto: the source's frames are on the GPU"};
  Preference preference = Preference::none;
  for (const PlannedStage& stage : plan.stages) preference = std::max(preference, stage.stage->preference());
  const u64 frames = std::min(source.stream.frames(), source.most_frames);
  const u64 total_bytes = saturating_mul(frames, source.stream.frame_bytes());
  if (!source.live && total_bytes < kTinyInput && preference != Preference::per_device)
    return {Form::cpu, "auto: the input is too short to repay starting a GPU"};
  if (!gpu.may_exist()) return {Form::cpu, "auto: no GPU, as " + gpu.get().why_none};
  if (preference != Preference::none) return choose_by_preference(preference, plan, gpu);
  if (plan.stages.empty() || source.stream.frame_bytes() > available_host_bytes() / 16)
    return {Form::cpu, "auto: there is nothing that could be measured"};

  const PlanOptions options{.find_gpu = [&] { return gpu.get(); }};
  const std::vector<std::byte> sample = sample_of(plan);
  const std::optional<Trial> on_cpu = try_form(Form::cpu, spec, source, sample, options);
  if (!on_cpu) return {Form::cpu, "auto: a trial run failed"};  // the real run will say why
  std::vector<Trial> trials{*on_cpu};
  if (!source.live && static_cast<double>(frames) / on_cpu->frames_per_second < kGpuStartSeconds) {
    return {Form::cpu, "auto: the CPU will be done before a GPU has started; " + describe(trials, false)};
  }
  if (!gpu.get().device) return {Form::cpu, "auto: no GPU, as " + gpu.get().why_none};

  // The quick trial stayed in the cache, which flatters the CPU beside a GPU.
  trials[0] = try_form(Form::cpu, spec, source, sample, options, std::min(kBeyondCache, available_host_bytes() / 8))
                  .value_or(*on_cpu);
  const bool has_hybrid =
      std::ranges::any_of(plan.stages, [](const PlannedStage& stage) { return stage.stage->has_form(Form::hybrid); });
  std::string failures;
  for (const Form form : {Form::hybrid, Form::gpu}) {
    if (form == Form::hybrid && !has_hybrid) continue;
    const std::optional<Trial> trial = try_form(form, spec, source, sample, options);
    if (trial) trials.push_back(*trial);
    if (!trial) failures += fmt::format("; the {0} trial failed, and --device {0} shows why", enum_name(form));
  }
  const Decision decision = decide(trials, {source.live, source.frames_per_second, spec.run.budget});
  return {decision.form, decision.reason + failures};
}

}  // namespace

Decision decide(const std::vector<Trial>& trials, const Demand& demand) {
  const auto speed = [](const Trial& trial) { return trial.frames_per_second; };
  const auto promptness = [](const Trial& trial) { return 1 / static_cast<double>(trial.latency.count() + 1); };
  const auto because = [&](std::string_view rule) {
    return fmt::format("auto: {}; {}", rule, describe(trials, demand.live));
  };
  std::vector<Trial> fit = trials;
  if (demand.live && demand.frames_per_second) {
    std::erase_if(fit,
                  [&](const Trial& trial) { return trial.frames_per_second < kHeadroom * *demand.frames_per_second; });
    if (!fit.empty()) return {best_by(fit, promptness), because("the lowest latency of those that keep up")};
  } else if (demand.live && demand.budget) {
    std::erase_if(fit, [&](const Trial& trial) { return kHeadroom * trial.latency > *demand.budget; });
    if (fit.empty())
      return {best_by(trials, promptness), because("the lowest latency, as none is well within the budget")};
    return {best_by(fit, speed), because("the fastest of those within the budget")};
  }
  return {best_by(trials, speed), because("the fastest")};
}

Plan make_plan(PipelineSpec spec, const PlanOptions& options) {
  return plan_pipeline(std::move(spec), options, choose_by_trial);
}

}  // namespace sluice
