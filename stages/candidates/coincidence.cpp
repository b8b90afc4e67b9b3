#include <fmt/format.h>

#include <cmath>
#include <deque>
#include <queue>
#include <ranges>
#include <set>

#include "sluice/pipeline/combiner.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/candidates/coverage.hpp"
#include "sluice/stages/candidates/omissions.hpp"
#include "sluice/stages/candidates/open_pulses.hpp"

namespace sluice {
namespace {

enum class Timing : std::uint8_t { peak, start };
constexpr auto enum_names(Timing /*tag*/) {
  return std::array<std::string_view, 2>{"peak", "start"};
}

constexpr u64 kMostChannels = u64{1} << 24U;

struct Hit {
  u128 time;  // with its channel's delay. Within records the frame is the upper half, so no window spans two.
  u64 channel;
  u64 frame;
  u64 position;  // in its record
  bool near_gap;
  Pulses pulses{};

  bool operator>(const Hit& other) const { return std::tie(time, channel) > std::tie(other.time, other.channel); }
  void keep(Archive& state) {
    state(time, channel, frame, position, near_gap);
    state.keep_added(pulses);
  }
};

struct Channels {
  u64 first = 0;
  u64 count = 1;

  [[nodiscard]] u64 end() const { return first + count; }
};

struct Delay {
  Channels channels;
  i64 samples = 0;
};

// What one input's veto channels have in common.
struct VetoChannels {
  u64 least_shift = kUnbounded;  // of their hits' times
  u64 most_shift = 0;
  std::set<u64> ranks;  // that they lie on, if they tell a farm's ranks apart
};

// How to read one input's candidates.
struct Wiring {
  Channels channels;
  size_t along = 0;
  size_t across = 0;  // if one is named
  size_t start_field = 0;
  std::optional<VetoChannels> vetoes{};
};

// The earliest hit opens a window. If enough channels fire in it, all its hits are used up; otherwise only that one is.
class Coincidence final : public Combiner {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("inputs", inputs_,
                   "In place of `input`: several stages, whose channels are numbered in this order.");
    parameters.add("window", window_typed_, "The most by which a hit may follow the first.").required();
    parameters.add("fold", fold_, "The least number of distinct channels.").at_least(1).changeable();
    parameters.add("along", along_,
                   "The axis that hits are timed on. By default `sample` if there is one, else `time`.");
    parameters.add("across", across_,
                   "The one axis whose positions are the channels. By default all but `along` together.");
    parameters.add("on", timing_, "Whether a hit's time is its candidate's index, or its `start`.");
    parameters.add("delays", delays_typed_,
                   "Added to the times of a channel, or of all of an input's, as in `{1: 12 ns, outer: -3}`.");
    parameters.add("veto", veto_typed_, "Channels or inputs whose hits cancel a coincidence, and never count in one.");
    parameters.add(
        "veto_window", veto_window_typed_,
        "How far before or after the first hit a veto that is high, or blind, cancels. By default `window`.");
    declare_patience(parameters);
  }

  void check_keys(Checker& check) const override {
    if (check.given("inputs")) check.refuse_if_typed("input", "give 'input' or 'inputs', not both");
    if (!check.given("veto")) check.refuse_if_typed("veto_window", "it has no effect without 'veto'");
    for (const std::string& name : inputs_) {
      if (std::ranges::count(inputs_, name) > 1) return check.refuse("inputs", "'" + name + "' is listed twice");
    }
  }

  std::vector<NamedInput> inputs(const NamedInput& usual) override {
    std::vector<NamedInput> named;
    for (const std::string& name : inputs_) {
      if (std::ranges::count(named, name, &NamedInput::name) == 0) named.push_back({name, "inputs"});
    }
    return named.empty() ? std::vector{usual} : named;
  }

