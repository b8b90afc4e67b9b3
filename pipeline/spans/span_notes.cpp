#include "sluice/pipeline/spans/span_notes.hpp"

namespace sluice {

size_t SpanNotes::add_stage() {
  stages_.emplace_back();
  return stages_.size() - 1;
}

std::string_view SpanNotes::begin_span(size_t stage) {
  if (!are_wanted()) return {};
  Notes& notes = stages_[stage];
  if (notes.begun == notes.spans.size()) notes.spans.emplace_back();
  return notes.spans[notes.begun++];
}

void SpanNotes::write(size_t stage, std::string note) {
  Notes& notes = stages_[stage];
  notes.spans[notes.begun - 1] = std::move(note);
  unsaved_ = true;
}

void SpanNotes::pass_on() {
  if (unsaved_) outbox_->pass_on_checkpoint({}, pack());
}

std::string SpanNotes::rebase(u64 base_bytes) {
  for (Notes& notes : stages_) {
    for (; notes.begun > 0; --notes.begun) notes.spans.pop_front();
  }
  base_bytes_ = base_bytes;
  return pack();
}

void SpanNotes::keep(Archive& state) {
  for (Notes& notes : stages_) state(notes.spans);
}

std::string SpanNotes::pack() {
  Archive state;
  keep(state);
  std::string packed = state.take();
  due_ = Clock::now() + time_between_checkpoints(period_.value_or(Duration{}), base_bytes_ + packed.size());
  unsaved_ = false;
  return packed;
}

}  // namespace sluice
