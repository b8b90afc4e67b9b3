// The leader's side of one job: it hands the pipeline out, checks that the ranks agree, and chooses how to cut the
// work.
#pragma once

#include <set>

#include "sluice/pipeline/control/run.hpp"
#include "sluice/pipeline/control/stand_in_source.hpp"
#include "sluice/pipeline/system/machine.hpp"
#include "sluice/tools/farm/dealer.hpp"
#include "sluice/tools/farm/outline.hpp"
#include "sluice/tools/farm/overlap.hpp"
#include "sluice/tools/farm/own_collector.hpp"
#include "sluice/tools/farm/range_collector.hpp"

namespace sluice::farm {

// Why only the collector can read the source, if that is so.
inline std::string reason_to_deal(const Plan& plan) {
  if (plan.source_info.live) return "the source is live";
  if (!plan.source_info.can_be_read_again) return "the source can be read only once";
  if (!plan.run.control.empty()) return "a change must hold from one frame for all ranks";
  const auto needs_samples = [](const std::unique_ptr<Sink>& sink) { return keeps_frames(sink.get()); };
  return std::ranges::any_of(plan.sinks, needs_samples) ? "a sink keeps the frames" : "";
}

// The first line that one text has and the other has not.
inline std::string first_difference(const std::string& text, const std::string& other) {
  const size_t at = std::ranges::mismatch(text, other).in1 - text.begin();
  const size_t begin = at == 0 ? 0 : text.rfind('\n', at - 1) + 1;
  const std::string line = text.substr(begin, std::min<size_t>(text.find('\n', at) - begin, 200));
  return line.empty() ? "there is no more" : line;
}

// This error says more than the failure of the rank that found the file locked.
inline void refuse_shared_files(std::span<const Readiness> ranks) {
  std::map<std::string, u64> writers;
  for (u64 rank = 0; rank < ranks.size(); ++rank) {
    for (const std::string& path : ranks[rank].files_written) {
      if (const auto [first, is_new] = writers.emplace(path, rank); !is_new)
        throw InputError(
            fmt::format("ranks {} and {} would both write '{}'; put ${{rank}} in its name", first->second, rank, path));
    }
  }
}

// Refuses what ranks cannot do with one input between them.
inline void check_shared_input(const Plan& plan) {
  if (const SourceInfo& source = plan.source_info;
      source.has_samples && (source.stream.table || source.stream.has_holes))
    throw InputError("a farm cannot deal out hits, or frames with missing parts; give each rank an input of its own");
  for (const PlannedStage& stage : plan.stages) {
    if (stage.sifter != nullptr && !stage.sides.empty())
      throw InputError(
          fmt::format("stage '{}' reads samples beside candidates, which a farm's collector lacks", stage.name));
  }
}

// Waits for an answer from every rank.
template <class Answer>
std::vector<Answer> gather(MpiTransport& transport, Subject subject, Duration wait) {
  std::vector<Answer> answers(transport.ranks());
  std::set<u64> awaited;
  for (u64 rank = 0; rank < answers.size(); ++rank) awaited.insert(rank);
  for (bool has_warned = false; !awaited.empty();) {
    const std::optional<Message> message = transport.for_collector().take(2 * wait);
    if (message && message->subject == subject) {  // or else it is left from the last job
      answers[message->rank] = unpack<Answer>(message->body);
      awaited.erase(message->rank);
    } else if (!message && !std::exchange(has_warned, true)) {
      log_warning(
          fmt::format("the farm starts once every rank is ready, and still waits for: {}", fmt::join(awaited, ", ")));
    }
  }
  return answers;
}

template <class Answer>
void raise_first_failure(const std::vector<Answer>& answers) {
  for (u64 rank = 0; rank < answers.size(); ++rank) {
    if (answers[rank].failure) answers[rank].failure->raise(answers.size() == 1 ? "" : about_rank(rank));
  }
}

// For PlanOptions::resize: decides whether the collector reads the source, and sizes its ring.
inline void size_for_collector(Plan& plan, u64 ranks, bool has_own_inputs) {
  constexpr u64 kStepsInRing = 256;
  constexpr u64 kLeastDealBytes = u64{4} << 20U;
  constexpr u64 kMostDealBytes = u64{256} << 20U;
  constexpr u64 kOverlapsInDeal = 4;
  constexpr u64 kMostSlots = 4096;
  // The collector's threads only join and publish, and must leave the cores to the worker beside them.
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
  // Half the slots may be dealt out, two to each rank. A live source needs more, to ride out a rank that stalls.
  const u64 spare =
      plan.source_info.live ? std::min(kMostDealBytes / std::max<u64>(plan.slot_bytes(), 1), kMostSlots) : 0;
  plan.slots = std::max({plan.run.slots, 4 * (ranks + 1), spare});
  if (const u64 bytes = saturating_mul(plan.slots, plan.slot_bytes()); bytes > available_host_bytes()) {
    throw InputError(fmt::format(
        "dealing blocks of {} frames to {} ranks needs {} on the first, and {} is available; lower run.block",
        plan.block_frames, ranks, format_bytes(bytes), format_bytes(available_host_bytes())));
  }
}

// The whole farm at work on one plan of the collector's. Once it is made, every rank is ready, or it has thrown.
class FarmJob : Immovable {
 public:
  // `job` has its document, and says whether inputs are the ranks' own. `warn` gets the ranks' warnings too.
  FarmJob(MpiTransport& transport, std::span<const Hello> hellos, Plan& plan, Job job, RangeLog* log,
          const Control::Warn& warn)
      : transport_(transport), plan_(plan), job_(std::move(job)), log_(log), at_any_exit_(&transport) {
    hand_out_jobs(hellos);
    ranks_ = gather<Readiness>(transport, Subject::readiness, plan.farm.wait);
    refuse_shared_files(ranks_);
    raise_first_failure(ranks_);
    check_agreement();
    for (const Readiness& rank : ranks_) {
      if (job_.cut == Cut::own_inputs) std::ranges::for_each(rank.warnings, warn);
    }
    table_.emplace(choose_cut(hellos, warn));
    if (log != nullptr) {
      if (job_.cut == Cut::own_inputs)
        throw InputError({"--checkpoint"}, "the ranks must share their input, and here each has its own");
      log->adopt(plan, kinds_differ() ? "ranks of several kinds" : ranks_[0].kind);
      if (job_.cut == Cut::dealt_blocks)
        throw InputError({"--checkpoint"}, "a farm cannot resume when " + reason_to_deal(plan));
    }

    if (job_.cut == Cut::dealt_blocks) return;
    plan.source =
        std::make_unique<StandInSource>(plan.source_info, [this](BlockWriter& writer) { collector_->produce(writer); });
    if (job_.cut != Cut::own_inputs) return;
    // The ranks drop and shed for themselves, so the collector never does.
    plan.source_info.on_overload = OnOverload::hold;
    plan.budget = {};
    for (PlannedStage& stage : plan.stages) {
      if (stage.budget.on_miss == OnMiss::shed) stage.budget.on_miss = OnMiss::count;
    }
    plan.run.control.clear();
  }