  Description plan(const Schema& own, Checker& check) override {
    Description description{.fields = {{"value"}, {"hits"}, {"spread"}}};
    if (wirings_.size() < feeds().size()) return description;
    axis_ = along_time() ? own.axes[0] : own.axes[2];
    const auto samples_within = [&](const Quantity& length) { return static_cast<u64>(axis_.samples_in(length)); };
    check.attempt("window", [&] { veto_window_ = window_ = samples_within(window_typed_); });
    if (veto_window_typed_) check.attempt("veto_window", [&] { veto_window_ = samples_within(*veto_window_typed_); });
    check.attempt("delays", [&] { plan_delays(); });
    if (timing_ == Timing::start) check.attempt("on", [&] { find_starts(); });
    if (check.attempt("veto", [&] { plan_vetoes(); })) check_fold(check);
    i64 longest_delay = 0;
    for (const auto& [end, delay] : delays_) longest_delay = std::max(longest_delay, delay.samples);
    if (along_time()) description.lookahead = reach() + static_cast<u64>(longest_delay - least_delay_);
    for (size_t feed = 0; feed < feeds().size(); ++feed)
      has_pulses_ = has_pulses_ || feeds()[feed].has_length_along(wirings_[feed].along) || feeds()[feed].pulses_field;
    if (has_pulses_) add_pulse_fields(description.fields);
    return description;
  }

  [[nodiscard]] Traits traits() const override {
    return {.holds_candidates = has_pulses_, .series_axis = wirings_.empty() || along_time() ? 0U : 2U};
  }
  [[nodiscard]] u64 held_from() const override { return open_.earliest(); }

  [[nodiscard]] std::map<std::string, double> figures(std::span<const u64> tallies) const override {
    std::map<std::string, double> figures = Combiner::figures(tallies);
    if (vetoed_.get() != 0) figures["vetoed"] = static_cast<double>(vetoed_.get());
    return figures;
  }

  [[nodiscard]] Omission omission() const override {
    Omission worst;
    for (size_t feed = 0; feed < wirings_.size(); ++feed) {
      const Channels& channels = wirings_[feed].channels;
      if (!are_all_vetoes(channels)) inherit_omission(worst, feeds()[feed], along_time() && channels.count == 1);
    }
    return worst;
  }

  void adopt(const Stage& replacement) override { fold_ = static_cast<const Coincidence&>(replacement).fold_; }

  void begin() override { hits_in_window_.resize(channel_count_); }

  [[nodiscard]] u64 place_of(const Candidate& candidate, std::span<const Number> fields) const override {
    return along_time() && timing_ == Timing::start ? start_of(candidate, fields) : candidate.frame;
  }

  void take(const Candidate& candidate, std::span<const Number> fields, u64 frame) override {
    auto [channel, position] = locate(candidate);
    const Pulses pulses = pulses_at(position, candidate, fields);
    if (holds_pulses() && !is_veto(channel)) open_.open(pulses.high.first);
    if (!along_time() && timing_ == Timing::start) position = start_of(candidate, fields);
    unordered_.push(
        {time_of(frame) + position + shift_of(channel), channel, frame, position, candidate.label.near_gap, pulses});
  }

  void note_pulse(const Candidate& candidate, std::span<const Number> fields) override {
    const size_t feed = feed_of(candidate);
    if (!wirings_[feed].vetoes) return;
    const auto [channel, position] = locate(candidate);
    if (!is_veto(channel)) return;
    const FrameRange high = pulses_at(position, candidate, fields).high;
    const u128 base = (along_time() ? 0 : time_of(candidate.frame)) + shift_of(channel);
    veto_times_.add(base + high.first, base + high.end);
  }

  [[nodiscard]] std::optional<CellMask> veto_cells_of(size_t feed) const override {
    if (feed >= wirings_.size() || !wirings_[feed].vetoes) return std::nullopt;
    const u64 count = StreamInfo{.axes = feeds()[feed].schema.axes}.cells();
    CellMask cells(count <= kMostChannels ? count : 0);
    for (u64 cell = 0; cell < cells.size(); ++cell)
      cells[cell] = is_veto(locate({.cell = cell, .stage = feeds()[feed].number}).first) ? 1 : 0;
    return cells;
  }

