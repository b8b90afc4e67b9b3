// The collector of a source that every rank can read. One thread hands out ranges and takes in their answers, and the
// source's thread plays those in order.
#include <future>

#include "sluice/tools/farm/collector.hpp"
#include "sluice/tools/farm/range_log.hpp"
#include "sluice/tools/farm/range_schedule.hpp"
#include "sluice/tools/farm/results_backend.hpp"

namespace sluice::farm {
namespace {

using namespace std::chrono_literals;

// Answers that wait for their turn. For any thread.
class ReorderBuffer {
 public:
  struct Answer {
    std::string body;
    u64 rank = 0;
    const RangeLog::Entry* saved = nullptr;  // in place of the body
  };

  void put(u64 begin, Answer answer) {
    const std::scoped_lock lock(mutex_);
    bytes_ += answer.body.size();
    answers_[begin] = std::move(answer);
    came_.notify_one();
  }

  std::optional<Answer> take(u64 begin, Duration timeout) {
    std::unique_lock lock(mutex_);
    if (!came_.wait_for(lock, timeout, [&] { return answers_.contains(begin); })) return std::nullopt;
    Answer answer = std::move(answers_.extract(begin).mapped());
    bytes_ -= answer.body.size();
    return answer;
  }

  [[nodiscard]] bool is_full() const { return bytes_ > kMostBytes; }

 private:
  static constexpr u64 kMostBytes = u64{1} << 30U;

  std::mutex mutex_;
  std::condition_variable came_;
  std::map<u64, Answer> answers_;
  std::atomic<u64> bytes_ = 0;
};

// Keeps every rank busy.
class Dispatcher {
 public:
  Dispatcher(const CollectorContext& context, RangeSchedule schedule, ReorderBuffer& answers, RangeLog* log)
      : context_(context),
        schedule_(std::move(schedule)),
        answers_(answers),
        log_(log),
        heard_at_(context.transport.ranks()) {
    // With few files, they should go to the GPUs.
    const FarmReport farm = context.roster.report();
    for (u64 rank = 0; rank < farm.ranks.size(); ++rank) idle_.push_back(rank);
    std::ranges::stable_partition(idle_, [&](u64 rank) { return farm.ranks[rank].form != Form::cpu; });
  }

  void work(const std::atomic<bool>& is_over) {
    while (!is_over) {
      std::erase_if(idle_, [&](u64 rank) { return !answers_.is_full() && give_range(rank); });
      Inbox& inbox = context_.transport.for_collector();
      if (std::optional<Message> message = inbox.take(5ms)) read(std::move(*message));
      if (inbox.size() == 0) look_for_silence();
    }
  }

 private:
  bool give_range(u64 rank) {
    const std::optional<RangeSchedule::Places> places = schedule_.next_for(rank);
    if (!places) return false;
    Range range{places->first, places->second};
    context_.transport.send(rank, Subject::range, pack(range));
    heard_at_[rank] = Clock::now();
    return true;
  }

  void read(Message message) {
    const u64 rank = message.from;
    if (message.subject == Subject::pulse && !unpack<Pulse>(message.body).is_moving) return;
    if (heard_at_[rank]) heard_at_[rank] = Clock::now();
    context_.roster.set_state(rank, RankState::working, "is back");
    if (message.subject != Subject::range_answer) return;
    const auto summary = unpack<RangeSummary>(message.body);
    const Effort& effort = summary.effort;
    heard_at_[rank].reset();
    context_.roster.add_effort(rank, effort);
    schedule_.learn(rank, effort.frames + effort.overlap_frames, effort.time, message.body.size());
    if (summary.failure || summary.stream_end) schedule_.close();
    if (answers_.is_full() || !give_range(rank)) idle_.push_back(rank);
    if (log_ != nullptr && !summary.failure) log_->add(message.body);
    answers_.put(summary.range.begin, {std::move(message.body), rank});
  }

  void look_for_silence() {
    for (u64 rank = 0; rank < heard_at_.size(); ++rank) {
      if (heard_at_[rank] && Clock::now() - *heard_at_[rank] > context_.plan.farm.wait)
        context_.roster.set_state(rank, RankState::silent, "is silent; the output waits for its range");
    }
  }

  const CollectorContext& context_;
  RangeSchedule schedule_;
  ReorderBuffer& answers_;
  RangeLog* log_;
  std::vector<u64> idle_;
  std::vector<std::optional<Clock::time_point>> heard_at_;  // while it has a range
};

// From the source's thread to the executor's.
class StepQueue {
 public:
  void push(const Step& step, PartialResults results) {
    const std::scoped_lock lock(mutex_);
    steps_.emplace_back(step, std::move(results));
  }

  std::optional<PartialResults> pop_if(const Step& step) {
    const std::scoped_lock lock(mutex_);
    if (steps_.empty() || steps_.front().first != step) return std::nullopt;
    PartialResults results = std::move(steps_.front().second);
    steps_.pop_front();
    return results;
  }

 private:
  std::mutex mutex_;
  std::deque<std::pair<Step, PartialResults>> steps_;
};

class RangeBackend final : public ResultsBackend {
 public:
  RangeBackend(const Plan& plan, Control& control, StepQueue& steps) : ResultsBackend(plan, control), steps_(steps) {}

