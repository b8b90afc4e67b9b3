#include "sluice/tools/bench/drive.hpp"

#include <fmt/format.h>

#include <ctime>

#include "sluice/config/load.hpp"
#include "sluice/pipeline/block_writer.hpp"
#include "sluice/tools/common/service.hpp"

namespace sluice::bench {
namespace {

constexpr u64 kLapsOnDevice = 8;  // so that the join between the last and the first is rare

class LendingSource final : public Source {
 public:
  LendingSource(const Workload& workload, const Drive& how, Duration time)
      : samples_(*workload.samples),
        frames_(how.frames),
        feed_(how.feed),
        time_(time),
        laps_(feed_ == Feed::from_device ? kLapsOnDevice : 1) {}

  void declare(Parameters& /*parameters*/) override {}

  std::optional<SourceInfo> plan(Checker& /*check*/) override {
    SourceInfo info{samples_.stream, "bench", is_live(), laps_ * samples_.bytes(), feed_ == Feed::from_device};
    info.stream.axes[0].length = frames_;
    info.stream.has_labels = feed_ == Feed::paced;
    return info;
  }

  void open(Device& consumer) override {
    if (feed_ != Feed::from_device) return;
    on_device_ = consumer.allocate(laps_ * samples_.bytes());
    const std::unique_ptr<Queue> queue = consumer.make_queue();
    queue->copy(on_device_.get(), samples_.memory.get(), samples_.bytes());
    for (u64 lap = 1; lap < laps_; ++lap)
      queue->copy(on_device_.get() + (lap * samples_.bytes()), on_device_.get(), samples_.bytes());
    queue->finish();
  }

  void produce(BlockWriter& writer) override {
    const std::byte* memory = on_device_ ? on_device_.get() : samples_.memory.get();
    const u64 held = std::min(laps_ * samples_.frames(), frames_);
    const Clock::time_point start = Clock::now();
    const auto goes_on = [&](u64 frames) {
      return frames_ != kUnbounded ? frames < frames_ : frames < 20 || Clock::now() < start + time_;
    };
    while (!writer.stopping() && goes_on(writer.next_frame())) {
      const u64 offset = writer.next_frame() % held;
      const std::byte* next = memory + (offset * samples_.stream.frame_bytes());
      if (is_live()) {
        lend_one(next, start, writer);
      } else {
        writer.lend(next, std::min(writer.block_frames(), held - offset), {});
      }
    }
  }

 private:
  [[nodiscard]] bool is_live() const { return feed_ == Feed::one_at_a_time || feed_ == Feed::paced; }

  void lend_one(const std::byte* frame, Clock::time_point start, BlockWriter& writer) const {
    if (feed_ == Feed::one_at_a_time) {
      writer.wait_until_drained();
      spin_until(Clock::now() + varying_pause(writer.next_frame()));
      return writer.lend(frame, 1, Clock::now());
    }
    spin_until(start + (kPacedPeriod * static_cast<i64>(writer.next_frame())));
    const Clock::time_point now = Clock::now();
    const FrameLabel label{.timestamp = static_cast<u64>(now.time_since_epoch().count()), .has_timestamp = true};
    writer.lend(frame, 1, now, {&label, 1});
  }

  const Samples& samples_;
  u64 frames_;
  Feed feed_;
  Duration time_;
  u64 laps_;
  Memory on_device_ = no_memory();
};

}  // namespace

void spin_until(Clock::time_point time) {
  for (Backoff backoff(Wait::spin); Clock::now() < time;) backoff.poll_again();
}

Driven drive(Bench& bench, const Workload& workload, const Drive& how) {
  Overrides overrides{.settings = how.settings};
  std::ranges::copy(bench.options().settings, std::back_inserter(overrides.settings));
  PipelineSpec spec = parse_pipeline(
      fmt::format("{{source: {}, stages: [{}], sinks: [{}], run: {{{}}}}}",
                  how.source.empty() ? "{type: simulate}" : how.source, workload.stages, how.sink, how.run_keys),
      "bench", overrides);
  if (how.sink.empty()) spec.sinks.clear();
  const auto time = std::chrono::duration_cast<Duration>(bench.run_time() * how.time_factor);
  if (how.source.empty()) spec.source.component = std::make_unique<LendingSource>(workload, how, time);
  if (how.amend) how.amend(spec);
  Plan plan = make_plan(std::move(spec), {.find_gpu = [&] { return GpuSearch{bench.gpu()}; }});
  const auto run = Run::prepare(plan, how.hooks);
  if (how.watch) run->watch_candidates(how.watch);

  const std::vector<Expected>& lap = workload.expected;
  u64 right = 0;  // the candidates that were as expected
  const auto next_frame = [&] {
    return (right / lap.size() * workload.samples->frames()) + lap[right % lap.size()].frame;
  };
  const auto compare = [&](const CandidateBatch& batch) {
    for (const Candidate& found : batch.candidates) {
      const Expected& wanted = lap[right % lap.size()];
      if (found.frame == next_frame() && found.cell == wanted.cell &&
          batch.fields[found.first_field].integer == wanted.value)
        ++right;
    }
  };
  if (!lap.empty()) run->watch_candidates(compare);
  const auto services = start_services(*run);
  const std::clock_t start = std::clock();
  Driven driven{run->execute(), static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC, plan.edges.back().stride};
  Report& report = driven.report;
  if (report.outcome == Outcome::done && !lap.empty() &&
      (right != report.candidates || next_frame() < report.frames.processed))
    std::tie(report.outcome, report.cause) = std::pair(Outcome::failed, "a candidate is wrong or missing");
  if (report.outcome != Outcome::done && how.source.empty())
    throw std::runtime_error(fmt::format("{} with {}: {}", workload.stages, how.run_keys, report.cause));
  return driven;
}

}  // namespace sluice::bench