  void note_blindness(u32 stage, const Blindness& blindness) override {
    const std::optional<VetoChannels>& vetoes = wirings_[feed_numbered(stage)].vetoes;
    if (!vetoes || (blindness.run && !vetoes->ranks.empty() && !vetoes->ranks.contains(*blindness.run))) return;
    const auto [first, end] = blindness.frames;
    along_time() ? blind_times_.add(u128{first} + vetoes->least_shift, u128{end} + vetoes->most_shift)
                 : blind_times_.add(time_of(first), time_of(end));
  }

  void settle(u64 end, Emitter& out) override { decide_before(time_of(end), out); }

  void interrupt(const Break& /*cause*/, Emitter& out) override {
    decide_before(~u128{0}, out);
    veto_times_ = blind_times_ = {};
  }

  void keep(Archive& state) override {
    Combiner::keep(state);
    std::vector<u128> points;  // in time; only the format's first version has any
    state(unordered_, hits_, points, window_size_, hits_in_window_, channels_in_window_, vetoed_);
    state.keep_added(veto_times_, blind_times_);
    state.keep_added(open_);
    for (const u128 time : points) veto_times_.add(time, time + 1);
  }

 private:
  Timebase choose_timebase(Checker& check) override {
    const auto stride_of = [](const Feed& feed) { return feed.schema.stride; };
    Timebase timebase{static_cast<size_t>(std::ranges::min_element(feeds(), {}, stride_of) - feeds().begin())};
    if (along_.empty()) along_ = StreamInfo{.axes = feeds()[0].schema.axes}.has_axis("sample") ? "sample" : "time";
    const auto check_across = [&] {
      for (const Feed& feed : feeds()) {
        if (StreamInfo{.axes = feed.schema.axes}.find_axis(across_) == 0 || across_ == along_)
          throw InputError("it cannot be time, or the axis that hits are timed on");
      }
    };
    if (!across_.empty() && !check.attempt("across", check_across)) return timebase;
    check.attempt("along", [&] {
      std::vector<Wiring> wirings;
      for (const Feed& feed : feeds()) wirings.push_back(wire(feed));
      timebase.frame_axes.push_back({.name = "first_channel", .length = channel_count_});
      if (wirings[0].along != 0) timebase.frame_axes.push_back(record_axis(wirings));
      wirings_ = std::move(wirings);
    });
    return timebase;
  }

  Wiring wire(const Feed& feed) {
    const StreamInfo shape{.axes = feed.schema.axes};
    if (!shape.has_axis(along_))
      throw InputError(fmt::format("the candidates of '{}' have no axis '{}'", feed.schema.stage, along_));
    const size_t along = shape.find_axis(along_);
    const size_t across = across_.empty() ? 0 : shape.find_axis(across_);
    const Channels channels{channel_count_, across != 0 ? shape.axes[across].length
                                                        : shape.cells() / (along == 0 ? 1 : shape.axes[along].length)};
    channel_count_ = saturating_add(channel_count_, channels.count);
    if (channel_count_ > kMostChannels)
      throw InputError(fmt::format("along '{}' there are over {} channels", along_, kMostChannels));
    return {channels, along, across};
  }

  // It covers those of all the inputs, which windows may have trimmed.
  [[nodiscard]] Axis record_axis(const std::vector<Wiring>& wirings) const {
    const auto step_of = [](const Axis& axis) { return axis.coordinate ? axis.coordinate->step : 1; };
    Axis all = feeds()[0].schema.axes[wirings[0].along];
    all.sweep.clear();
    for (size_t feed = 1; feed < feeds().size(); ++feed) {
      const Axis& axis = feeds()[feed].schema.axes[wirings[feed].along];
      if (feeds()[feed].schema.stride != feeds()[0].schema.stride || step_of(axis) != step_of(all)) {
        throw InputError(fmt::format("'{}' and '{}' differ in their records, or in their step along '{}'",
                                     feeds()[0].schema.stage, feeds()[feed].schema.stage, along_));
      }
      const u64 end = std::max(all.first_index + all.length, axis.first_index + axis.length);
      all.first_index = std::min(all.first_index, axis.first_index);
      all.length = end - all.first_index;
    }
    return all;
  }

