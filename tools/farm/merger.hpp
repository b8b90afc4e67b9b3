// Lines up the candidates of ranks that have inputs of their own.
#pragma once

#include "sluice/tools/farm/candidate_queue.hpp"
#include "sluice/tools/farm/collector.hpp"
#include "sluice/tools/farm/rank_clock.hpp"

namespace sluice::farm {

// Makes one stream of the ranks' own. It passes a frame once every rank that it waits for has decided it.
// For any thread.
class Merger : Immovable {
 public:
  // What a step decides.
  struct Decided {
    std::vector<CandidateBatch> by_stage;
    CandidateBatch late;
    std::vector<u64> held_from;                   // by stage
    u64 segment_first = 0;                        // a source frame, which the collector sets
    std::vector<Blindness> lacking;               // the frames that some rank has no part in
    std::vector<std::pair<u64, NanFrames>> nans;  // with their ranks
  };

  struct Passed {
    Step step;
    Clock::time_point arrival;  // of its first frame, at the rank that had it first
  };

  explicit Merger(const CollectorContext& context)
      : context_(context), is_live_(context.plan.source_info.live), starts_(context.plan) {
    for (const PlannedStage& stage : context.plan.stages) {
      if (!stage.is_relayed) longest_wait_ = std::max(longest_wait_, stage.longest_wait);
    }
    start();
  }

  [[nodiscard]] const CandidateStarts& starts() const { return starts_; }

  // Before the ranks are given their first credit.
  void start() {
    const std::scoped_lock lock(mutex_);
    ranks_.clear();
    for (u64 number = 0; number < context_.transport.ranks(); ++number)
      ranks_.push_back({RankClock(context_.plan.farm.wait, Clock::now()), CandidateQueue(starts_)});
  }

  void read(u64 number, Update update) {
    const Clock::time_point now = Clock::now();
    const std::scoped_lock lock(mutex_);
    Rank& rank = ranks_[number];
    rank.clock.hear(now);
    for (CandidateBatch& batch : update.batches) {
      rank.received += batch.candidates.size();
      const auto is_late = [&](const Candidate& candidate) {
        return Position{batch.restarts, candidate.decision_frame} < passed_;
      };
      for (const Candidate& candidate : batch.candidates) {
        if (is_late(candidate)) append(late_, number, candidate, batch.fields.data() + candidate.first_field);
      }
      rank.late += std::erase_if(batch.candidates, is_late);
      rank.queue.add(std::move(batch));
    }
    for (const NanFrames& nans : update.nans) {
      const u64 stride = context_.plan.catalog[nans.stage].stride;
      nans_.emplace(Position{nans.restarts, nans.frames.first * stride}, std::pair(number, nans));
    }
    for (const Step& step : update.searched) rank.clock.advance(step, passed_, now - update.age, now);
    if (const auto [restarts, end] = rank.clock.reached(); !update.searched.empty()) {
      rank.usable = {restarts, std::clamp(update.held_since, saturating_sub(end, longest_wait_), end)};
      rank.held_since = {restarts, update.held_since};
    }
    if (update.report) rank.report = std::move(*update.report);
  }

  // Decides which ranks to wait for, and gives credit to those that are not far ahead. After a stop, even the ranks of
  // a file are given up on. Returns whether more is to come.
  bool review(bool is_stopping) {
    const Clock::time_point now = Clock::now();
    const std::scoped_lock lock(mutex_);
    set_states(is_live_ || is_stopping, now);
    limit_ = kNever;
    slowest_ = kNever;
    bool is_more_to_come = false;
    for (const Rank& rank : ranks_) {
      if (rank.is_awaited) limit_ = std::min(limit_, rank.usable);
      if (rank.is_awaited) slowest_ = std::min(slowest_, rank.clock.reached());
      is_more_to_come = is_more_to_come || rank.is_awaited || (!rank.has_ended() && !rank.clock.is_stuck(now));
    }
    for (u64 number = 0; number < ranks_.size(); ++number) {
      // The candidates of a rank that is far ahead of the others cannot wait for ever.
      if (is_overdue(ranks_[number])) set_aside(number, ranks_[number].clock.two_waits_ago());
      give_credit(number);
      context_.ranks.edit(number, [&, &rank = ranks_[number]](RankReport& entry) {
        entry.frames = frames_of(rank);
        entry.candidates = rank.received;
        entry.late_candidates = rank.late;
        entry.error = rank.report.cause;
        if (!rank.report.end_to_end.bins.empty()) entry.p99 = rank.report.end_to_end.p99;
      });
    }
    return is_more_to_come;
  }

