// A worker that reads the source itself. Ranges come in rising order, so it never has to go back.
#pragma once

#include <future>

#include "sluice/pipeline/system/machine.hpp"
#include "sluice/tools/farm/searcher.hpp"

namespace sluice::farm {

// Leads the source through a range's overlap and the range, and then to one more frame, the *peek*, which shows
// whether a break comes between. There the source waits for the next range.
class AssignedRanges final : public ReadSchedule {
 public:
  explicit AssignedRanges(Searcher& searcher) : searcher_(searcher) {}

  void go_on(u64 start, const Range& range) { *assigned_.edit() = {start, range}; }
  void close() { go_on(0, {0, kUnbounded}); }

  ReadRange range_from(u64 place, u64 written_end) override {
    searcher_.note_progress();
    const auto [start, range] =
        *assigned_.edit_when([&](const Assigned& now) { return now.second && written_end <= now.second->end; });
    if (place < start) return {start - place, false};
    if (place < range->begin) return {range->begin - place, true};
    // The frame at a cut is read alone, so that both ranks meet the same incidents in it.
    return {(place == range->begin && place != 0) || place >= range->end ? 1 : range->end - place, true};
  }

  void note(u64 place, Incident incident) override { incidents_.edit()->emplace_back(place, std::move(incident)); }

  // An incident at a cut belongs to the range before it.
  std::vector<Incident> take_incidents(const Range& range) {
    std::vector<Incident> own;
    for (const auto met = incidents_.edit(); !met->empty() && met->front().first <= range.end; met->pop_front()) {
      if (met->front().first > range.begin || range.begin == 0) own.push_back(std::move(met->front().second));
    }
    return own;
  }

 private:
  using Assigned = std::pair<u64, std::optional<Range>>;  // where its overlap starts, and the range

  Searcher& searcher_;
  Guarded<Assigned> assigned_;
  Guarded<std::deque<std::pair<u64, Incident>>> incidents_;
};

class RangeWorker {
 public:
  RangeWorker(MpiTransport& transport, const Job& job, Plan& plan)
      : transport_(transport), plan_(plan), overlap_(job.overlap), searcher_(transport, plan) {
    plan.source->open(plan.consumer());
  }

  void work() {
    const std::jthread reader([this] { read_source(); });
    for (Message message; (message = transport_.for_worker().take()).subject == Subject::range;) {
      answer(unpack<Range>(message.body));
      if (control_.aborted() && !answer_.summary.failure) break;
      transport_.send(kCollectorRank, Subject::range_answer, pack(answer_));
      if (answer_.summary.failure) break;
    }
    control_.request_stop();
    schedule_.close();
    searcher_.release_all();  // or the source might wait for a slot for ever
    for (; !ring_.finished(); ring_.wait(std::chrono::milliseconds(10))) {
      while (Block* block = ring_.take()) ring_.release(*block);
    }
  }

 private:
  void read_source() {
    pin_thread(plan_.run.cores, RunSettings::source);
    SourceCounts unused;  // the collector counts, from the steps
    BlockWriter writer(ring_,
                       {.frame_bytes = plan_.source_info.stream.frame_bytes(),
                        .block_frames = plan_.block_frames,
                        .linger = Duration::max(),
                        .wait = plan_.run.wait,
                        .threads = plan_.threads(),
                        .schedule = &schedule_},
                       control_, unused);
    writer.run(*plan_.source);
    source_end_.set_value(writer.place());
  }

  void answer(const Range& range) {
    searcher_.begin();
    answer_ = {{range}};
    RangeSummary& summary = answer_.summary;
    try {
      search(range);
      summary.work = searcher_.finish();
      if (control_.outcome() != Outcome::done && peek_ == nullptr)
        summary.failure = Failure::of(control_.outcome(), control_.cause());
    } catch (const std::exception&) {
      summary.failure = Failure::of_current_exception();
      answer_.steps.clear();  // some are unfinished
    }
    answer_.incidents = schedule_.take_incidents(range);
  }

  void search(const Range& range) {
    const u64 start = saturating_sub(range.begin, overlap_.value_or(0));
    if (peek_ != nullptr && peek_->place < start) {
      searcher_.release(*std::exchange(peek_, nullptr));
      searcher_.start_afresh();
    }
    schedule_.go_on(start, range);
    bool owns_front = false;
    while (Block* block = peek_ != nullptr ? std::exchange(peek_, nullptr) : searcher_.next_block()) {
      const bool is_peek = block->place >= range.end;
      // With no overlap that would do, each range is a segment of its own.
      block->starts_afresh = is_peek && !overlap_;
      if (searcher_.front().breaks_before(*block)) cross_gap(*block, owns_front);
      if (is_peek) {
        peek_ = block;
        return;
      }
      owns_front = block->place >= range.begin;
      next_serial_ = block->serial + 1;
      searcher_.search(*block, owns_front ? &add_frames(*block) : nullptr);
    }
    if (control_.aborted()) return;
    if (searcher_.front().in_segment) searcher_.interrupt({}, add_step(owns_front, Step::Kind::interruption, 0));
    if (const u64 end = ended_at_.get(); end <= range.end) answer_.summary.stream_end = end;
  }

  void cross_gap(const Block& next, bool is_own) {
    const LaunchCursor front = searcher_.front();
    if (front.can_mask_before(next, next_serial_, plan_.longest_masked_gap())) {
      searcher_.mask(next.first - front.end, add_step(is_own, Step::Kind::masked, next.first - front.end));
    } else {
      searcher_.interrupt(front.break_before(next), add_step(is_own, Step::Kind::interruption, 0));
    }
  }

  // Null for a step of the overlap.
  PartialResults* add_step(bool is_own, Step::Kind kind, u64 frames) {
    const Step step{kind, {searcher_.front().restarts, searcher_.front().end}, frames};
    return is_own ? &answer_.steps.emplace_back(SearchedStep{step}).results : nullptr;
  }

  PartialResults& add_frames(const Block& block) {
    const Step step{Step::Kind::frames, {block.restarts, block.first}, block.frames};
    return answer_.steps.emplace_back(SearchedStep{step, block.place, block.labels}).results;
  }

  MpiTransport& transport_;
  Plan& plan_;
  std::optional<u64> overlap_;
  Searcher searcher_;
  Control& control_ = searcher_.control();
  Ring& ring_ = searcher_.ring();
  AssignedRanges schedule_{searcher_};
  std::promise<u64> source_end_;
  std::shared_future<u64> ended_at_ = source_end_.get_future();
  Block* peek_ = nullptr;
  u64 next_serial_ = 0;
  RangeAnswer answer_;
};

}  // namespace sluice::farm