  void find_starts() {
    for (size_t feed = 0; feed < feeds().size(); ++feed) {
      const std::vector<Field>& fields = feeds()[feed].schema.fields;
      wirings_[feed].start_field = std::ranges::find(fields, "start", &Field::name) - fields.begin();
      if (wirings_[feed].start_field == fields.size() || feeds()[feed].start_axis != wirings_[feed].along) {
        throw InputError(fmt::format("the candidates of '{}' have no start along '{}', as a threshold's would",
                                     feeds()[feed].schema.stage, along_));
      }
    }
  }

  [[nodiscard]] Channels channels_named(const std::string& name) const {
    std::vector<std::string> names;
    for (size_t feed = 0; feed < feeds().size(); ++feed) {
      if (feeds()[feed].schema.stage == name) return wirings_[feed].channels;
      names.push_back(feeds()[feed].schema.stage);
    }
    if (!parse_quantity(name)) throw InputError(unknown_name("input", name, names));
    const u64 channel = Reader<u64>::read(Value::of_text("", name, {}));
    if (channel >= channel_count_)
      throw InputError(fmt::format("there is no channel {}; the last is {}", channel, channel_count_ - 1));
    return {channel};
  }

  void plan_delays() {
    for (const Keyed<Quantity>& typed : delays_typed_) {
      const Channels channels = channels_named(typed.key);
      if (delay_among(channels) != nullptr)
        throw InputError(typed.origin, fmt::format("'{}' gives a channel a second delay", typed.key));
      const i64 samples = std::llround(axis_.samples_in({std::abs(typed.value.number), typed.value.unit}));
      const Delay delay{channels, typed.value.number < 0 ? -samples : samples};
      delays_.emplace(channels.end(), delay);
      least_delay_ = std::min(least_delay_, delay.samples);
    }
  }

  void plan_vetoes() {
    if (veto_typed_.empty()) return;
    is_veto_.resize(channel_count_);
    for (const std::string& name : veto_typed_) {
      const Channels channels = channels_named(name);
      std::fill_n(is_veto_.begin() + static_cast<i64>(channels.first), channels.count, true);
    }
    for (size_t feed = 0; feed < feeds().size(); ++feed) {
      Wiring& wiring = wirings_[feed];
      const u64 ranks = feeds()[feed].is_relayed ? feeds()[feed].schema.axes.back().length : 0;
      const bool tells_ranks = ranks != 0 && (across_.empty() || across_ == feeds()[feed].schema.axes.back().name);
      for (u64 channel = wiring.channels.first; channel < wiring.channels.end(); ++channel) {
        if (!is_veto_[channel]) continue;
        VetoChannels& vetoes = wiring.vetoes ? *wiring.vetoes : wiring.vetoes.emplace();
        vetoes.least_shift = std::min(vetoes.least_shift, shift_of(channel));
        vetoes.most_shift = std::max(vetoes.most_shift, shift_of(channel));
        if (tells_ranks) vetoes.ranks.insert((channel - wiring.channels.first) % ranks);
      }
      if (!wiring.vetoes) continue;
      refuse_omissions(feeds()[feed], wiring.channels, /*by_rank=*/tells_ranks && !across_.empty());
      if (!along_time()) keep_clear_of_trimmed_ends(feeds()[feed].schema.axes[wiring.along], *wiring.vetoes);
    }
  }

  // A frame's highest pulse can stand for the others only if they would all veto alike.
  void refuse_omissions(const Feed& feed, const Channels& channels, bool by_rank) const {
    const bool vetoes_whole_frames = along_time() && (by_rank || are_all_vetoes(channels));
    const Omission::Kind kind = feed.omission.kind;
    if (kind == Omission::Kind::none || (kind == Omission::Kind::within_frames && vetoes_whole_frames)) return;
    throw InputError(feed.omission.refusal(feed.schema.stage));
  }

  // A veto whose windows have trimmed its records is blind beyond the ends of what is left.
  void keep_clear_of_trimmed_ends(const Axis& searched, const VetoChannels& vetoes) {
    if (searched.first_index == 0 && searched.length == axis_.length) return;
    clear_.first = std::max(clear_.first, searched.first_index + vetoes.most_shift + veto_window_);
    clear_.end =
        std::min(clear_.end, saturating_sub(searched.first_index + searched.length + vetoes.least_shift, veto_window_));
  }

