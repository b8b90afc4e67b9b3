// Decides which of a menu's lines fire, and applies their prescales and dead time.
#pragma once

#include "sluice/stages/candidates/menu/frame_condition.hpp"
#include "sluice/stages/candidates/menu/random_frames.hpp"
#include "sluice/stages/candidates/menu/selection.hpp"

namespace sluice {

// The first line is the lowest bit.
using LineSet = u128;
inline constexpr size_t kMostLines = 128;

// Says which lines hold in a frame, before prescales. Each condition is a node, after those that it is made of.
//
// A condition *holds* only if it is sure to. Under `not`, one that *may* hold is enough to keep a line from firing: its
// input is blind, or a pulse that counts in another frame is high.
class LineLogic {
 public:
  // Every count's `of` names a feed. Throws an InputError with the mistakes of all lines.
  LineLogic(const KeyedList<Line>& lines, const std::vector<Feed>& feeds, const Axis& time, u64 seed)
      : is_blind_(feeds.size()) {
    Building building{lines, feeds, time, seed, std::vector<std::optional<size_t>>(lines.size())};
    for (size_t line = 0; line < lines.size(); ++line) line_nodes_.push_back(add_line(line, building));
    building.mistakes.throw_if_any();
    refuse_omissions(feeds);
    for (size_t feed = 0; feed < feeds.size(); ++feed) {
      found_.emplace_back(feeds[feed].schema);
      is_kept_.push_back(std::ranges::any_of(wheres_, [&](const Where& where) { return where.condition.reads(feed); }));
    }
    find_quiet_lines();
  }

  // Whether any line asks for the absence of candidates.
  [[nodiscard]] bool has_vetoes() const { return has_vetoes_; }

  // These two say how things stand from the next frame on. find_quiet_lines() must follow.
  void set_blind(size_t feed, bool is_blind) { is_blind_[feed] = is_blind; }
  void count_high(size_t feed, u64 frame, u64 cell, const Number* fields, i64 change) {
    for (Tally& tally : tallies_) {
      if (tally.feed == feed && tally.selection.passes(frame, cell, fields)) tally.high += static_cast<u64>(change);
    }
  }
  void find_quiet_lines() {
    test_wheres();
    quiet_lines_ = evaluate({.whole = true}, [](RandomFrames& /*random*/) { return false; });
  }

  // Those that hold in a frame with no candidates and no random pick.
  [[nodiscard]] LineSet quiet_lines() const { return quiet_lines_; }

  u64 next_pick_from(u64 frame) {
    u64 next = kUnbounded;
    for (RandomFrames& random : randoms_) next = std::min(next, random.next_from(frame));
    return next;
  }

  void count(size_t feed, const Candidate& candidate, const Number* fields, const Pulses& pulses) {
    for (Tally& tally : tallies_) {
      if (tally.feed != feed || !tally.selection.passes(candidate.frame, candidate.cell, fields)) continue;
      ++tally.seen;
      tally.pulses.include(pulses);
    }
    if (!is_kept_[feed]) return;
    found_[feed].add(candidate, fields);
    for (Where& where : wheres_) where.pulses.include(where.condition.reads(feed) ? pulses : Pulses{});
  }

  struct Decision {
    LineSet lines;
    bool is_veto_blind;  // another line would hold, if no veto were blind
  };

  // Ends the frame of the candidates counted. Unless it came whole, nothing is known to be absent from it.
  Decision decide(u64 frame, bool whole) {
    const auto picks = [&](RandomFrames& random) { return whole && random.next_from(frame) == frame; };
    test_wheres();
    const bool has_doubts = has_vetoes_ && (!whole || std::ranges::count(is_blind_, true) != 0);
    const LineSet trusting = has_doubts ? evaluate({whole, /*trusts_blind=*/true}, picks) : 0;
    const LineSet lines = evaluate({whole}, picks);
    for (Node& node : nodes_) gather_pulses(node);
    for (Tally& tally : tallies_) std::tie(tally.seen, tally.pulses) = std::pair(0, Pulses{});
    for (Where& where : wheres_) where.pulses = {};
    return {lines, (trusting & ~lines) != 0};
  }

  // Those that made a line hold in the latest decide().
  [[nodiscard]] const Pulses& pulses_behind(size_t line) const { return nodes_[line_nodes_[line]].pulses; }

 private:
  struct View {
    bool whole;
    bool trusts_blind = false;  // it takes what a blind input found for all that there is
  };

  struct Truth {
    bool holds = false;
    bool may_hold = false;
  };

