// Lines up the candidates of ranks that have inputs of their own.
#pragma once

#include "sluice/pipeline/combiner.hpp"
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
    std::vector<u64> held_from;      // by stage
    std::vector<Blindness> lacking;  // the frames that some rank has no part in
  };

  struct Passed {
    Step step;
    Clock::time_point arrival;  // of its first frame, at the rank that had it first
  };

  Merger(const CollectorContext& context, bool is_live);

  [[nodiscard]] const Beginnings& beginnings() const { return beginnings_; }

  // Before the ranks are given their first credit.
  void start();
  void read(u64 number, News news);
  // Decides which ranks to wait for, and lets those send more that are not far ahead. After a stop, even the ranks of
  // a file are given up on. Returns whether more is to come.
  bool review(bool is_stopping);
  // The next frames that can be passed.
  std::optional<Passed> pass();
  // For the steps that were passed, and the breaks between them, in order.
  void take(const Step& step, bool is_end, Decided& decided);

  // Each rank's latest, if it has sent one, with its frames counted as the farm saw them.
  [[nodiscard]] std::vector<Report> reports() const;

 private:
  struct Rank {
    RankClock clock;
    CandidateQueue queue;
    Position usable;                              // it has sent all that the farm's stages need to come so far
    Position held_since{kUnbounded, kUnbounded};  // from here on it owes the candidates of pulses that are still open
    Report report{.state = RunState::starting};
    bool is_awaited = true;
    u64 received = 0;
    u64 late = 0;
    u64 credit = 0;

    [[nodiscard]] bool has_ended() const { return report.state == RunState::ended; }
  };

  void judge(bool gives_up, Clock::time_point now);
  [[nodiscard]] bool is_overdue(const Rank& rank) const { return is_live_ && rank.clock.longer_reached() > slowest_; }
  void give_credit(u64 number);
  void note_lacking(u64 number, const Step& step);
  void set_aside(u64 number, const Position& end);
  void append(CandidateBatch& batch, u64 rank, Candidate candidate, const Number* fields) const;
  [[nodiscard]] static FrameCounts frames_of(const Rank& rank);

  const CollectorContext& context_;
  bool is_live_;
  Beginnings beginnings_;
  u64 longest_wait_ = 0;  // of the farm's stages, in source frames

  mutable std::mutex mutex_;
  std::deque<Rank> ranks_;
  Position limit_;    // that it may pass
  Position slowest_;  // that all awaited ranks have reached
  Position passed_;
  Position taken_;
  CandidateBatch late_;
  std::deque<std::pair<Position, Blindness>> lacking_;  // passed and not yet taken, by the start of their step
};

}  // namespace sluice::farm
