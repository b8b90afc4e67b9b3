#include "sluice/tools/farm/farm_job.hpp"

#include <set>

#include "sluice/pipeline/system/machine_memory.hpp"
#include "sluice/tools/farm/candidate_queue.hpp"
#include "sluice/tools/farm/outline.hpp"
#include "sluice/tools/farm/overlap.hpp"
#include "sluice/tools/farm/range_log.hpp"

namespace sluice::farm {
namespace {

// Why only the collector can read the source, if that is so.
std::string reason_to_deal(const Plan& plan) {
  if (plan.source_info.live) return "the source is live";
  if (!plan.source_info.can_be_read_again) return "the source can be read only once";
  if (!plan.run.control.empty()) return "a change must hold from one frame for all ranks";
  const auto needs_samples = [](const std::unique_ptr<Sink>& sink) { return keeps_frames(sink.get()); };
  return std::ranges::any_of(plan.sinks, needs_samples) ? "a sink keeps the frames" : "";
}

// Takes the source's place on the collector, whose frames are only counted.
class CollectorSource final : public Source {
 public:
  explicit CollectorSource(Collector& collector) : collector_(collector) {}

  void declare(Parameters& /*parameters*/) override {}
  std::optional<SourceInfo> plan(Checker& /*check*/) override { return std::nullopt; }
  void produce(BlockWriter& writer) override { collector_.produce(writer); }