  void check_fold(Checker& check) const {
    u64 counting = 0;
    for (u64 channel = 0; channel < channel_count_ && counting < fold_; ++channel) counting += is_veto(channel) ? 0 : 1;
    if (counting == fold_) return;
    check.refuse(
        "fold",
        fmt::format("{} channels must fire, and there {} only {}{}. Lower it, stack files as channels, or list "
                    "several detectors in 'inputs'",
                    fold_, counting == 1 ? "is" : "are", counting, is_veto_.empty() ? "" : " beside the vetoes"));
  }

  [[nodiscard]] bool along_time() const { return wirings_[0].along == 0; }
  [[nodiscard]] u128 time_of(u64 frame) const { return along_time() ? u128{frame} : u128{frame} << 64U; }
  // From the first hit to the last that matters.
  [[nodiscard]] u64 reach() const { return std::max(window_, veto_window_); }

  [[nodiscard]] u64 start_of(const Candidate& candidate, std::span<const Number> fields) const {
    return static_cast<u64>(fields[wirings_[feed_of(candidate)].start_field].integer);
  }

  [[nodiscard]] bool holds_pulses() const { return has_pulses_ && along_time() && holds_matter(); }

  [[nodiscard]] Pulses pulses_at(u64 position, const Candidate& candidate, std::span<const Number> fields) const {
    const size_t feed = feed_of(candidate);
    Pulses pulses = pulses_of(feed, candidate.frame, fields);
    if (!along_time()) pulses.high = feeds()[feed].extent_along(wirings_[feed].along, position, fields);
    return pulses;
  }

  // A candidate's channel, and its position in its record.
  [[nodiscard]] std::pair<u64, u64> locate(const Candidate& candidate) const {
    const size_t feed = feed_of(candidate);
    const std::vector<Axis>& axes = feeds()[feed].schema.axes;
    u64 channel = wirings_[feed].channels.first;
    u64 position = 0;
    u64 cell = candidate.cell;
    u64 channels_inside = 1;
    for (size_t axis = axes.size() - 1; axis > 0; cell /= axes[axis--].length) {
      if (axis == wirings_[feed].along) {
        position = axes[axis].first_index + (cell % axes[axis].length);
      } else if (across_.empty() || axis == wirings_[feed].across) {
        channel += channels_inside * (cell % axes[axis].length);
        channels_inside *= axes[axis].length;
      }
    }
    return {channel, position};
  }

  [[nodiscard]] bool is_veto(u64 channel) const { return !is_veto_.empty() && is_veto_[channel]; }

  [[nodiscard]] bool are_all_vetoes(const Channels& channels) const {
    return std::ranges::all_of(std::views::iota(channels.first, channels.end()),
                               [&](u64 channel) { return is_veto(channel); });
  }

  // That of any of these channels, or null.
  [[nodiscard]] const Delay* delay_among(const Channels& channels) const {
    const auto found = delays_.upper_bound(channels.first);
    return found != delays_.end() && found->second.channels.first < channels.end() ? &found->second : nullptr;
  }

  // What is added to the times of a channel's hits.
  [[nodiscard]] u64 shift_of(u64 channel) const {
    const Delay* delay = delay_among({channel});
    return static_cast<u64>((delay != nullptr ? delay->samples : 0) - least_delay_);
  }

  // Every hit before `limit` has been taken.
  void decide_before(u128 limit, Emitter& out) {
    for (; !unordered_.empty() && unordered_.top().time < limit; unordered_.pop()) {
      const Hit& hit = unordered_.top();
      is_veto(hit.channel) ? veto_times_.add(hit.time, hit.time + 1) : hits_.push_back(hit);
    }
    while (!hits_.empty() && hits_.front().time + reach() < limit) try_first_hit(out);
    for (Coverage* times : {&veto_times_, &blind_times_}) times->advance_to(hits_.empty() ? limit : hits_.front().time);
  }