  // The next frames that can be passed.
  std::optional<Passed> pass() {
    const std::scoped_lock lock(mutex_);
    std::optional<Step> step;
    for (const Rank& rank : ranks_) {
      const Step* ahead = rank.clock.ahead();
      if (ahead != nullptr && (!step || std::tie(ahead->first, step->frames) < std::tie(step->first, ahead->frames)))
        step = *ahead;
    }
    if (!step || step->first >= limit_) return std::nullopt;
    passed_ = std::min(step->end_position(), limit_);
    step->frames = passed_.frame - step->first.frame;
    for (u64 number = 0; number < ranks_.size(); ++number) note_lacking(number, *step);
    Clock::time_point arrival = Clock::now();
    for (Rank& rank : ranks_) {
      if (const Step* ahead = rank.clock.ahead(); ahead != nullptr && ahead->first == step->first)
        arrival = std::min(arrival, rank.clock.arrival_ahead());
      rank.clock.pass(*step, rank.has_ended());
    }
    return Passed{*step, arrival};
  }

  // For the steps that were passed, and the breaks between them, in order.
  void take(const Step& step, bool is_end, Decided& decided) {
    const std::scoped_lock lock(mutex_);
    taken_ = step.end_position();
    // What a break settles is decided by the first frame that did not come.
    const Position end = is_end ? kNever : Position{taken_.restarts, taken_.frame + (step.frames == 0 ? 1 : 0)};
    decided.by_stage.resize(starts_.stages());
    for (CandidateBatch& batch : decided.by_stage) batch.clear();
    decided.held_from.assign(starts_.stages(), kUnbounded);
    for (u64 number = 0; number < ranks_.size(); ++number) {
      CandidateQueue& queue = ranks_[number].queue;
      queue.take_before(end, [&](const Candidate& candidate, const Number* fields) {
        append(decided.by_stage[candidate.stage], number, candidate, fields);
      });
      for (u32 stage = 0; stage < starts_.stages(); ++stage)
        decided.held_from[stage] = std::min(decided.held_from[stage], queue.held_from(stage, taken_.restarts));
    }
    decided.lacking.clear();
    for (; !lacking_.empty() && lacking_.front().first < taken_; lacking_.pop_front())
      decided.lacking.push_back(lacking_.front().second);
    decided.nans.clear();
    for (; !nans_.empty() && nans_.begin()->first < taken_; nans_.erase(nans_.begin())) {
      if (nans_.begin()->first.restarts == taken_.restarts) decided.nans.push_back(nans_.begin()->second);
    }
    decided.late = std::exchange(late_, {});
  }

  // Each rank's latest report, if it has sent one, with its frames counted as the farm saw them.
  [[nodiscard]] std::vector<Report> reports() const {
    const std::scoped_lock lock(mutex_);
    std::vector<Report> reports;
    for (const Rank& rank : ranks_) reports.emplace_back(rank.report).frames = frames_of(rank);
    return reports;
  }

 private:
  static constexpr Position kNever{kUnbounded, kUnbounded};
  static constexpr u64 kCredit = u64{1} << 18U;  // the candidates that a rank may have on their way, and as many queued

  struct Rank {
    RankClock clock;
    CandidateQueue queue;
    Position usable;                              // the farm's stages have all that they need of it up to here
    Position held_since{kUnbounded, kUnbounded};  // from here on it owes the candidates of pulses that are still open
    Report report{.state = RunState::starting};
    bool is_awaited = true;
    u64 received = 0;
    u64 late = 0;
    u64 credit = 0;

    [[nodiscard]] bool has_ended() const { return report.state == RunState::ended; }
  };

