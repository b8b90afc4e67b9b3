// Emits candidates at elements of the window that is being joined.
#pragma once

#include "sluice/pipeline/stage.hpp"

namespace sluice {

// Where the emitter takes them so, it gathers candidates and hands them over together, which halves their cost in a
// flood. finish() must follow.
class ElementEmitter {
 public:
  static constexpr size_t kMostFields = 4;

  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the arrays are written before they are read
  ElementEmitter(const Window& window, size_t fields, Emitter& out)
      : window_(window), out_(out), field_count_(fields), gathers_(out.takes_many()) {}

  // `frame` and `cell` are those of `element`. Returns the fields, as Emitter::emit() does.
  Number* emit(u64 element, u64 frame, u64 cell, u64 settled_at) {
    if (!gathers_) return out_.emit(frame, cell, settled_at, 0, window_.with_column(out_.label_of(frame), element));
    if (gathered_ == kMostGathered) finish();
    places_[gathered_] = {frame, cell, settled_at};
    return &fields_[gathered_++ * field_count_];
  }

  void finish() {
    if (gathered_ != 0) out_.emit_many({places_.data(), gathered_}, {fields_.data(), gathered_ * field_count_});
    gathered_ = 0;
  }

 private:
  static constexpr size_t kMostGathered = 32;

  const Window& window_;
  Emitter& out_;
  size_t field_count_;
  bool gathers_;
  size_t gathered_ = 0;
  std::array<Emitter::Place, kMostGathered> places_;
  std::array<Number, kMostGathered * kMostFields> fields_;
};

}  // namespace sluice
