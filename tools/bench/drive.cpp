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
        type_(workload.read_as.value_or(samples_.stream.type)),
        least_frames_(std::max<u64>(workload.stride, 20)),
        frames_(how.frames),
        ends_with_lap_(samples_.stream.cells() == 1 && !workload.expected.empty()),
        feed_(how.feed),
        time_(time),
        laps_(feed_ == Feed::from_device ? kLapsOnDevice : 1) {}

  void declare(Parameters& /*parameters*/) override {}

  std::optional<SourceInfo> plan(Checker& /*check*/) override {
    SourceInfo info{samples_.stream, "bench", is_live(), laps_ * samples_.bytes(), feed_ == Feed::from_device};
    info.stream.type = type_;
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
    const auto has_ended = [&](u64 frames) {
      if (frames_ != kUnbounded) return frames == frames_;
      return Clock::now() >= start + time_ && frames >= least_frames_ &&
             (!ends_with_lap_ || frames % samples_.frames() == 0);
    };
    while (!writer.stopping() && !has_ended(writer.next_frame())) {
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
  SampleType type_;
  u64 least_frames_;
  u64 frames_;
  bool ends_with_lap_;  // a spike on the last sample of a series would be no peak
  Feed feed_;
  Duration time_;
  u64 laps_;
  Memory on_device_ = no_memory();
};

class CheckingSink final : public Sink {
 public:
  explicit CheckingSink(const Workload& workload)
      : expected_(workload.expected),
        stride_(workload.stride),
        tolerance_(workload.tolerance),
        lap_frames_(workload.samples->frames() / stride_) {}

  void declare(Parameters& /*parameters*/) override {}
  void plan(Checker& /*check*/) override {}

  void open(const Catalog& catalog, Control& /*control*/) override {
    u32 detectors = 0;
    for (const Schema& schema : catalog) {
      detector_of_.push_back(schema.published ? detectors++ : 0);
      if (schema.published) real_values_ = schema.fields[0].is_real;
    }
  }

  void write(const CandidateBatch& batch) override {
    for (const Candidate& found : batch.candidates) {
      const Expected& wanted = expected_[next_];
      const Number& value = batch.fields[found.first_field];
      if (found.frame != lap_start_ + wanted.frame || detector_of_[found.stage] != wanted.detector ||
          found.cell != wanted.cell ||
          !agrees(real_values_ ? value.real : static_cast<double>(static_cast<i64>(value.integer)), wanted.value)) {
        throw std::runtime_error(fmt::format("a wrong candidate at frame {}; the next should be at {}", found.frame,
                                             lap_start_ + wanted.frame));
      }
      if (++next_ < expected_.size()) continue;
      next_ = 0;
      lap_start_ += lap_frames_;
    }
  }

  void finish(u64 decided_before) override {
    const u64 frame = lap_start_ + expected_[next_].frame;
    if (frame < decided_before / stride_)
      throw std::runtime_error(fmt::format("the candidate at frame {} is missing", frame));
  }

  [[nodiscard]] SinkReport report() const override { return {"check"}; }

 private:
  [[nodiscard]] bool agrees(double found, double wanted) const {
    return std::abs(found - wanted) <= tolerance_ * std::abs(wanted);
  }

  const std::vector<Expected>& expected_;
  u64 stride_;
  double tolerance_;
  u64 lap_frames_;
  std::vector<u32> detector_of_;
  bool real_values_ = false;
  size_t next_ = 0;
  u64 lap_start_ = 0;
};

PipelineSpec spec_for(Bench& bench, const Workload& workload, const std::string& source, const Drive& how) {
  Overrides overrides{.settings = how.settings};
  overrides.settings.insert(overrides.settings.end(), bench.options().settings.begin(), bench.options().settings.end());
  PipelineSpec spec = parse_pipeline(fmt::format("{{source: {}, stages: [{}], sinks: [{}], run: {{{}}}}}", source,
                                                 workload.stages, how.sink, how.run_keys),
                                     "bench", overrides);
  if (how.sink.empty()) spec.sinks.clear();
  if (how.amend) how.amend(spec);
  return spec;
}

void run_checked(Bench& bench, const Workload& workload, PipelineSpec spec, const Drive& how, Driven& driven,
                 const RunHooks& hooks = {}) {
  Plan plan = make_plan(std::move(spec), {.find_gpu = [&] { return GpuSearch{bench.gpu()}; }});
  if (!workload.expected.empty()) plan.sinks.push_back(std::make_unique<CheckingSink>(workload));
  Run run(plan, hooks);
  if (how.watch) run.watch_candidates(how.watch);
  const auto services = start_services(run);
  const std::clock_t start = std::clock();
  driven.report = run.execute();
  driven.cpu_seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  driven.stride = plan.edges.back().stride;
}

}  // namespace

void spin_until(Clock::time_point time) {
  for (Backoff backoff(Wait::spin); Clock::now() < time;) backoff.poll_again();
}

Driven drive(Bench& bench, const Workload& workload, const Drive& how) {
  Driven driven;
  PipelineSpec spec = spec_for(bench, workload, "{type: simulate}", how);
  const auto time = std::chrono::duration_cast<Duration>(bench.run_time() * how.time_factor);
  spec.source.component = std::make_unique<LendingSource>(workload, how, time);
  run_checked(bench, workload, std::move(spec), how, driven);
  if (driven.report.outcome != Outcome::done)
    throw std::runtime_error(fmt::format("{} with {}: {}", workload.stages, how.run_keys, driven.report.cause));
  return driven;
}

Report drive_from(Bench& bench, const Workload& workload, const std::string& source, const Drive& how,
                  const RunHooks& hooks) {
  Driven driven;
  run_checked(bench, workload, spec_for(bench, workload, source, how), how, driven, hooks);
  return driven.report;
}

double frames_per_second(Bench& bench, const Workload& workload, const Drive& how) {
  return median_of(bench.rounds(3), [&] { return drive(bench, workload, how).frames_per_second(); });
}

double gigabytes_per_second(Bench& bench, const Workload& workload, const Drive& how) {
  return frames_per_second(bench, workload, how) * static_cast<double>(workload.samples->stream.frame_bytes()) / 1e9;
}

}  // namespace sluice::bench