  // A rank is `behind` if most others passed it a `farm.wait` ago, or if it stands still and any did. Asking for most
  // keeps one rank whose numbers run wild from leaving all the others behind.
  void set_states(bool gives_up, Clock::time_point now) {
    std::vector<Position> reached;
    Position furthest;
    for (Rank& rank : ranks_) {
      rank.clock.age(now);
      furthest = std::max(furthest, rank.clock.one_wait_ago());
      reached.push_back(rank.clock.one_wait_ago());
    }
    const auto median = reached.begin() + ((std::ssize(reached) - 1) / 2);
    std::ranges::nth_element(reached, median);

    const std::string outcome =
        gives_up ? "; its frames are counted as lost, and the rest go on" : "; the output waits for it";
    for (u64 number = 0; Rank & rank : ranks_) {
      const RankClock& clock = rank.clock;
      const auto set = [&](RankState state, const std::string& warning) {
        context_.ranks.set_state(number++, state, warning);
        rank.is_awaited = !rank.has_ended() && (state == RankState::working || state == RankState::ahead || !gives_up);
      };
      if (rank.has_ended()) {
        rank.report.outcome == Outcome::done ? set(RankState::ended, "")
                                             : set(RankState::failed, "has failed: " + rank.report.cause);
      } else if (clock.is_silent(now)) {
        set(RankState::silent, "is silent" + outcome);
      } else if (is_live_ && clock.reached() < (clock.is_stuck(now) ? furthest : *median)) {
        set(RankState::behind, "is behind the others" + outcome);
      } else if (is_overdue(rank)) {
        set(RankState::ahead,
            "is far ahead of the others, as after a restart; its candidates are published out of order, and take no "
            "part in the farm's stages");
      } else {
        set(RankState::working, "is back");
      }
    }
  }

  [[nodiscard]] bool is_overdue(const Rank& rank) const { return is_live_ && rank.clock.two_waits_ago() > slowest_; }

  void give_credit(u64 number) {
    Rank& rank = ranks_[number];
    const Step* ahead = rank.clock.ahead();
    const bool is_ahead = taken_ < passed_ || (ahead != nullptr && ahead->first < rank.usable);
    if ((is_ahead && rank.queue.size() > kCredit) || rank.received + (kCredit / 2) < rank.credit) return;
    rank.credit = rank.received + kCredit;
    context_.transport.send(number, Subject::credit, pack(rank.credit));
  }

  void note_lacking(u64 number, const Step& step) {
    const Rank& rank = ranks_[number];
    const auto note = [&](u64 first, u64 end) { lacking_.emplace_back(step.first, Blindness{{first, end}, number}); };
    rank.clock.for_each_lacking(step, note);
    if (!rank.has_ended() && rank.held_since.restarts == step.first.restarts && rank.held_since.frame < step.end())
      note(std::max(rank.held_since.frame, step.first.frame), step.end());
  }

  void set_aside(u64 number, const Position& end) {
    Rank& rank = ranks_[number];
    rank.late += rank.queue.take_before(
        end, [&](const Candidate& candidate, const Number* fields) { append(late_, number, candidate, fields); });
  }

  void append(CandidateBatch& batch, u64 rank, Candidate candidate, const Number* fields) const {
    candidate.cell = (candidate.cell * ranks_.size()) + rank;
    candidate.first_field = batch.fields.size();
    batch.candidates.push_back(candidate);
    batch.fields.insert(batch.fields.end(), fields, fields + context_.plan.catalog[candidate.stage].fields.size());
  }

  // A frame that the rank counts as dropped or missing is not counted again.
  [[nodiscard]] static FrameCounts frames_of(const Rank& rank) {
    FrameCounts frames = rank.report.frames;
    frames.silent = rank.clock.frames_overtaken() - std::min(rank.clock.frames_never_had(), frames.unsearched());
    frames.processed = rank.clock.frames_in_time();
    frames.offered = frames.processed + frames.dropped();
    return frames;
  }

  const CollectorContext& context_;
  bool is_live_;
  CandidateStarts starts_;
  u64 longest_wait_ = 0;  // of the farm's stages, in source frames

  mutable std::mutex mutex_;
  std::deque<Rank> ranks_;
  Position limit_;    // up to which frames may be passed
  Position slowest_;  // that all awaited ranks have reached
  Position passed_;
  Position taken_;
  CandidateBatch late_;
  std::deque<std::pair<Position, Blindness>> lacking_;       // passed and not yet taken, by the start of their step
  std::multimap<Position, std::pair<u64, NanFrames>> nans_;  // not yet taken, by their first source frame
};

}  // namespace sluice::farm
