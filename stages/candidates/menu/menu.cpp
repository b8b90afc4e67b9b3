#include <deque>
#include <queue>
#include <set>

#include "sluice/pipeline/registry.hpp"
#include "sluice/pipeline/system/counter.hpp"
#include "sluice/stages/candidates/menu/veto_watch.hpp"
#include "sluice/stages/candidates/omissions.hpp"
#include "sluice/stages/candidates/open_pulses.hpp"

namespace sluice {
namespace {

struct TypedBucket {
  u64 size = 1;
  Quantity leak;

  void declare(Parameters& parameters) {
    parameters.add("size", size, "It is the accepts that fill the bucket.").required().at_least(1);
    parameters.add("leak", leak, "It is the time in which one leaks out.").required();
  }
};

}  // namespace

template <>
struct Reader<TypedBucket> {
  static TypedBucket read(const Value& value) { return read_record<TypedBucket>(value); }
  static std::string type() { return "{size, leak}"; }
  static std::string show(const TypedBucket& /*bucket*/) { return ""; }
};

namespace {

// A fixed veto after each accept, and a leaky bucket.
class DeadTime {
 public:
  struct Rules {
    u64 frames = 0;
    u64 bucket_size = 1;
    u64 leak_frames = 0;
  };

  [[nodiscard]] u64 live_from() const { return live_from_; }

  void accept(u64 frame, const Rules& rules) {
    empty_at_ = saturating_add(std::max(empty_at_, frame), rules.leak_frames);
    const u64 room_at = saturating_sub(empty_at_, saturating_mul(rules.bucket_size - 1, rules.leak_frames));
    live_from_ = std::max(saturating_add(frame, rules.frames + 1), rules.leak_frames == 0 ? 0 : room_at);
  }

  void keep(Archive& state) { state(live_from_, empty_at_); }

 private:
  u64 live_from_ = 0;
  u64 empty_at_ = 0;
};

struct LineState {
  u64 prescale = 1;
  u64 since_kept = 0;
  Counter before_prescale;
  Counter after_prescale;
  Counter after_veto;

  void keep(Archive& state) { state(since_kept, before_prescale, after_prescale, after_veto); }

  // The firings that the prescale will drop before it keeps one.
  [[nodiscard]] u64 drops_left() const { return prescale == 0 ? kUnbounded : saturating_sub(prescale - 1, since_kept); }

  // Returns whether any is kept.
  bool fire(u64 times) {
    before_prescale += times;
    const u64 drops = drops_left();
    if (times <= drops) {
      since_kept += prescale == 0 ? 0 : times;
      return false;
    }
    after_prescale += 1 + ((times - drops - 1) / prescale);
    since_kept = (times - drops - 1) % prescale;
    return true;
  }
};

// Candidates are kept whole until their frame is decided, so that a change of levels holds from one frame for all.
class Backlog {
 public:
  struct Entry {
    u64 menu_frame;
    u64 frame;
    u64 cell;
    u64 first_field;
    u32 feed;
    bool near_gap;

    [[nodiscard]] Candidate candidate() const {
      return {.frame = frame, .cell = cell, .label = {.near_gap = near_gap}};
    }
    bool operator>(const Entry& other) const { return menu_frame > other.menu_frame; }
    void keep(Archive& state) { state(menu_frame, frame, cell, first_field, feed, near_gap); }
  };

  explicit Backlog(size_t most_fields = 0) : most_fields_(most_fields) {}

  [[nodiscard]] u64 first_frame() const { return entries_.empty() ? kUnbounded : entries_.top().menu_frame; }

  void add(u64 menu_frame, size_t feed, const Candidate& candidate, std::span<const Number> fields) {
    if (free_.empty()) {
      free_.push_back(fields_.size());
      fields_.resize(fields_.size() + most_fields_);
    }
    std::ranges::copy(fields, fields_.data() + free_.back());
    entries_.push(
        {menu_frame, candidate.frame, candidate.cell, free_.back(), static_cast<u32>(feed), candidate.label.near_gap});
    free_.pop_back();
  }

  template <class Use>
  void drain(u64 menu_frame, const Use& use) {
    for (; first_frame() == menu_frame; entries_.pop()) {
      use(entries_.top(), std::span(fields_).subspan(entries_.top().first_field));
      free_.push_back(entries_.top().first_field);
    }
  }

  void keep(Archive& state) { state(entries_, fields_, free_); }