  struct Node {
    Condition::Kind kind;
    size_t part = 0;  // its tally, its random frames, or its `where`
    std::vector<size_t> operands;
    Truth truth{};
    Pulses pulses{};
  };

  struct Tally {
    size_t feed;
    Selection selection;
    u64 least;
    u64 most;
    u64 seen = 0;
    u64 high = 0;     // pulses that count in other frames
    Pulses pulses{};  // of those seen
  };

  struct Where {
    FrameCondition condition;
    bool is_veto;
    bool holds = false;  // for the candidates that were found
    Pulses pulses{};     // of those
  };

  struct Building {
    const KeyedList<Line>& lines;
    const std::vector<Feed>& feeds;
    const Axis& time;
    u64 seed;
    std::vector<std::optional<size_t>> nodes;  // of the lines so far
    std::vector<size_t> path;                  // the lines being added
    std::vector<u64> randoms_in_line = std::vector<u64>(lines.size());
    Mistakes mistakes;
  };

  size_t add_line(size_t line, Building& building) {
    if (!building.nodes[line]) {
      building.path.push_back(line);
      building.nodes[line] = add(building.lines[line].value, building);
      building.path.pop_back();
    }
    return *building.nodes[line];
  }

  size_t add(const Condition& typed, Building& building) {
    Node node{typed.kind};
    has_vetoes_ = has_vetoes_ || typed.kind == Condition::Kind::none || typed.at_most;
    for (const Condition& operand : typed.operands) node.operands.push_back(add(operand, building));
    try {
      if (typed.kind == Condition::Kind::line) return add_line(find_line(typed.line, building), building);
      if (typed.kind == Condition::Kind::count) node.part = add_tally(typed, building.feeds);
      if (typed.kind == Condition::Kind::random) node.part = add_random(typed.random, building);
      if (typed.kind == Condition::Kind::where) node.part = add_where(typed, building.feeds);
    } catch (const InputError& error) {
      building.mistakes.add(error, typed.origin, "line '" + building.lines[building.path.back()].key + "': ");
    }
    nodes_.push_back(std::move(node));
    return nodes_.size() - 1;
  }

  static size_t find_line(const std::string& name, const Building& building) {
    std::vector<std::string> names;
    for (const Keyed<Line>& line : building.lines) names.push_back(line.key);
    const size_t line = std::ranges::find(names, name) - names.begin();
    if (line == names.size()) throw InputError(unknown_name("line", name, names));
    std::string cycle;
    for (auto step = std::ranges::find(building.path, line); step != building.path.end(); ++step)
      cycle += names[*step] + " uses ";
    if (!cycle.empty()) throw InputError("the lines form a cycle: " + cycle + name);
    return line;
  }

  size_t add_tally(const Condition& typed, const std::vector<Feed>& feeds) {
    const auto feed = std::ranges::find(feeds, typed.of, [](const Feed& one) { return one.schema.stage; });
    const u64 least = typed.count.value_or(typed.at_most ? 0 : 1);
    const u64 most = typed.at_most.value_or(kUnbounded);
    if (most < least) throw InputError("'at_most' is under 'count', so it could never fire");
    tallies_.push_back({static_cast<size_t>(feed - feeds.begin()), Selection(typed, *feed), least, most});
    return tallies_.size() - 1;
  }

  size_t add_where(const Condition& typed, const std::vector<Feed>& feeds) {
    FrameCondition condition(typed.where, typed.subjects, feeds);
    wheres_.push_back({std::move(condition), !only_asks_for_more(typed.where.expression->root())});
    has_vetoes_ = has_vetoes_ || wheres_.back().is_veto;
    return wheres_.size() - 1;
  }

  size_t add_random(const Quantity& typed, Building& building) {
    long double chance = typed.number;
    if (!typed.unit.empty()) {
      const std::optional<long double> hertz = convert_to(typed, "Hz");
      const std::optional<double> seconds = StreamInfo{.axes = {building.time}}.frame_seconds();
      if (!hertz || !seconds)
        throw InputError("'random' takes a chance for each frame, or a rate in Hz if time has a step in seconds");
      chance = snap_to_whole(*hertz * *seconds);
    }
    if (chance < 0 || chance > 1)
      throw InputError(
          fmt::format("'random' gives each frame a chance of {:g}, not 0 to 1", static_cast<double>(chance)));
    // By name, so that a line's picks stay as they are when other lines come and go.
    const size_t line = building.path.back();
    randoms_.emplace_back(static_cast<double>(chance), building.seed,
                          fmt::format("{}.{}", building.lines[line].key, building.randoms_in_line[line]++));
    return randoms_.size() - 1;
  }

