#include "sluice/kernels/max_find/max_find.hpp"

#include <utility>

#include "sluice/kernels/base/best_of.hpp"
#include "sluice/pipeline/archive.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/common/span.hpp"
#include "sluice/stages/detectors/best_candidates.hpp"
#include "sluice/stages/detectors/fusing_detector.hpp"

namespace sluice {
namespace {

struct Contender {
  u64 key;
  u64 restarts;  // before it, since frame numbers repeat after one
  u64 frame;
  u64 cell;
  FrameLabel label;

  void keep(Archive& state) { state(key, restarts, frame, cell, label); }
};

constexpr auto kWinsOver = [](const Contender& a, const Contender& b) {
  return std::tie(b.key, a.restarts, a.frame, a.cell) < std::tie(a.key, b.restarts, b.frame, b.cell);
};

// The ordered part keeps the best of the open span. That joins spans that cross blocks, and in the hybrid form it
// is the final max-find.
class MaxFind final : public FusingDetector {
 public:
  void declare(Parameters& parameters) override {
    FusingDetector::declare(parameters);
    parameters.add("polarity", search_.polarity, "Whether it finds the largest elements, or the least.");
    parameters.add("below", below_, "For the least, in place of `above`: only elements strictly under this level.")
        .changeable();
    parameters.add("count", search_.count, "How many of the largest to report from each span.").between(1, 65536);
    parameters.add("span", span_, "The frames that compete with each other.");
    parameters.add("each", each_, "The first frame axis, if each position on it is to have maxima of its own.");
    parameters.add("by", by_, "A field by which to rank another stage's candidates, in place of a stream's elements.");
  }

  [[nodiscard]] std::unique_ptr<Stage> variant_for(const Value& settings) const override {
    return settings.find("by") != nullptr ? make_best_candidates() : nullptr;
  }

  void check_keys(Checker& check) const override {
    const bool is_positive = search_.polarity == Polarity::positive;
    FalseAlarms::check_against(is_positive ? "above" : "below", check);
    check.refuse_if_typed(is_positive ? "below" : "above",
                          is_positive ? "it needs 'polarity: negative'" : "with a negative polarity, give 'below'");
  }

  Description plan(const StreamInfo& input, Checker& check) override {
    plan_samples(input, check, search_.polarity, below_);

    check.attempt("span", [&] { spans_ = Spans::of(span_, input.axes[0]); });
    check.attempt("each", [&] {
      if (each_.empty()) return;
      if (input.find_axis(each_) != 1 || spans_.frames != 1)
        throw InputError("it takes the first axis after time, and a span of 1");
      parts_ = input.axes[1].length;
    });
    return {.fields = {{"value", is_float(type())}}, .locator = PieceLocator{offsetof(LocatedSample, element)}};
  }

  [[nodiscard]] bool has_form(Form form) const override {
    return form != Form::hybrid || search_.count <= kMostPartialRanks;
  }

  [[nodiscard]] Traits traits() const override {
    return {.holds_candidates = true,
            .span_frames = spans_.frames,
            .polarity = search_.polarity,
            .level_only_filters = search_.polarity == Polarity::positive};
  }

  [[nodiscard]] Omission omission() const override {
    if (search_.count >= saturating_mul(spans_.frames, cells() / parts_)) return {};
    if (spans_.frames > 1) return {Omission::Kind::any, "only the highest of each 'span' are kept"};
    return {Omission::Kind::within_frames, "only the 'count' highest of each frame are kept"};
  }

  void begin() override { best_.resize(search_.count); }

  void arrange(std::span<std::byte> pieces) const override {
    if (pieces_are_unordered()) std::ranges::sort(as<LocatedSample>(pieces), {}, &LocatedSample::element);
  }

  [[gnu::flatten]] void join(const Window& window, std::span<std::byte> pieces, Emitter& out) override {
    for (const LocatedSample& found : as<LocatedSample>(pieces)) {
      const u64 frame = window.first + (found.element / cells());
      const u64 cell = found.element % cells();
      const u64 part = parts_ == 1 ? 0 : cell / (cells() / parts_);
      if (frame > span_last_ || part != part_) close_span(out);
      part_ = part;
      if (held_ == 0) span_last_ = spans_.last_of(frame);
      const FrameLabel& label = out.label_of(frame);
      if (held_ < best_.size()) {
        best_[held_++] = {found.key, restarts_, frame, cell, window.with_column(label, found.element)};
        continue;
      }
      if (!std::exchange(is_heap_, true)) std::ranges::make_heap(best_, kWinsOver);
      keep_best(best_.data(), held_, held_,
                {found.key, restarts_, frame, cell, window.with_column(label, found.element)}, kWinsOver);
    }
  }

  void settle(const Window& window, Emitter& out) override {
    if (span_last_ < window.end) close_span(out);
  }

  void interrupt(const Break& cause, Emitter& out) override {
    if (Spans::ended_by(cause, span_last_)) close_span(out);
    if (cause.kind == Break::Kind::restart) ++restarts_;
  }

  void keep(Archive& state) override { state(best_, held_, span_last_, part_, restarts_); }

 private:
  static constexpr u64 kMostPartialRanks = 64;  // with more, the CPU's pick would bound the rate

  [[nodiscard]] u64 frames_of_first_span(const Window& window) const {
    return std::min(spans_.last_of(window.first), window.end - 1) + 1 - window.first;
  }

  [[nodiscard]] std::optional<Epilogue> epilogue(Form form) const override {
    if (search_.count > 1 || parts_ > 1) return std::nullopt;
    return form == Form::hybrid ? Epilogue::partial_maxima : Epilogue::frame_maximum;
  }

  Needs prepare_search(Form form, u64 most_frames) override {
    search_.partial = form == Form::hybrid;
    search_.group_size = std::min(spans_.frames, most_frames) * cells() / parts_;
    return {.scratch_bytes = form == Form::cpu ? 0 : max_find_scratch_bytes(search_, most_frames * cells()),
            .state_bytes = search_.count * sizeof(Contender),
            .least_pieces = search_.count,
            .counts_nans = true};
  }

  void search_samples(const Work& work, const SearchArea& area, const Page& page) const override {
    MaxSearch search = search_;
    search.level = level();
    search.first_group_size = frames_of_first_span(work.window) * cells() / parts_;
    find_maxima(work.queue, search, area, work.scratch, page);
  }

  void close_span(Emitter& out) {
    const std::span winners(best_.data(), held_);
    if (!std::ranges::is_sorted(winners, kWinsOver)) std::ranges::sort(winners, kWinsOver);
    for (u32 rank = 0; rank < held_; ++rank) {
      Contender& winner = winners[rank];
      winner.label.restarts_since = static_cast<u32>(restarts_ - winner.restarts);
      out.emit(winner.frame, winner.cell, span_last_, rank, winner.label)->integer =
          sample_of(type(), winner.key, search_.polarity).integer;
    }
    held_ = 0;
    is_heap_ = false;
  }

  SpanLength span_{Quantity{1}};
  std::optional<Quantity> below_;
  std::string each_;
  std::string by_;  // only the variant reads one

  Spans spans_;
  u64 parts_ = 1;  // of a frame
  MaxSearch search_;

  std::vector<Contender> best_;
  u64 held_ = 0;
  bool is_heap_ = false;  // most spans bring only their winners, and a GPU has sorted those
  u64 span_last_ = 0;
  u64 part_ = 0;
  u64 restarts_ = 0;
};

const Registration<MaxFind> kRegistration("max_find", "Finds the largest elements of each span of frames.");

}  // namespace
}  // namespace sluice