  // For a checkpoint of version 1, whose decisions have no pulses. Each then covers its own frame.
  void add_pulse_fields(const std::vector<Feed>& feeds) {
    for (Backlog old = std::exchange(*this, Backlog(most_fields_)); !old.entries_.empty(); old.entries_.pop()) {
      const Entry& entry = old.entries_.top();
      const Feed& feed = feeds[entry.feed];
      const Number* kept = old.fields_.data() + entry.first_field;
      std::vector<Number> fields;
      for (const Field& field : feed.schema.fields) fields.push_back(field.is_hidden ? Number{} : *kept++);
      const FrameRange own{entry.frame, entry.frame + 1};
      if (feed.pulses_field) Pulses{own, own}.write(&fields[*feed.pulses_field]);
      add(entry.menu_frame, entry.feed, entry.candidate(), fields);
    }
  }

 private:
  size_t most_fields_;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> entries_;
  std::vector<Number> fields_;
  std::vector<u64> free_;  // places in `fields_`
};

// Only frames with a candidate, a random pick or an accept are visited. Those between are counted in bulk.
class Menu final : public Combiner {
 public:
  void declare(Parameters& parameters) override {
    parameters
        .add(
            "lines", lines_,
            "Each line's condition and `prescale`, by name, as in `{4j15: {count: 4, above: 15 GeV, prescale: 10}}`. A "
            "condition counts candidates (`of`, `count`, `at_most`, `above`, `below`, `coord`, `index`, `fields`), or "
            "is an expression (`where`, `with`, `constants`), or one of `all`, `any`, `not`, `line` and `random`.")
        .required()
        .changeable();
    parameters.add("dead_time", dead_time_typed_, "The frames after an accept in which there is no other.")
        .changeable();
    parameters
        .add("bucket", bucket_,
             "Limits bursts: an accept needs room in a bucket of `size`, which loses one every `leak`.")
        .changeable();
    parameters.add("seed", seed_, "The same seed gives `random` the same frames.");
    declare_patience(parameters);
  }

  void check_keys(Checker& check) const override {
    if (lines_.size() > kMostLines)
      check.refuse("lines", fmt::format("there are {}, and a menu takes {}", lines_.size(), kMostLines));
    for (const Keyed<Line>& line : lines_) {
      if (line.key.empty() || line.key.find_first_of(".=") != std::string::npos)
        check.refuse("lines", InputError(line.origin,
                                         "'" + line.key + "' cannot name a line: --set needs a name with no . or ="));
    }
  }

  std::vector<NamedInput> inputs(const NamedInput& usual) override {
    std::vector<NamedInput> named;
    for (Keyed<Line>& line : lines_) {
      Outline& outline = outlines_.emplace_back(Outline{line.key});
      const auto read = [&](const std::string& stage, bool is_usual, const Origin& origin) {
        if (std::ranges::count(named, stage, &NamedInput::name) == 0)
          named.push_back(is_usual ? usual : NamedInput{stage, "lines", origin});
        outline.reads.insert(stage);
      };
      line.value.for_each([&](Condition& condition) {
        const bool has_own = !condition.of.empty();
        if (condition.kind == Condition::Kind::where)
          condition.subjects = condition.where.subjects(condition.of, usual.name);
        for (const Subject& subject : condition.subjects)
          read(subject.stage, !has_own && subject.prefix.empty(), condition.origin);
        if (condition.kind != Condition::Kind::count) return;
        if (!has_own) condition.of = usual.name;
        read(condition.of, !has_own, condition.origin);
      });
    }
    if (named.empty()) named.push_back(usual);
    reads_usual_ = std::ranges::count(named, usual.name, &NamedInput::name) != 0;
    // Their order is then the same in a replacement, whatever the order of its conditions.
    std::ranges::sort(named, {}, &NamedInput::name);
    return named;
  }

  Description plan(const Schema& own, Checker& check) override {
    const Axis& time = own.axes[0];
    if (lines_.size() <= kMostLines)
      check.attempt("lines", [&] { logic_ = std::make_shared<LineLogic>(lines_, feeds(), time, seed_); });
    check.attempt("dead_time", [&] { dead_rules_.frames = time.samples_reaching(dead_time_typed_); });
    if (bucket_) {
      dead_rules_.bucket_size = bucket_->size;
      check.attempt("bucket", [&] { dead_rules_.leak_frames = time.whole_samples_in(bucket_->leak); });
    }
    Field lines{"lines"};
    for (const Keyed<Line>& line : lines_) {
      lines.flags.push_back(line.key);
      states_.emplace_back().prescale = line.value.prescale;
    }
    size_t most_fields = 0;
    for (const Feed& feed : feeds()) most_fields = std::max(most_fields, feed.schema.fields.size());
    backlog_ = Backlog(most_fields);
    watch_ = VetoWatch(feeds().size());
    has_pulses_ =
        std::ranges::any_of(feeds(), [](const Feed& feed) { return feed.has_length_along(0) || feed.pulses_field; });
    std::vector<Field> fields{{"value"}};
    if (has_pulses_) add_pulse_fields(fields);
    fields.push_back(std::move(lines));
    return {.fields = std::move(fields)};
  }

