// Saves the progress of span searches between checkpoints.
#pragma once

#include <deque>

#include "sluice/pipeline/archive.hpp"
#include "sluice/pipeline/events/outbox.hpp"

namespace sluice {

// How long after a checkpoint of this size the next is due, so that a large state takes a small share of the time.
inline Duration time_between_checkpoints(Duration period, u64 bytes) {
  constexpr Duration kWaitPerByte{50};
  return std::max(period, kWaitPerByte * static_cast<i64>(bytes));
}

// Lets a checkpoint resume inside a span. Its *base* is the state between two blocks, and each span begun since has a
// *note* of its progress. A resumed run meets the same spans in the same order, so a note's place is its key.
class SpanNotes {
 public:
  // With no outbox, they are never to be saved.
  explicit SpanNotes(Outbox* outbox = nullptr) : outbox_(outbox) {}

  // Returns the number by which the stage is known here.
  size_t add_stage() {
    stages_.emplace_back();
    return stages_.size() - 1;
  }

  void save_every(Duration period) { period_ = period; }

  [[nodiscard]] bool are_wanted() const { return period_ && !stages_.empty(); }
  [[nodiscard]] bool are_due() const { return are_wanted() && Clock::now() >= due_; }

  // Goes on to the stage's next span. Returns what an earlier run noted of it, if anything.
  std::string_view begin_span(size_t stage) {
    if (!are_wanted()) return {};
    Notes& notes = stages_[stage];
    if (notes.begun == notes.spans.size()) notes.spans.emplace_back();
    return notes.spans[notes.begun++];
  }

  // Of the span begun last.
  void write(size_t stage, std::string note) {
    Notes& notes = stages_[stage];
    notes.spans[notes.begun - 1] = std::move(note);
    unsaved_ = true;
  }

  // Sends them to the publisher, if any has changed.
  void pass_on() {
    if (unsaved_) outbox_->pass_on_checkpoint({}, pack());
  }

  // Forgets the spans that a new base covers. Returns what is to follow it: nothing, if no stage searches spans.
  std::string rebase(u64 base_bytes) {
    for (Notes& notes : stages_) {
      for (; notes.begun > 0; --notes.begun) notes.spans.pop_front();
    }
    base_bytes_ = base_bytes;
    return pack();
  }

  void keep(Archive& state) {
    for (Notes& notes : stages_) state(notes.spans);
  }

 private:
  struct Notes {
    std::deque<std::string> spans;
    size_t begun = 0;
  };

  std::string pack() {
    Archive state;
    keep(state);
    std::string packed = state.take();
    due_ = Clock::now() + time_between_checkpoints(period_.value_or(Duration{}), base_bytes_ + packed.size());
    unsaved_ = false;
    return packed;
  }

  Outbox* outbox_;
  std::vector<Notes> stages_;
  std::optional<Duration> period_;
  Clock::time_point due_;
  u64 base_bytes_ = 0;
  bool unsaved_ = false;
};

}  // namespace sluice
