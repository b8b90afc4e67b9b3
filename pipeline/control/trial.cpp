#include "sluice/pipeline/control/trial.hpp"

#include <cstring>

#include "sluice/pipeline/block_writer.hpp"
#include "sluice/pipeline/control/run.hpp"

namespace sluice {
namespace {

using namespace std::chrono_literals;

// Lends its blocks again and again: flat out, or with time for each to get through alone.
class TrialSource final : public Source {
 public:
  TrialSource(SourceInfo info, std::span<const std::byte> sample, bool one_at_a_time)
      : info_(std::move(info)), sample_(sample), one_at_a_time_(one_at_a_time) {}

  void declare(Parameters& /*parameters*/) override {}

  std::optional<SourceInfo> plan(Checker& /*check*/) override {
    return SourceInfo{.stream = info_.stream, .format = "trial", .lent_bytes = sample_.size()};
  }

  void fill(Device& consumer, u64 block_bytes, u64 blocks) {
    const u64 bytes = blocks * block_bytes;
    blocks_ = blocks;
    memory_ = consumer.allocate_shared(bytes);
    for (u64 at = 0; at < bytes; at += sample_.size())
      std::memcpy(memory_.get() + at, sample_.data(), std::min<u64>(sample_.size(), bytes - at));
  }

  void produce(BlockWriter& writer) override {
    const Clock::time_point end = Clock::now() + 10ms;
    const u64 block_bytes = writer.block_frames() * writer.limits().frame_bytes;
    for (u64 sent = 0; (sent < 3 || Clock::now() < end) && !writer.stopping(); ++sent) {
      writer.lend(memory_.get() + (sent % blocks_ * block_bytes), writer.block_frames(), Clock::now());
      if (one_at_a_time_) writer.wait_until_drained();
    }
  }

 private:
  SourceInfo info_;
  std::span<const std::byte> sample_;
  bool one_at_a_time_;
  Memory memory_ = no_memory();
  u64 blocks_ = 1;
};

Report run_trial(Form form, const PipelineSpec& original, const SourceInfo& info, std::span<const std::byte> sample,
                 const PlanOptions& options, bool one_at_a_time, u64 spread_bytes) {
  Value document{.kind = Value::Kind::map};
  for (const char* section : {"stages", "run"}) {
    if (const Value* value = original.document.find(section)) document.set(*value);
  }
  PipelineSpec spec = read_spec(document);
  spec.findings = {};
  auto source = std::make_unique<TrialSource>(info, sample, one_at_a_time);
  TrialSource& trial = *source;
  spec.source.component = std::move(source);
  spec.run.device =
      std::array{DeviceChoice::cpu, DeviceChoice::gpu, DeviceChoice::hybrid}.at(static_cast<size_t>(form));
  spec.run.timing = true;
  spec.run.slots = spec.run.in_flight + 1;
  if (one_at_a_time && !spec.run.block) spec.run.block = 1;

  Plan plan = make_plan(std::move(spec), {.find_gpu = options.find_gpu});
  plan.budget = {};
  for (PlannedStage& stage : plan.stages) stage.budget = {};
  const u64 block_bytes = plan.block_frames * info.stream.frame_bytes();
  trial.fill(plan.consumer(), block_bytes, std::max<u64>(spread_bytes / block_bytes, 1));
  return run_plan(plan);
}

}  // namespace

std::optional<Trial> try_form(Form form, const PipelineSpec& spec, const SourceInfo& source,
                              std::span<const std::byte> sample, const PlanOptions& options, u64 spread_bytes) {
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

}  // namespace sluice