  [[nodiscard]] Traits traits() const override { return {.holds_candidates = has_pulses_}; }
  [[nodiscard]] u64 held_from() const override { return open_.earliest(); }

  [[nodiscard]] Omission omission() const override {
    Omission worst;
    for (const Feed& feed : feeds()) inherit_omission(worst, feed, /*highest_stands_for_frame=*/true);
    return worst;
  }

  void vet(const Stage& replacement) const override {
    const std::vector<Outline>& others = static_cast<const Menu&>(replacement).outlines_;
    if (!std::ranges::equal(outlines_, others, {}, &Outline::name, &Outline::name))
      throw InputError("lines cannot be added, removed, renamed or reordered while the run goes on");
    const auto changed = std::ranges::mismatch(outlines_, others, {}, &Outline::reads, &Outline::reads).in1;
    if (changed != outlines_.end())
      throw InputError("line '" + changed->name + "' cannot change the stages that it reads while the run goes on");
  }

  void adopt(const Stage& replacement) override {
    const auto& other = static_cast<const Menu&>(replacement);
    logic_ = other.logic_;
    watch_.introduce(*logic_);
    dead_rules_ = other.dead_rules_;
    for (size_t line = 0; line < states_.size(); ++line) states_[line].prescale = other.states_[line].prescale;
  }

  [[nodiscard]] StageStatus status() const override {
    StageStatus status = Combiner::status();
    status.dead_frames = static_cast<double>(dead_frames_.get()) * static_cast<double>(stride());
    CountTable& table = status.tables.emplace_back(
        CountTable{"line", "Times that a line fired.", {"before_prescale", "after_prescale", "after_veto"}});
    for (size_t line = 0; line < states_.size(); ++line) {
      const LineState& state = states_[line];
      table.rows.push_back(
          {outlines_[line].name, {state.before_prescale.get(), state.after_prescale.get(), state.after_veto.get()}});
    }
    return status;
  }

  void take(const Candidate& candidate, std::span<const Number> fields, u64 frame) override {
    backlog_.add(frame, feed_of(candidate), candidate, fields);
    if (holds_pulses()) open_.open(frames_covered_by(candidate, fields).first);
  }

  // In its own frame the candidate itself stands for the pulse.
  void note_pulse(const Candidate& candidate, std::span<const Number> fields) override {
    if (!logic_->has_vetoes()) return;
    const size_t feed = feed_of(candidate);
    const FrameRange all = frames_covered_by(candidate, fields);
    const u64 own = candidate.frame * feeds()[feed].schema.stride / stride();
    for (const FrameRange high : {FrameRange{all.first, own}, FrameRange{own + 1, all.end}}) {
      if (high.first < high.end)
        watch_.add({high, feed, candidate.frame, candidate.cell, {fields.begin(), fields.end()}});
    }
  }

  void note_omitted_pulse(const Candidate& pulse, std::span<const Number> fields) override {
    if (!logic_->has_vetoes()) return;
    watch_.add(
        {frames_covered_by(pulse, fields), feed_of(pulse), pulse.frame, pulse.cell, {fields.begin(), fields.end()}});
  }

  void note_blindness(u32 stage, const Blindness& blindness) override {
    watch_.add_blindness(feed_numbered(stage), blindness.frames);
  }

  void settle(u64 end, Emitter& out) override {
    while (next_ < end) {
      watch_.advance_to(next_, *logic_);
      const u64 stop = std::min(end, watch_.next_edge());
      pass_quiet_frames(std::min({stop, backlog_.first_frame(), logic_->next_pick_from(next_)}), out);
      if (next_ < stop) decide_next(/*whole=*/true, out);
    }
  }

  void pass_over(u64 end, Emitter& out) override {
    while ((next_ = std::min(end, backlog_.first_frame())) < end) {
      watch_.advance_to(next_, *logic_);
      decide_next(/*whole=*/false, out);
    }
    watch_.advance_to(next_, *logic_);
  }

  void interrupt(const Break& cause, Emitter& /*out*/) override {
    watch_.clear(*logic_);
    if (cause.kind != Break::Kind::restart) return;
    next_ = 0;
    dead_time_ = {};
  }

  void keep(Archive& state) override {
    Combiner::keep(state);
    state(backlog_, dead_time_, dead_frames_, next_);
    for (LineState& line : states_) state(line);
    state.keep_added(watch_);
    bool has_pulse_fields = !state.loading();
    state.keep_added(open_, has_pulse_fields);
    if (!has_pulse_fields) backlog_.add_pulse_fields(feeds());
    if (state.loading()) watch_.introduce(*logic_);
  }

