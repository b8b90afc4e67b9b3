#include "sluice/stages/detectors/best_candidates.hpp"

#include <fmt/format.h>

#include "sluice/pipeline/archive.hpp"
#include "sluice/pipeline/candidate.hpp"
#include "sluice/stages/common/span.hpp"

namespace sluice {
namespace {

struct Entrant {
  u64 restarts = 0;  // before it, since frame numbers repeat after one
  u64 frame = 0;
  u64 cell = 0;
  u64 settled_at = 0;
  FrameLabel label;
  std::vector<Number> fields;

  void keep(Archive& state) { state(restarts, frame, cell, settled_at, label, fields); }
};

// A candidate competes in the span in which it is settled, so that no span need wait for a late one.
class BestCandidates final : public Sifter {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("by", by_, "").required();
    parameters.add("above", above_, "").changeable();
    parameters.add("count", count_, "").between(1, 65536);
    parameters.add("span", span_, "");
  }

  Description plan(const Schema& input, Checker& check) override {
    check.attempt("span", [&] { spans_ = Spans::of(span_, input.axes[0]); });
    check.attempt("by", [&] { find_ranked_field(input.fields); });
    problem_ = ProblemField(input.fields);
    Description description{.fields = {{"value", ranked_.is_real}},
                            .lookahead = spans_.frames == kUnbounded ? 0 : spans_.frames - 1};
    for (size_t field = 0; field < input.fields.size(); ++field) {
      if (input.fields[field].name == "value") continue;
      if (field == input.width_field) description.width_field = description.fields.size();
      kept_fields_.push_back(field);
      description.fields.push_back(input.fields[field]);
    }
    return description;
  }

  void adopt(const Stage& replacement) override { above_ = static_cast<const BestCandidates&>(replacement).above_; }

  void take(const Candidate& candidate, std::span<const Number> fields, u64 settled_at) override {
    if (problem_.is_set_in(fields)) return;
    const long double value = value_of(fields);
    if (ranked_.is_absent(fields[place_]) || std::isnan(value) || (above_ && value <= *above_)) return;
    arrived_.push_back(
        {restarts_, candidate.frame, candidate.cell, settled_at, candidate.label, {fields.begin(), fields.end()}});
  }

  void settle(u64 end, Emitter& out) override {
    std::ranges::stable_sort(arrived_, {}, &Entrant::settled_at);
    for (Entrant& entrant : arrived_) enter(std::move(entrant), out);
    arrived_.clear();
    if (span_last_ < end) close_span(out);
    settled_end_ = end;
  }

  void interrupt(const Break& cause, Emitter& out) override {
    for (Entrant& entrant : arrived_) entrant.settled_at = settled_end_;
    settle(settled_end_, out);
    if (Spans::ended_by(cause, span_last_)) close_span(out);
    if (cause.kind == Break::Kind::restart) ++restarts_;
    settled_end_ = cause.resumes_at;
  }

  void keep(Archive& state) override { state(best_, held_from_, span_last_, settled_end_, restarts_); }

  [[nodiscard]] Traits traits() const override { return {.holds_candidates = true, .span_frames = spans_.frames}; }
  [[nodiscard]] Omission omission() const override {
    return {spans_.frames > 1 ? Omission::Kind::any : Omission::Kind::within_frames,
            "only the 'count' best of each 'span' are kept"};
  }
  [[nodiscard]] u64 held_from() const override { return held_from_; }

 private:
  void find_ranked_field(const std::vector<Field>& fields) {
    std::vector<std::string> names;
    for (const Field& field : fields) {
      const bool is_text = !field.choices.empty() || !field.flags.empty() || field.as_json;
      if (!is_text && !field.is_mark && !field.is_item && !field.is_hidden) names.push_back(field.name);
    }
    const auto found = std::ranges::find(fields, by_, &Field::name);
    if (found == fields.end() || found->is_hidden) throw InputError(unknown_name("field", by_, names));
    if (std::ranges::count(names, by_) == 0)
      throw InputError(fmt::format("'{}' is not one number; these are: {}", by_, fmt::join(names, ", ")));
    ranked_ = *found;
    place_ = found - fields.begin();
  }

  [[nodiscard]] long double value_of(std::span<const Number> fields) const { return ranked_.value_of(fields[place_]); }

  [[nodiscard]] auto standing_of(const Entrant& entrant) const {
    return std::tuple(-value_of(entrant.fields), entrant.restarts, entrant.frame, entrant.cell);
  }

  void enter(Entrant entrant, Emitter& out) {
    if (entrant.settled_at > span_last_) close_span(out);
    span_last_ = spans_.last_of(entrant.settled_at);
    held_from_ = std::min(held_from_, entrant.frame);
    best_.push_back(std::move(entrant));
    if (best_.size() >= 2 * count_) keep_only_best();
  }

  void keep_only_best() {
    std::ranges::stable_sort(best_, {}, [&](const Entrant& entrant) { return standing_of(entrant); });
    best_.resize(std::min(best_.size(), count_));
  }

  void close_span(Emitter& out) {
    keep_only_best();
    for (u32 rank = 0; rank < best_.size(); ++rank) {
      Entrant& winner = best_[rank];
      winner.label.restarts_since += static_cast<u32>(restarts_ - winner.restarts);
      Number* fields = out.emit(winner.frame, winner.cell, span_last_, rank, winner.label);
      *fields++ = winner.fields[place_];
      for (const size_t field : kept_fields_) *fields++ = winner.fields[field];
    }
    if (!best_.empty() && holds_matter()) held(held_from_, span_last_);
    best_.clear();
    held_from_ = kUnbounded;
  }

  std::string by_;
  std::optional<double> above_;
  u64 count_ = 1;
  SpanLength span_{Quantity{1}};

  Spans spans_;
  Field ranked_;
  size_t place_ = 0;  // of that field
  std::vector<size_t> kept_fields_;
  ProblemField problem_;

  std::vector<Entrant> arrived_;  // since the last settle()
  std::vector<Entrant> best_;     // of the open span, with up to as many others
  u64 held_from_ = kUnbounded;
  u64 span_last_ = 0;
  u64 settled_end_ = 0;
  u64 restarts_ = 0;
};

}  // namespace

std::unique_ptr<Stage> make_best_candidates() {
  return std::make_unique<BestCandidates>();
}

}  // namespace sluice
