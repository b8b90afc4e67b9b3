#include <fmt/format.h>

#include <cmath>
#include <ranges>
#include <set>
#include <utility>

#include "sluice/kernels/base/divisor.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/candidates/hit_window.hpp"
#include "sluice/stages/candidates/omissions.hpp"
#include "sluice/stages/candidates/open_pulses.hpp"

namespace sluice {
namespace {

enum class Timing : std::uint8_t { peak, start };
constexpr auto enum_names(Timing /*tag*/) {
  return std::array<std::string_view, 2>{"peak", "start"};
}

constexpr u64 kMostChannels = u64{1} << 24U;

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

// One of an input's frame axes, and what a step along it adds to a hit's channel, and to its position of `per`.
struct WiredAxis {
  WideDivisor length;
  u64 channels = 0;
  u64 sites = 0;
};

// Where a hit lies.
struct HitPlace {
  u64 channel;
  u64 site;      // among the positions of `per`
  u64 position;  // in its record
};

// How to read one input's candidates.
struct Wiring {
  Channels channels;
  size_t along = 0;
  std::vector<WiredAxis> axes;  // from the last to the first after time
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
                   "The one axis whose positions are the channels. By default all but `along` and `per` together.");
    parameters.add("per", per_, "Axes at each of whose positions, such as a module, it runs apart.");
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
    axis_ = along_time() ? own.axes[0] : own.axes.back();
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
    return {.holds_candidates = has_pulses_, .series_axis = wirings_.empty() || along_time() ? 0 : 2 + per_.size()};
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
      if (!are_all_vetoes(channels))
        inherit_omission(worst, feeds()[feed], along_time() && channels.count * site_count_ == 1);
    }
    return worst;
  }

  void adopt(const Stage& replacement) override { fold_ = static_cast<const Coincidence&>(replacement).fold_; }

  void begin() override {
    hits_in_window_.resize(channel_count_ * site_count_);
    windows_.resize(site_count_);
  }

  [[nodiscard]] u64 place_of(const Candidate& candidate, std::span<const Number> fields) const override {
    return timing_ == Timing::start && along_time() ? start_of(candidate, fields) : candidate.frame;
  }

  void take(const Candidate& candidate, std::span<const Number> fields, u64 frame) override {
    const size_t feed = feed_of(candidate);
    auto [channel, site, position] = locate(feed, candidate.cell);
    const Pulses pulses = has_pulses_ ? pulses_at(feed, position, candidate, fields) : Pulses{};
    if (holds_pulses() && !is_veto(channel)) open_.open(pulses.high.first);
    if (timing_ == Timing::start && !along_time()) position = start_of(candidate, fields);
    order_.add({time_of(frame) + position + shift_of(channel), (site * channel_count_) + channel, frame, position,
                candidate.label.near_gap, pulses});
  }

  void note_pulse(const Candidate& candidate, std::span<const Number> fields) override {
    if (is_veto_.empty()) return;
    const size_t feed = feed_of(candidate);
    const auto [channel, site, position] = locate(feed, candidate.cell);
    if (!is_veto(channel)) return;
    const FrameRange high = pulses_at(feed, position, candidate, fields).high;
    const u128 base = (along_time() ? 0 : time_of(candidate.frame)) + shift_of(channel);
    windows_[site].veto_times.add(base + high.first, base + high.end);
  }

  [[nodiscard]] std::optional<CellMask> veto_cells_of(size_t feed) const override {
    if (feed >= wirings_.size() || !wirings_[feed].vetoes) return std::nullopt;
    const u64 count = StreamInfo{.axes = feeds()[feed].schema.axes}.cells();
    CellMask cells(count <= kMostChannels ? count : 0);
    for (u64 cell = 0; cell < cells.size(); ++cell) cells[cell] = is_veto(locate(feed, cell).channel) ? 1 : 0;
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
    blind_times_ = {};
    for (HitWindow& window : windows_) window.veto_times = {};
  }

  void keep(Archive& state) override {
    Combiner::keep(state);
    std::vector<u128> points;  // in time; only the format's first version has any
    HitWindow& first = windows_[0];
    state(order_, first.hits, points, first.size, hits_in_window_, first.channels, vetoed_);
    state.keep_added(first.veto_times, blind_times_);
    state.keep_added(open_);
    for (HitWindow& window : std::span(windows_).subspan(1)) state(window);
    for (const u128 time : points) first.veto_times.add(time, time + 1);
    if (!state.loading()) return;
    turns_ = {};
    for (u64 site = 0; site < site_count_; ++site) {
      for (const TimedHit& hit : windows_[site].hits.items()) turns_.push({hit.time, site});
    }
    std::ranges::sort(turns_.items());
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
    if (!check.attempt("per", [&] { timebase.frame_axes = axes_of_per(); })) return timebase;
    check.attempt("along", [&] {
      std::vector<Wiring> wirings;
      for (const Feed& feed : feeds()) wirings.push_back(wire(feed));
      timebase.frame_axes.push_back({.name = "first_channel", .length = channel_count_});
      if (wirings[0].along != 0) timebase.frame_axes.push_back(record_axis(wirings));
      wirings_ = std::move(wirings);
    });
    return timebase;
  }

  std::vector<Axis> axes_of_per() {
    std::vector<Axis> axes;
    for (const std::string& name : per_) {
      for (const Feed& feed : feeds()) {
        const size_t axis = StreamInfo{.axes = feed.schema.axes}.find_axis(name);
        if (axis == 0 || name == along_ || name == across_ || std::ranges::count(per_, name) > 1)
          throw InputError(fmt::format("'{}' cannot be time, `along` or `across`, or be listed twice", name));
        const Axis& own = feed.schema.axes[axis];
        if (&feed == feeds().data()) axes.push_back(own);
        if (own.length != axes.back().length || own.first_index != axes.back().first_index)
          throw InputError(
              fmt::format("'{}' and '{}' differ along '{}'", feeds()[0].schema.stage, feed.schema.stage, name));
      }
      axes.back().sweep.clear();
      site_count_ *= axes.back().length;
    }
    return axes;
  }

  Wiring wire(const Feed& feed) {
    const StreamInfo shape{.axes = feed.schema.axes};
    if (!shape.has_axis(along_))
      throw InputError(fmt::format("the candidates of '{}' have no axis '{}'", feed.schema.stage, along_));
    Wiring wiring{{channel_count_, 1}, shape.find_axis(along_)};
    for (size_t axis = shape.axes.size() - 1; axis > 0; --axis) {
      const Axis& own = shape.axes[axis];
      WiredAxis& wired = wiring.axes.emplace_back(WiredAxis{WideDivisor(own.length)});
      if (auto name = std::ranges::find(per_, own.name); name != per_.end()) {
        for (wired.sites = 1; ++name != per_.end();) wired.sites *= shape.axes[shape.find_axis(*name)].length;
      } else if (axis != wiring.along && (across_.empty() || own.name == across_)) {
        wired.channels = std::exchange(wiring.channels.count, wiring.channels.count * own.length);
      }
    }
    channel_count_ = saturating_add(channel_count_, wiring.channels.count);
    if (saturating_mul(channel_count_, site_count_) > kMostChannels)
      throw InputError(fmt::format("along '{}' there are over {} channels", along_, kMostChannels));
    return wiring;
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
      const bool tells_ranks = ranks != 0 && wiring.axes[0].channels != 0;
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
    const bool vetoes_whole_frames = along_time() && site_count_ == 1 && (by_rank || are_all_vetoes(channels));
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

  [[nodiscard]] Pulses pulses_at(size_t feed, u64 position, const Candidate& candidate,
                                 std::span<const Number> fields) const {
    Pulses pulses = pulses_of(feed, candidate.frame, fields);
    if (!along_time()) pulses.high = feeds()[feed].extent_along(wirings_[feed].along, position, fields);
    return pulses;
  }

  [[nodiscard]] HitPlace locate(size_t feed, u64 cell) const {
    const Wiring& wiring = wirings_[feed];
    HitPlace place{wiring.channels.first, 0, 0};
    for (size_t axis = wiring.axes.size(); const WiredAxis& wired : wiring.axes) {
      const u64 index = wired.length.remainder(std::exchange(cell, wired.length.quotient(cell)));
      place.channel += index * wired.channels;
      place.site += index * wired.sites;
      if (axis-- == wiring.along) place.position = feeds()[feed].schema.axes[wiring.along].first_index + index;
    }
    return place;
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
    if (delays_.empty()) return 0;
    const Delay* delay = delay_among({channel});
    return static_cast<u64>((delay != nullptr ? delay->samples : 0) - least_delay_);
  }

  // Every hit before `limit` has been taken.
  [[gnu::flatten]] void decide_before(u128 limit, Emitter& out) {
    const WideDivisor channels(channel_count_);
    const auto take_turns_before = [&](u128 time) {
      for (; !turns_.empty() && turns_.front().first + reach() < time; turns_.pop()) {
        const auto [opening, site] = turns_.front();
        const Fifo<TimedHit>& hits = windows_[site].hits;
        if (!hits.empty() && hits.front().time <= opening) try_first_hit(windows_[site], out);
      }
    };
    const bool lone_hits_matter = fold_ == 1 || !is_veto_.empty() || holds_pulses();
    order_.release_before(limit, [&](const TimedHit& hit) {
      take_turns_before(hit.time);
      const u64 site = channels.quotient(hit.channel);
      if (is_veto(hit.channel - (site * channel_count_))) return windows_[site].veto_times.add(hit.time, hit.time + 1);
      // Most hits are noise with no partner, and need no window.
      if (!lone_hits_matter && hit.time + window_ < limit && windows_[site].hits.empty() &&
          order_.has_none_until(hit.time + window_, site * channel_count_, channel_count_))
        return;
      windows_[site].hits.push(hit);
      turns_.push({hit.time, site});
    });
    take_turns_before(limit);
    if (is_veto_.empty()) return;
    const u128 earliest = turns_.empty() ? limit : turns_.front().first;
    blind_times_.advance_to(earliest);
    for (HitWindow& window : windows_) window.veto_times.advance_to(earliest);
  }

  // The first time that a veto may cancel this hit from, within the stream or the hit's record.
  [[nodiscard]] u128 veto_window_start(const TimedHit& hit) const {
    return hit.time - std::min(veto_window_, static_cast<u64>(hit.time));
  }

  bool is_veto_blind_at(const TimedHit& hit) {
    const auto place = static_cast<u64>(hit.time);
    return (along_time() ? place < veto_window_ : place < clear_.first || place >= clear_.end) ||
           blind_times_.touches(veto_window_start(hit), hit.time + veto_window_);
  }

  void try_first_hit(HitWindow& window, Emitter& out) {
    const std::span<const TimedHit> hits = window.hits.items();
    const u128 opening = hits[0].time;
    for (; window.size < hits.size() && hits[window.size].time <= opening + window_; ++window.size)
      window.channels += hits_in_window_[hits[window.size].channel]++ == 0 ? 1 : 0;
    if (window.channels < fold_) return use_up_first_hit(window, opening);
    // Blindness comes first: whether a pulse in such frames is known yet depends on the blocks.
    if (!is_veto_.empty() && is_veto_blind_at(hits[0])) {
      count_veto_blind();
    } else if (!is_veto_.empty() && window.veto_times.touches(veto_window_start(hits[0]), opening + veto_window_)) {
      vetoed_ += 1;
    } else {
      emit_window(hits.first(window.size), window.channels, out);
    }
    while (window.size > 0) use_up_first_hit(window, opening);
  }

  void use_up_first_hit(HitWindow& window, u128 opening) {
    const TimedHit& hit = window.hits.front();
    if (holds_pulses() && hit.pulses.high.first != kUnbounded) {
      open_.close(hit.pulses.high.first);
      held(hit.pulses.high.first, static_cast<u64>(opening) + reach());
    }
    window.channels -= --hits_in_window_[hit.channel] == 0 ? 1 : 0;
    --window.size;
    window.hits.pop();
  }

  void emit_window(std::span<const TimedHit> hits, u64 channels, Emitter& out) const {
    const TimedHit& first = hits[0];
    FrameLabel label = out.label_of(first.frame);
    const u64 own = along_time() ? first.frame : first.position;
    Pulses pulses{{own, own + 1}, {first.frame, first.frame + 1}};
    for (const TimedHit& hit : hits) {
      label.near_gap = label.near_gap || hit.near_gap;
      pulses.include(hit.pulses);
    }
    Number* fields = along_time()
                         ? out.emit(first.frame, first.channel, static_cast<u64>(first.time) + reach(), 0, label)
                         : out.emit(first.frame, (first.channel * axis_.length) + first.position - axis_.first_index,
                                    first.frame, 0, label);
    fields[0] = number(channels);
    fields[1] = number(hits.size());
    fields[2] = number(static_cast<u64>(hits.back().time - first.time));
    if (has_pulses_) pulses.write(fields + 3);
  }

  std::vector<std::string> inputs_;
  Quantity window_typed_;
  u64 fold_ = 2;
  std::string along_;
  std::string across_;
  OneOrMore<std::string> per_;
  Timing timing_ = Timing::peak;
  KeyedList<Quantity> delays_typed_;
  OneOrMore<std::string> veto_typed_;
  std::optional<Quantity> veto_window_typed_;

  std::vector<Wiring> wirings_;
  Axis axis_;
  bool has_pulses_ = false;
  u64 channel_count_ = 0;
  u64 site_count_ = 1;
  u64 window_ = 0;
  u64 veto_window_ = 0;
  std::vector<bool> is_veto_;        // by channel; empty with no vetoes
  FrameRange clear_{0, kUnbounded};  // the times in a record whose whole veto window is searched
  std::map<u64, Delay> delays_;      // by the end of their channels
  i64 least_delay_ = 0;              // taken off all, so that no hit's time is before its frame

  HitOrder order_;
  std::vector<HitWindow> windows_;    // by site
  Fifo<std::pair<u128, u64>> turns_;  // the time and the site of each hit that came to one, in order
  std::vector<u32> hits_in_window_;   // by channel
  OpenPulses open_;
  Coverage blind_times_;
  Counter vetoed_;
};

const Registration<Coincidence> kRegistration(
    "coincidence", "Finds hits on several channels within a window, with delays and vetoes.");

}  // namespace
}  // namespace sluice
