// The leader's side of one job: it hands the pipeline out, checks that the ranks agree, and chooses how to cut the
// work.
#pragma once

#include <set>

#include "sluice/pipeline/control/run.hpp"
#include "sluice/tools/farm/collector.hpp"
#include "sluice/tools/farm/range_log.hpp"

namespace sluice::farm {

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
void size_for_collector(Plan& plan, u64 ranks, bool has_own_inputs);

// The whole farm at work on one plan of the collector's. Once it is made, every rank is ready, or it has thrown.
class FarmJob : Immovable {
 public:
  // `job` has its document, and says whether inputs are the ranks' own. `warn` gets the ranks' warnings too.
  FarmJob(MpiTransport& transport, std::span<const Hello> hellos, Plan& plan, Job job, RangeLog* log,
          const Control::Warn& warn);

  [[nodiscard]] FarmReport report() const { return table_->report(); }
  // With these, a run of the plan is the collector. The job must outlive it.
  RunHooks complete(RunHooks hooks);
  // Whether a signal to a worker has stopped that run.
  [[nodiscard]] bool was_signalled() const { return was_signalled_; }

 private:
  struct JobEnder {
    void operator()(MpiTransport* transport) const { transport->send_to_all(Subject::end_job); }
  };

  void hand_out_jobs(std::span<const Hello> hellos);
  void check_agreement() const;
  FarmReport choose_cut(std::span<const Hello> hellos, const Control::Warn& warn);

  [[nodiscard]] bool kinds_differ() const {
    return std::ranges::any_of(ranks_, [&](const Readiness& rank) { return rank.kind != ranks_[0].kind; });
  }

  std::unique_ptr<Collector> make_collector(Outbox& outbox, Control& control);
  void amend(Report& report) const;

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