 private:
  enum class Cause : std::uint8_t { silence, candidates, candidates_near_gap };

  // What a change must leave as it is.
  struct Outline {
    std::string name;
    std::set<std::string> reads;
  };

  Timebase choose_timebase(Checker& check) override {
    if (!reads_usual_) check.refuse_if_typed("input", "it has no effect, as every condition has an 'of'");
    const auto stride_of = [](const Feed& feed) { return feed.schema.stride; };
    return {static_cast<size_t>(std::ranges::max_element(feeds(), {}, stride_of) - feeds().begin())};
  }

  [[nodiscard]] bool holds_pulses() const { return has_pulses_ && holds_matter(); }

  template <class Visit>
  void for_lines(LineSet lines, const Visit& visit) {
    for (size_t line = 0; lines != 0; ++line, lines >>= 1U) {
      if ((lines & 1U) != 0) visit(states_[line], line);
    }
  }

  void pass_quiet_frames(u64 end, Emitter& out) {
    const LineSet quiet = logic_->quiet_lines();
    while (next_ < end) {
      const bool dead = next_ < dead_time_.live_from();
      u64 frames = (dead ? std::min(end, dead_time_.live_from()) : end) - next_;
      if (dead) {
        dead_frames_ += frames;
      } else {
        for_lines(quiet, [&](LineState& state, size_t /*line*/) { frames = std::min(frames, state.drops_left()); });
      }
      for_lines(quiet, [&](LineState& state, size_t /*line*/) { state.fire(frames); });
      next_ += frames;
      if (!dead && next_ < end) fire_next(quiet, Cause::silence, out);
    }
  }

  void decide_next(bool whole, Emitter& out) {
    const bool has_candidates = backlog_.first_frame() == next_;
    bool near_gap = false;
    backlog_.drain(next_, [&](const Backlog::Entry& entry, std::span<const Number> fields) {
      const Pulses pulses = has_pulses_ ? pulses_of(entry.feed, entry.frame, fields) : Pulses{};
      logic_->count(entry.feed, entry.candidate(), fields.data(), pulses);
      if (holds_pulses()) {
        open_.close(pulses.high.first);
        held(pulses.high.first, next_);
      }
      near_gap = near_gap || entry.near_gap;
    });
    if (whole && next_ < dead_time_.live_from()) dead_frames_ += 1;
    const auto [lines, is_veto_blind] = logic_->decide(next_, whole);
    if (is_veto_blind && has_candidates) count_veto_blind();
    fire_next(lines, near_gap ? Cause::candidates_near_gap : Cause::candidates, out);
  }

  void fire_next(LineSet fired, Cause cause, Emitter& out) {
    const u64 frame = next_++;
    LineSet kept = 0;
    for_lines(fired, [&](LineState& state, size_t line) { kept |= LineSet{state.fire(1)} << line; });
    if (kept == 0 || frame < dead_time_.live_from()) return;
    u64 count = 0;
    Pulses pulses{{frame, frame + 1}, {frame, frame + 1}};
    for_lines(kept, [&](LineState& state, size_t line) {
      if (cause != Cause::silence) pulses.include(logic_->pulses_behind(line));
      state.after_veto += 1;
      ++count;
    });
    dead_time_.accept(frame, dead_rules_);
    FrameLabel label = out.label_of(frame);
    label.near_gap = cause == Cause::candidates_near_gap;
    Number* fields = out.emit(frame, 0, frame, 0, label);
    fields[0] = number(count);
    if (has_pulses_) pulses.write(fields + 1);
    fields[has_pulses_ ? 1 + Pulses::kFields : 1].integer = static_cast<i128>(kept);
  }

  KeyedList<Line> lines_;
  Quantity dead_time_typed_{0};
  std::optional<TypedBucket> bucket_;
  u64 seed_ = 0;

  std::vector<Outline> outlines_;
  bool reads_usual_ = false;
  bool has_pulses_ = false;
  std::shared_ptr<LineLogic> logic_;  // shared, so that adopting a replacement's allocates nothing
  DeadTime::Rules dead_rules_;

  Backlog backlog_;
  VetoWatch watch_;
  OpenPulses open_;
  std::deque<LineState> states_;
  DeadTime dead_time_;
  Counter dead_frames_;
  u64 next_ = 0;  // the first frame not decided
};

const Registration<Menu> kRegistration("menu", "Accepts frames by named lines, with prescales and dead time.");

}  // namespace
}  // namespace sluice