  // The first time that a veto may cancel this hit from, within the stream or the hit's record.
  [[nodiscard]] u128 veto_window_start(const Hit& hit) const {
    return hit.time - std::min(veto_window_, static_cast<u64>(hit.time));
  }

  bool is_veto_blind_at(const Hit& hit) {
    if (is_veto_.empty()) return false;
    const auto place = static_cast<u64>(hit.time);
    return (along_time() ? place < veto_window_ : place < clear_.first || place >= clear_.end) ||
           blind_times_.touches(veto_window_start(hit), hit.time + veto_window_);
  }

  void try_first_hit(Emitter& out) {
    const u128 opening = hits_.front().time;
    for (; window_size_ < hits_.size() && hits_[window_size_].time <= opening + window_; ++window_size_)
      channels_in_window_ += hits_in_window_[hits_[window_size_].channel]++ == 0 ? 1 : 0;
    if (channels_in_window_ < fold_) return use_up_first_hit(opening);
    // Blindness comes first: whether a pulse in such frames is known yet depends on the blocks.
    if (is_veto_blind_at(hits_.front())) {
      count_veto_blind();
    } else if (veto_times_.touches(veto_window_start(hits_.front()), opening + veto_window_)) {
      vetoed_ += 1;
    } else {
      emit_window(out);
    }
    while (window_size_ > 0) use_up_first_hit(opening);
  }

  void use_up_first_hit(u128 opening) {
    if (const u64 start = hits_.front().pulses.high.first; holds_pulses() && start != kUnbounded) {
      open_.close(start);
      held(start, static_cast<u64>(opening) + reach());
    }
    channels_in_window_ -= --hits_in_window_[hits_.front().channel] == 0 ? 1 : 0;
    --window_size_;
    hits_.pop_front();
  }

  void emit_window(Emitter& out) const {
    const Hit& first = hits_.front();
    FrameLabel label = out.label_of(first.frame);
    const u64 own = along_time() ? first.frame : first.position;
    Pulses pulses{{own, own + 1}, {first.frame, first.frame + 1}};
    for (const Hit& hit : hits_ | std::views::take(window_size_)) {
      label.near_gap = label.near_gap || hit.near_gap;
      pulses.include(hit.pulses);
    }
    Number* fields = along_time()
                         ? out.emit(first.frame, first.channel, static_cast<u64>(first.time) + reach(), 0, label)
                         : out.emit(first.frame, (first.channel * axis_.length) + first.position - axis_.first_index,
                                    first.frame, 0, label);
    fields[0] = number(channels_in_window_);
    fields[1] = number(window_size_);
    fields[2] = number(static_cast<u64>(hits_[window_size_ - 1].time - first.time));
    if (has_pulses_) pulses.write(fields + 3);
  }

  std::vector<std::string> inputs_;
  Quantity window_typed_;
  u64 fold_ = 2;
  std::string along_;
  std::string across_;
  Timing timing_ = Timing::peak;
  KeyedList<Quantity> delays_typed_;
  OneOrMore<std::string> veto_typed_;
  std::optional<Quantity> veto_window_typed_;

  std::vector<Wiring> wirings_;
  Axis axis_;
  bool has_pulses_ = false;
  u64 channel_count_ = 0;
  u64 window_ = 0;
  u64 veto_window_ = 0;
  std::vector<bool> is_veto_;        // by channel; empty with no vetoes
  FrameRange clear_{0, kUnbounded};  // the times in a record whose whole veto window is searched
  std::map<u64, Delay> delays_;      // by the end of their channels
  i64 least_delay_ = 0;              // taken off all, so that no hit's time is before its frame

  std::priority_queue<Hit, std::vector<Hit>, std::greater<>> unordered_;
  std::deque<Hit> hits_;
  OpenPulses open_;
  Coverage veto_times_;
  Coverage blind_times_;
  size_t window_size_ = 0;           // the first of `hits_` that are counted in the next two
  std::vector<u32> hits_in_window_;  // by channel
  u64 channels_in_window_ = 0;
  Counter vetoed_;
};

const Registration<Coincidence> kRegistration(
    "coincidence", "Finds hits on several channels within a window, with delays and vetoes.");

}  // namespace
}  // namespace sluice