 private:
  Collector& collector_;
};

// The first line that one text has and the other has not.
std::string first_difference(const std::string& text, const std::string& other) {
  const size_t at = std::ranges::mismatch(text, other).in1 - text.begin();
  const size_t begin = at == 0 ? 0 : text.rfind('\n', at - 1) + 1;
  const std::string line = text.substr(begin, std::min<size_t>(text.find('\n', at) - begin, 200));
  return line.empty() ? "there is no more" : line;
}

}  // namespace

void refuse_shared_files(std::span<const Readiness> ranks) {
  std::map<std::string, u64> writers;
  for (u64 rank = 0; rank < ranks.size(); ++rank) {
    for (const std::string& path : ranks[rank].files_written) {
      if (const auto [first, is_new] = writers.emplace(path, rank); !is_new)
        throw InputError(
            fmt::format("ranks {} and {} would both write '{}'; put ${{rank}} in its name", first->second, rank, path));
    }
  }
}

void size_for_collector(Plan& plan, u64 ranks, bool has_own_inputs) {
  constexpr u64 kStepsInRing = 256;
  constexpr u64 kLeastDealBytes = u64{4} << 20U;
  constexpr u64 kMostDealBytes = u64{256} << 20U;
  constexpr u64 kOverlapsInDeal = 4;
  constexpr u64 kMostSlots = 4096;
  // Its own threads only join and publish, and a rank's are at work beside them.
  plan.run.cores.clear();
  plan.run.wait = Wait::sleep;
  if (has_own_inputs || reason_to_deal(plan).empty()) {
    plan.source_info.has_samples = false;
    plan.slots = kStepsInRing;
    return;
  }
  const StreamInfo& stream = plan.source_info.stream;
  if (!plan.run.block) {
    const u64 wanted = std::max(saturating_mul(Overlap::of(plan).frames.value_or(0), kOverlapsInDeal),
                                kLeastDealBytes / stream.frame_bytes());
    plan.block_frames =
        std::max<u64>(std::min({wanted, kMostDealBytes / stream.frame_bytes(), stream.frames() / ranks}), 1);
  }
  // Half may be out, two with each rank. A live source needs more, to ride out a rank that stalls.
  const u64 spare =
      plan.source_info.live ? std::min(kMostDealBytes / std::max<u64>(plan.slot_bytes(), 1), kMostSlots) : 0;
  plan.slots = std::max({plan.run.slots, 4 * (ranks + 1), spare});
  if (const u64 bytes = saturating_mul(plan.slots, plan.slot_bytes()); bytes > available_host_bytes()) {
    throw InputError(fmt::format(
        "dealing blocks of {} frames to {} ranks needs {} on the first, and {} is available; lower run.block",
        plan.block_frames, ranks, format_bytes(bytes), format_bytes(available_host_bytes())));
  }
}

FarmJob::FarmJob(MpiTransport& transport, std::span<const Hello> hellos, Plan& plan, Job job, RangeLog* log,
                 const Control::Warn& warn)
    : transport_(transport), plan_(plan), job_(std::move(job)), at_any_exit_(&transport) {
  hand_out_jobs(hellos);
  ranks_ = gather<Readiness>(transport, Subject::readiness, plan.farm.wait);
  check_agreement();
  for (const Readiness& rank : ranks_) {
    if (job_.cut == Cut::own_inputs) std::ranges::for_each(rank.warnings, warn);
  }
  roster_.emplace(choose_cut(hellos, warn));
  if (log != nullptr) {
    if (job_.cut == Cut::own_inputs)
      throw InputError({"--checkpoint"}, "the ranks must share their input, and here each has its own");
    log->adopt(plan, kinds_differ() ? "ranks of several kinds" : ranks_[0].kind);
    if (job_.cut == Cut::dealt_blocks)
      throw InputError({"--checkpoint"}, "a farm cannot resume when " + reason_to_deal(plan));
  }

  const CollectorContext context{transport, *roster_, plan, job_.overlap};
  if (job_.cut == Cut::dealt_blocks) {
    collector_ = collect_deals(context);
    return;
  }
  if (job_.cut == Cut::own_inputs) {
    // The ranks drop and shed for themselves, so the collector never does.
    collector_ = collect_own_inputs(context, plan.source_info.live);
    plan.source_info.on_overload = OnOverload::hold;
    plan.budget = {};
    for (PlannedStage& stage : plan.stages) {
      if (stage.budget.on_miss == OnMiss::shed) stage.budget.on_miss = OnMiss::count;
    }
    plan.run.control.clear();
  } else {
    const bool keeps_files_whole = report().cut == Cut::whole_files;
    collector_ = collect_ranges(context, keeps_files_whole ? std::optional(plan.source_info.seams) : std::nullopt, log);
  }
  plan.source = std::make_unique<CollectorSource>(*collector_);
}

void FarmJob::hand_out_jobs(std::span<const Hello> hellos) {
  if (job_.cut == Cut::own_inputs) {
    const Beginnings beginnings(plan_);
    for (const PlannedStage& stage : plan_.stages) {
      if (stage.ranks != 0 && beginnings.is_read(stage.number)) job_.stages_to_relay.push_back(stage.number);
    }
  } else {
    const Overlap overlap = Overlap::of(plan_);
    job_.overlap = overlap.frames;
    obstacle_ = overlap.obstacle;
    job_.cut = plan_.source_info.has_samples ? Cut::dealt_blocks : Cut::time_ranges;
    job_.is_live = plan_.source_info.live;
    if (job_.cut == Cut::dealt_blocks) job_.stream = plan_.source_info.stream;
  }
  std::map<std::string, u64> ranks_on_cores;
  for (const Hello& hello : hellos) ++ranks_on_cores[hello.host + hello.cores];
  std::set<std::string> gpus;
  for (u64 rank = 0; rank < hellos.size(); ++rank) {
    const Hello& hello = hellos[rank];
    job_.is_first_on_gpu = hello.gpu.empty() || gpus.insert(hello.gpu).second;
    job_.ranks_on_cores = ranks_on_cores[hello.host + hello.cores];
    transport_.send(rank, Subject::job, pack(job_));
  }
}

void FarmJob::check_agreement() const {
  for (u64 rank = 0; rank < ranks_.size(); ++rank) {
    const std::string& outline = ranks_[rank].outline;
    if (outline != ranks_[0].outline) {
      throw InputError(fmt::format("the ranks' {} must be alike, but on rank 0 {} and on rank {} {}",
                                   job_.cut == Cut::own_inputs ? "candidates" : "input",
                                   first_difference(ranks_[0].outline, outline), rank,
                                   first_difference(outline, ranks_[0].outline)));
    }
  }
}

bool FarmJob::kinds_differ() const {
  return std::ranges::any_of(ranks_, [&](const Readiness& rank) { return rank.kind != ranks_[0].kind; });
}

FarmReport FarmJob::choose_cut(std::span<const Hello> hellos, const Control::Warn& warn) {
  FarmReport farm{job_.cut};
  for (u64 rank = 0; rank < ranks_.size(); ++rank)
    farm.ranks.push_back({hellos[rank].host, ranks_[rank].form, ranks_[rank].hardware, ranks_[rank].threads});
  if (job_.cut == Cut::own_inputs) return farm;

  const std::string mixture = "results depend on the device, and the ranks are of different kinds";
  if (job_.cut == Cut::time_ranges) {
    if (job_.overlap && !kinds_differ()) {
      farm.reason = fmt::format("each with an overlap of {}", counted(*job_.overlap, "frame"));
      return farm;
    }
    if (!job_.overlap && !plan_.source_info.seams.empty() && !plan_.farm.each_file) {
      throw InputError(fmt::format(
          "{}, so a farm cannot share the work on these files. To take each file by itself, set farm.each_file to "
          "true; to take them as one stream, use `sluice run`",
          obstacle_));
    }
    farm.cut = Cut::whole_files;
    farm.reason = job_.overlap ? mixture : obstacle_;
    warn(fmt::format(
        "the work is cut by whole files, as {}. {}. A file's results come, and are saved, only at its end", farm.reason,
        plan_.source_info.seams.empty() ? "No cut between files is possible here, so only one rank has work"
        : job_.overlap                  ? "Each file is searched on one device"
                       : "Every stage takes each file by itself, as after a gap, where one process would join them"));
    return farm;
  }

  farm.reason = reason_to_deal(plan_);
  if (!job_.overlap) warn(fmt::format("{}, so all blocks go to one rank", obstacle_));
  if (kinds_differ() || !job_.overlap) {
    const auto on_gpu = std::ranges::find_if(ranks_, [](const Readiness& rank) { return rank.form != Form::cpu; });
    const std::string& kind = on_gpu != ranks_.end() ? on_gpu->kind : ranks_[0].kind;
    if (kinds_differ()) warn(fmt::format("{}, so only those with {} are used", mixture, kind));
    for (u64 rank = 0; rank < ranks_.size(); ++rank) {
      if (ranks_[rank].kind != kind) farm.ranks[rank].state = RankState::unused;
    }
  }
  return farm;
}

void FarmJob::amend(Report& report) const {
  const Readiness& first = ranks_[0];
  report.form = first.form;
  report.form_reason = "on rank 0, " + first.form_reason;
  report.hardware = first.hardware;
  for (StageReport& stage : report.stages) {
    if (const auto form = first.stage_forms.find(stage.name); form != first.stage_forms.end())
      stage.form = form->second;
  }
  report.farm = roster_->report();
  for (RankReport& rank : report.farm->ranks) {
    if (report.state == RunState::ended && rank.state == RankState::working) rank.state = RankState::ended;
  }
  collector_->amend(report);
}

RunHooks FarmJob::complete(RunHooks hooks) {
  hooks.make_backend = [this](Outbox& outbox, Control& control) { return collector_->make_backend(outbox, control); };
  hooks.amend = [this](Report& report) { amend(report); };
  hooks.keep_going = [this, warn = hooks.warn, keep_going = hooks.keep_going](const Progress& progress) {
    while (const std::optional<Message> message = transport_.alarms().take(Duration{})) {
      if (message->subject == Subject::warning) warn(about_rank(message->from) + message->body);
      was_signalled_ = was_signalled_ || message->subject == Subject::signal;
    }
    return keep_going(progress) && !was_signalled_;
  };
  return hooks;
}

}  // namespace sluice::farm
