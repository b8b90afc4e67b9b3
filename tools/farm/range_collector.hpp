// The collector of a source that every rank can read. On the source's thread, it hands out ranges, takes in their
// answers, and plays those in order.
#pragma once

#include "sluice/tools/farm/range_log.hpp"
#include "sluice/tools/farm/range_schedule.hpp"
#include "sluice/tools/farm/shared_collector.hpp"

namespace sluice::farm {

class RangeCollector final : public SharedCollector {
 public:
  // Without `seams`, it cuts anywhere. The log may be null.
  RangeCollector(const CollectorContext& context, std::optional<std::vector<u64>> seams, RangeLog* log)
      : SharedCollector(context), log_(log), heard_at_(context.transport.ranks()) {
    std::map<u64, u64> finished;
    for (const RangeLog::Entry& entry : log != nullptr ? log->entries() : std::span<const RangeLog::Entry>()) {
      answers_[entry.summary.range.begin] = {.saved = &entry};
      finished[entry.summary.range.begin] = entry.summary.end_of_work();
      resumed_frames_ += entry.summary.work.frames;
      resumed_at_ = 0;
    }
    for (const auto& [begin, end] : finished) {
      if (begin == resumed_at_) resumed_at_ = std::min(end, plan().source_info.stream.frames());
    }
    const bool is_slow = std::ranges::any_of(plan().stages, &PlannedStage::span_search);
    schedule_ = RangeSchedule({.ranks = context.transport.ranks(),
                               .total = plan().source_info.stream.frames(),
                               .overlap = context.overlap.value_or(0),
                               .first_frames = is_slow ? 1 : plan().block_frames,
                               .fixed_frames = plan().farm.range,
                               .seams = std::move(seams)},
                              finished);
    // With few files, they should go to the GPUs.
    const FarmReport farm = context.ranks.report();
    for (u64 rank = 0; rank < farm.ranks.size(); ++rank) idle_.push_back(rank);
    std::ranges::stable_partition(idle_, [&](u64 rank) { return farm.ranks[rank].form != Form::cpu; });
  }

  void produce(BlockWriter& writer) override {
    if (log_ != nullptr) log_->begin();
    for (u64 next = 0; next != kUnbounded && !writer.stopping();) {
      serve_ranks(answers_.contains(next) ? Duration{} : kWaitForAnswer);
      if (const auto answer = answers_.extract(next)) next = play(answer.mapped(), writer);
    }
    if (log_ != nullptr) log_->sync();
  }

  void amend(Report& report) const override {
    report.resumed_at = resumed_at_;
    report.resumed_frames = std::min(resumed_frames_, report.frames.processed);
  }

 private:
  // A packed RangeAnswer that waits for its turn.
  struct Answer {
    std::string body;
    u64 rank = 0;
    const RangeLog::Entry* saved = nullptr;  // in place of the body
  };

  static constexpr u64 kMostWaitingBytes = u64{1} << 30U;
  static constexpr Duration kWaitForAnswer = std::chrono::milliseconds(5);
  static constexpr Duration kWaitForRoom = std::chrono::microseconds(100);

  // Keeps every rank busy, and looks for those that are silent.
  void serve_ranks(Duration timeout) {
    std::erase_if(idle_, [&](u64 rank) { return give_range(rank); });
    const Clock::time_point now = Clock::now();
    for (Message& message : context().transport.for_collector().take_all(timeout)) read(std::move(message));
    for (u64 rank = 0; rank < heard_at_.size(); ++rank) {
      if (heard_at_[rank] && now - *heard_at_[rank] > plan().farm.wait)
        context().ranks.set_state(rank, RankState::silent, "is silent; the output waits for its range");
    }
  }

  bool give_range(u64 rank) {
    const auto places = waiting_bytes_ > kMostWaitingBytes ? std::nullopt : schedule_.next_for(rank);
    if (!places) return false;
    context().transport.send(rank, Subject::range, pack(Range{places->first, places->second}));
    heard_at_[rank] = Clock::now();
    return true;
  }

  void read(Message message) {
    const u64 rank = message.rank;
    if (message.subject == Subject::stalled) return;
    if (heard_at_[rank]) heard_at_[rank] = Clock::now();
    context().ranks.set_state(rank, RankState::working, "is back");
    if (message.subject != Subject::range_answer) return;
    const auto summary = unpack<RangeSummary>(message.body);
    heard_at_[rank].reset();
    context().ranks.add_work(rank, summary.work);
    schedule_.learn(rank, summary.work.frames + summary.work.overlap_frames, summary.work.time, message.body.size());
    if (summary.failure || summary.stream_end) schedule_.close();
    if (!give_range(rank)) idle_.push_back(rank);
    if (log_ != nullptr && !summary.failure) log_->add(message.body);
    waiting_bytes_ += message.body.size();
    answers_[summary.range.begin] = {std::move(message.body), rank};
  }

  // Returns where the next range begins, or kUnbounded after the last.
  u64 play(const Answer& waiting, BlockWriter& writer) {
    waiting_bytes_ -= waiting.body.size();
    auto answer =
        waiting.saved != nullptr ? unpack<RangeAnswer>(log_->read(*waiting.saved)) : unpack<RangeAnswer>(waiting.body);
    for (Incident& incident : answer.incidents) writer.incident(std::move(incident));
    for (SearchedStep& searched : answer.steps) {
      while (!writer.has_room() && !writer.stopping()) serve_ranks(kWaitForRoom);
      if (writer.stopping()) return kUnbounded;
      const Step& step = searched.step;
      played_.edit()->emplace_back(step, std::move(searched.results));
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

  std::optional<PartialResults> take_results(const Task& task) override {
    const auto played = played_.edit();
    if (played->empty() || played->front().first != task.step) {
      if (task.is_end()) return std::nullopt;  // a run that is stopped ends where no rank did
      throw std::runtime_error(fmt::format(
          "the ranks disagree about what follows frame {}; do they all see the same files?", task.step.first.frame));
    }
    PartialResults results = std::move(played->front().second);
    played->pop_front();
    return results;
  }

  RangeLog* log_;
  std::optional<u64> resumed_at_;
  u64 resumed_frames_ = 0;
  RangeSchedule schedule_{RangeSchedule::Shape{}};
  std::vector<u64> idle_;
  std::vector<std::optional<Clock::time_point>> heard_at_;  // while a rank has a range
  std::map<u64, Answer> answers_;                           // by where their ranges begin
  u64 waiting_bytes_ = 0;
  bool is_after_break_ = false;
  Guarded<std::deque<std::pair<Step, PartialResults>>> played_;  // on their way to the executor's thread
};

}  // namespace sluice::farm