 private:
  // A run that is stopped ends where no rank did.
  std::optional<PartialResults> take_results(const Task& task) override {
    std::optional<PartialResults> results = steps_.pop_if(task.step);
    if (results || (task.step.kind == Step::Kind::interruption && task.cause.kind == Break::Kind::end)) return results;
    throw std::runtime_error(fmt::format(
        "the ranks disagree about what follows frame {}; do they all see the same files?", task.step.first.frame));
  }

  StepQueue& steps_;
};

class RangeCollector final : public Collector {
 public:
  RangeCollector(const CollectorContext& context, std::optional<std::vector<u64>> seams, RangeLog* log)
      : context_(context), seams_(std::move(seams)), log_(log) {
    if (log == nullptr) return;
    for (const RangeLog::Entry& entry : log->entries()) {
      finished_[entry.summary.range.begin] = entry.summary.stream_end ? kUnbounded : entry.summary.range.end;
      answers_.put(entry.summary.range.begin, {.saved = &entry});
      resumed_frames_ += entry.summary.effort.frames;
    }
    if (finished_.empty()) return;
    resumed_at_ = 0;
    for (const auto& [begin, end] : finished_) {
      if (begin == resumed_at_) resumed_at_ = std::min(end, context.plan.source_info.stream.frames());
    }
  }

  std::unique_ptr<StageBackend> make_backend(Outbox& /*outbox*/, Control& control) override {
    return std::make_unique<RangeBackend>(context_.plan, control, steps_);
  }

  void produce(BlockWriter& writer) override {
    if (log_ != nullptr) log_->begin();
    Dispatcher dispatcher(context_, make_schedule(), answers_, log_);
    std::atomic<bool> is_over = false;
    std::future<void> work = std::async(std::launch::async, [&] { dispatcher.work(is_over); });
    const auto set_flag = [](std::atomic<bool>* flag) { *flag = true; };
    std::unique_ptr<std::atomic<bool>, decltype(set_flag)> at_any_exit(&is_over);
    for (u64 next = 0; next != kUnbounded && !writer.stopping() && work.wait_for(0s) != std::future_status::ready;) {
      if (const std::optional<ReorderBuffer::Answer> answer = answers_.take(next, 20ms)) next = play(*answer, writer);
    }
    at_any_exit.reset();
    work.get();
    if (log_ != nullptr) log_->sync();
  }

  void amend(Report& report) const override {
    report.resumed_at = resumed_at_;
    report.resumed_frames = std::min(resumed_frames_, report.frames.processed);
  }

 private:
  [[nodiscard]] RangeSchedule make_schedule() const {
    const Plan& plan = context_.plan;
    const bool is_slow =
        std::ranges::any_of(plan.stages, [](const PlannedStage& stage) { return stage.span_search != nullptr; });
    return RangeSchedule({.ranks = context_.transport.ranks(),
                          .total = plan.source_info.stream.frames(),
                          .overlap = context_.overlap.value_or(0),
                          .first_frames = is_slow ? 1 : plan.block_frames,
                          .fixed_frames = plan.farm.range,
                          .seams = seams_},
                         finished_);
  }

  // Returns where the next range begins, or kUnbounded after the last.
  u64 play(const ReorderBuffer::Answer& waiting, BlockWriter& writer) {
    auto answer =
        waiting.saved != nullptr ? unpack<RangeAnswer>(log_->read(*waiting.saved)) : unpack<RangeAnswer>(waiting.body);
    for (Incident& incident : answer.incidents) writer.incident(std::move(incident));
    for (SearchedStep& searched : answer.steps) {
      if (writer.stopping()) return kUnbounded;
      const Step& step = searched.step;
      steps_.push(step, std::move(searched.results));
      if (step.kind == Step::Kind::interruption) is_after_break_ = true;
      if (step.kind != Step::Kind::frames) continue;
      writer.arrive_at(step.first, searched.place, std::exchange(is_after_break_, false));
      writer.lend(nullptr, step.frames, Clock::now(), searched.labels);
    }
    const RangeSummary& summary = answer.summary;
    if (summary.failure)
      summary.failure->raise(summary.failure->outcome == Outcome::bad_input ? "" : about_rank(waiting.rank));
    if (!summary.stream_end) return summary.range.end;
    if (*summary.stream_end < writer.place() || *summary.stream_end < summary.range.begin)
      throw InputError(about_rank(waiting.rank) + "its input ends sooner than the others'");
    writer.arrive_at(writer.position(), *summary.stream_end, /*afresh=*/false);
    return kUnbounded;
  }

  CollectorContext context_;
  std::optional<std::vector<u64>> seams_;
  RangeLog* log_;
  std::map<u64, u64> finished_;
  std::optional<u64> resumed_at_;
  u64 resumed_frames_ = 0;
  ReorderBuffer answers_;
  StepQueue steps_;
  bool is_after_break_ = false;
};

}  // namespace

std::unique_ptr<Collector> collect_ranges(const CollectorContext& context, std::optional<std::vector<u64>> seams,
                                          RangeLog* log) {
  return std::make_unique<RangeCollector>(context, std::move(seams), log);
}

}  // namespace sluice::farm