  // Works back from the lines to the counts that they need an upper limit on: `at_most`, or `count` under `not`.
  void refuse_omissions(const std::vector<Feed>& feeds) const {
    std::vector<Truth> needed(nodes_.size());
    for (const size_t node : line_nodes_) needed[node].holds = true;
    for (size_t index = nodes_.size(); index-- > 0;) {
      const Node& node = nodes_[index];
      const auto [holds, may_hold] = needed[index];
      const bool negates = node.kind == Condition::Kind::none;
      for (const size_t operand : node.operands) {
        needed[operand].holds |= negates ? may_hold : holds;
        needed[operand].may_hold |= negates ? holds : may_hold;
      }
      if (node.kind != Condition::Kind::count) continue;
      const Tally& tally = tallies_[node.part];
      const Feed& feed = feeds[tally.feed];
      const bool is_veto = (holds && tally.most != kUnbounded) || (may_hold && tally.least != 0);
      if (is_veto && feed.omission.kind != Omission::Kind::none && feed.omission.kind != Omission::Kind::within_frames)
        throw InputError(feed.omission.refusal(feed.schema.stage));
    }
  }

  [[nodiscard]] Truth truth_of(const Tally& tally, const View& view) const {
    if (tally.least == 0 && tally.most == kUnbounded) return {view.whole, true};
    u64 at_most = tally.seen + tally.high;
    if (!view.whole || is_blind_[tally.feed]) at_most = view.trusts_blind ? tally.seen : kUnbounded;
    return {tally.seen >= tally.least && at_most <= tally.most, at_most >= tally.least && tally.seen <= tally.most};
  }

  void gather_pulses(Node& node) const {
    node.pulses = {};
    if (!node.truth.holds) return;
    if (node.kind == Condition::Kind::count) node.pulses = tallies_[node.part].pulses;
    if (node.kind == Condition::Kind::where) node.pulses = wheres_[node.part].pulses;
    for (const size_t operand : node.operands) node.pulses.include(nodes_[operand].pulses);
  }

  // It uses up the frame's candidates.
  void test_wheres() {
    if (wheres_.empty()) return;
    for (FrameCandidates& candidates : found_) candidates.rank();
    for (Where& where : wheres_) where.holds = where.condition.holds(found_);
    for (FrameCandidates& candidates : found_) candidates.clear();
  }

  [[nodiscard]] Truth truth_of(const Where& where, const View& view) const {
    bool is_sure = view.whole;
    for (size_t feed = 0; feed < is_blind_.size(); ++feed)
      is_sure = is_sure && !(is_blind_[feed] && where.condition.reads(feed));
    is_sure = is_sure || view.trusts_blind;
    return {where.holds && (is_sure || !where.is_veto), where.holds || !is_sure};
  }

  template <class Picks>
  LineSet evaluate(const View& view, const Picks& picks) {
    using std::ranges::all_of, std::ranges::any_of, std::ranges::none_of;
    const auto holds = [&](size_t node) { return nodes_[node].truth.holds; };
    const auto may_hold = [&](size_t node) { return nodes_[node].truth.may_hold; };
    for (auto& [kind, part, operands, truth, pulses] : nodes_) {
      switch (kind) {
        case Condition::Kind::count: truth = truth_of(tallies_[part], view); break;
        case Condition::Kind::where: truth = truth_of(wheres_[part], view); break;
        case Condition::Kind::random:
          truth.holds = picks(randoms_[part]);
          truth.may_hold = truth.holds || !view.whole;
          break;
        case Condition::Kind::any: truth = {any_of(operands, holds), any_of(operands, may_hold)}; break;
        case Condition::Kind::none: truth = {none_of(operands, may_hold), none_of(operands, holds)}; break;
        default: truth = {all_of(operands, holds), all_of(operands, may_hold)};
      }
    }
    LineSet lines = 0;
    for (size_t line = 0; line < line_nodes_.size(); ++line) lines |= LineSet{holds(line_nodes_[line])} << line;
    return lines;
  }

  std::vector<Node> nodes_;
  std::vector<Tally> tallies_;
  std::vector<RandomFrames> randoms_;
  std::vector<Where> wheres_;
  std::vector<FrameCandidates> found_;  // by feed, in the frame being decided
  std::vector<bool> is_kept_;           // whether a `where` reads the feed
  std::vector<size_t> line_nodes_;
  bool has_vetoes_ = false;
  std::vector<bool> is_blind_;  // by feed
  LineSet quiet_lines_ = 0;
};

}  // namespace sluice