  [[nodiscard]] FarmReport report() const { return table_->report(); }

  // With these, a run of the plan is the collector. The job must outlive it.
  RunHooks complete(RunHooks hooks) {
    hooks.make_backend = [this](Outbox& outbox, Control& control) {
      std::unique_ptr<Collector> collector = make_collector(outbox, control);
      collector_ = collector.get();
      return collector;
    };
    hooks.amend = [this](Report& report) { amend(report); };
    hooks.keep_going = [this, warn = hooks.warn, keep_going = hooks.keep_going](const Progress& progress) {
      for (const Message& message : transport_.alarms().take_all()) {
        if (message.subject == Subject::warning) warn(about_rank(message.rank) + message.body);
        was_signalled_ = was_signalled_ || message.subject == Subject::signal;
      }
      return keep_going(progress) && !was_signalled_;
    };
    return hooks;
  }

  // Whether a signal to a worker has stopped that run.
  [[nodiscard]] bool was_signalled() const { return was_signalled_; }

 private:
  struct JobEnder {
    void operator()(MpiTransport* transport) const { transport->send_to_all(Subject::end_job); }
  };

  void hand_out_jobs(std::span<const Hello> hellos) {
    if (job_.cut == Cut::own_inputs) {
      const CandidateStarts starts(plan_);
      for (const PlannedStage& stage : plan_.stages) {
        if (stage.is_relayed && starts.is_read(stage.number)) job_.stages_to_relay.push_back(stage.number);
        if (stage.veto_cells) job_.finders_of_vetoes.push_back(stage.number);
      }
    } else {
      check_shared_input(plan_);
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

  void check_agreement() const {
    const std::string& first = ranks_[0].outline;
    const auto other = std::ranges::find_if(ranks_, [&](const Readiness& rank) { return rank.outline != first; });
    if (other == ranks_.end()) return;
    throw InputError(fmt::format("the ranks' {} must be alike, but on rank 0 {} and on rank {} {}",
                                 job_.cut == Cut::own_inputs ? "candidates" : "input",
                                 first_difference(first, other->outline), other - ranks_.begin(),
                                 first_difference(other->outline, first)));
  }

  FarmReport choose_cut(std::span<const Hello> hellos, const Control::Warn& warn) {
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
          "the work is cut by whole files, as {}. {}. A file's results come, and are saved, only at its end",
          farm.reason,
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

  [[nodiscard]] bool kinds_differ() const {
    return std::ranges::any_of(ranks_, [&](const Readiness& rank) { return rank.kind != ranks_[0].kind; });
  }

  std::unique_ptr<Collector> make_collector(Outbox& outbox, Control& control) {
    const CollectorContext context{transport_, *table_, plan_, control, job_.overlap};
    if (job_.cut == Cut::dealt_blocks) return std::make_unique<Dealer>(context);
    if (job_.cut == Cut::own_inputs) return std::make_unique<OwnCollector>(context, outbox);
    const bool keeps_files_whole = report().cut == Cut::whole_files;
    return std::make_unique<RangeCollector>(
        context, keeps_files_whole ? std::optional(plan_.source_info.seams) : std::nullopt, log_);
  }

  void amend(Report& report) const {
    const Readiness& first = ranks_[0];
    report.form = first.form;
    report.form_reason = "on rank 0, " + first.form_reason;
    report.hardware = first.hardware;
    for (StageReport& stage : report.stages) {
      if (const auto form = first.stage_forms.find(stage.name); form != first.stage_forms.end())
        stage.form = form->second;
    }
    report.farm = table_->report();
    for (RankReport& rank : report.farm->ranks) {
      if (report.state == RunState::ended && rank.state == RankState::working) rank.state = RankState::ended;
    }
    collector_->amend(report);
  }

  MpiTransport& transport_;
  Plan& plan_;
  Job job_;
  RangeLog* log_;
  std::string obstacle_;  // see Overlap
  std::vector<Readiness> ranks_;
  std::unique_ptr<MpiTransport, JobEnder> at_any_exit_;
  std::optional<RankTable> table_;
  Collector* collector_ = nullptr;  // the run owns it
  bool was_signalled_ = false;
};

}  // namespace sluice::farm
