// Reads the `span` of a detector or a sum.
#pragma once

#include "sluice/pipeline/settings/words.hpp"
#include "sluice/pipeline/stage.hpp"

namespace sluice {

// A length of time as typed; none means the whole stream.
struct SpanLength {
  std::optional<Quantity> length;
};

template <>
struct Reader<SpanLength> {
  static SpanLength read(const Value& value) {
    if (same_word(value.text, "all")) return {};
    if (!parse_quantity(value.text)) refuse_value(value, "a number of frames, or 'all'");
    return {Reader<Quantity>::read(value)};
  }
  static std::string type() { return "quantity or all"; }
  static std::string show(const SpanLength& span) { return span.length ? Reader<Quantity>::show(*span.length) : "all"; }
};

// Cuts time into [k * frames, (k + 1) * frames).
struct Spans {
  u64 frames = kUnbounded;

  static Spans of(const SpanLength& typed, const Axis& time) {
    return {typed.length ? time.whole_samples_in(*typed.length) : kUnbounded};
  }

  // The last frame of the span that holds this one.
  [[nodiscard]] u64 last_of(u64 frame) const {
    return frames == kUnbounded ? kUnbounded : frame - (frame % frames) + frames - 1;
  }

  // A span goes on over a gap that ends inside it, and the whole stream goes on over a restart.
  [[nodiscard]] static bool ended_by(const Break& cause, u64 span_last) {
    if (cause.kind == Break::Kind::gap) return cause.resumes_at > span_last;
    return cause.kind == Break::Kind::end || span_last != kUnbounded;
  }
};

}  // namespace sluice
