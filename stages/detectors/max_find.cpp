#include "sluice/kernels/max_find/max_find.hpp"

#include "sluice/kernels/best_of.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/detectors/levels.hpp"
#include "sluice/stages/detectors/span.hpp"

namespace sluice {
namespace {

struct Contender {
  u64 key;
  u64 restarts;  // before it, since frame numbers repeat after one
  u64 frame;
  u64 cell;
  FrameLabel label;
};

bool wins_over(const Contender& a, const Contender& b) {
  return std::tie(b.key, a.restarts, a.frame, a.cell) < std::tie(a.key, b.restarts, b.frame, b.cell);
}

// The ordered part keeps the best of the open span. That joins spans that cross blocks, and in the hybrid form it
// is the final max-find.
class MaxFind final : public Detector {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("above", above_, "Only elements strictly over this level are candidates.");
    parameters.add("count", search_.count, "How many of the largest to report from each span.").between(1, 65536);
    parameters.add("span", span_, "The frames that compete with each other.");
  }

  Description plan(const StreamInfo& input, Checker& check) override {
    type_ = input.type;
    cells_ = input.cells();
    search_.level = plan_above(above_, input, check);
    check.attempt("span", [&] { spans_ = Spans::of(span_, input.axes[0]); });
    return {.fields = {{"value", is_float(type_)}}};
  }

  [[nodiscard]] bool has_form(Form /*form*/) const override { return true; }

  Needs prepare(Form form, u64 most_frames) override {
    search_.partial = form == Form::hybrid;
    search_.group_size = std::min(spans_.frames, most_frames) * cells_;
    return {.scratch_bytes =
                form == Form::cpu ? 0 : max_find_scratch_bytes(most_frames * cells_, search_.group_size, search_.count),
            .state_bytes = search_.count * sizeof(Contender),
            .piece_bytes = sizeof(LocatedSample),
            .least_pieces = search_.count};
  }

  void search(const Work& work, const Page& page) const override {
    const Window& window = work.window;
    MaxSearch search = search_;
    search.first_group_size = (std::min(spans_.last_of(window.first), window.end - 1) + 1 - window.first) * cells_;
    find_maxima(work.queue, search, area_of(window, type_, cells_), work.scratch, page);
  }

  void begin() override { best_.resize(search_.count); }

  void join(const Window& window, std::span<const std::byte> pieces, Emitter& out) override {
    for (const LocatedSample& found : as<LocatedSample>(pieces)) {
      const u64 frame = window.first + (found.element / cells_);
      if (frame > span_last_) close_span(out);
      span_last_ = spans_.last_of(frame);
      held_ = keep_best(best_.data(), held_, best_.size(),
                        {found.key, restarts_, frame, found.element % cells_, out.label_of(frame)}, wins_over);
    }
  }

  void settle(const Window& window, Emitter& out) override {
    if (span_last_ < window.end) close_span(out);
  }

  void interrupt(const Break& cause, Emitter& out) override {
    if (Spans::ended_by(cause, span_last_)) close_span(out);
    if (cause.kind == Break::Kind::restart) ++restarts_;
  }

 private:
  void close_span(Emitter& out) {
    std::sort_heap(best_.data(), best_.data() + held_, wins_over);
    for (u32 rank = 0; rank < held_; ++rank) {
      const Contender& winner = best_[rank];
      out.emit({winner.frame, winner.cell, span_last_, rank, winner.label},
               std::array{sample_of(type_, winner.key, Polarity::positive)});
    }
    held_ = 0;
  }

  std::optional<Quantity> above_;
  SpanLength span_{Quantity{1}};
  SampleType type_{};
  u64 cells_ = 1;
  Spans spans_;
  MaxSearch search_;

  std::vector<Contender> best_;
  u64 held_ = 0;
  u64 span_last_ = 0;
  u64 restarts_ = 0;
};

const Registration<MaxFind> kRegistration("max_find", "Finds the largest elements of each span of frames.");

}  // namespace
}  // namespace sluice
