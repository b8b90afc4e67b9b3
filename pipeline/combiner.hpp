// What a stage implements that reads the candidates of several others.
#pragma once

#include <algorithm>

#include "sluice/pipeline/archive.hpp"
#include "sluice/pipeline/stage.hpp"

namespace sluice {

struct FrameRange {
  u64 first = 0;
  u64 end = 0;

  // The same stretch in frames that are `stride` times shorter.
  [[nodiscard]] FrameRange times(u64 stride) const {
    return {saturating_mul(first, stride), saturating_mul(end, stride)};
  }
  void include(const FrameRange& other) { *this = {std::min(first, other.first), std::max(end, other.end)}; }
  void keep(Archive& state) { state(first, end); }
};

// The pulses behind a candidate. A combiner whose inputs have any length passes them on as hidden fields.
struct Pulses {
  static constexpr size_t kFields = 4;

  FrameRange high{kUnbounded, 0};    // along the axis that they are timed on
  FrameRange frames{kUnbounded, 0};  // that a search needs, to find them again

  static std::optional<size_t> first_field_of(const Schema& schema) {
    const auto found = std::ranges::find_if(schema.fields, &Field::is_hidden);
    return found == schema.fields.end() ? std::nullopt : std::optional<size_t>(found - schema.fields.begin());
  }
  static Pulses read(std::span<const Number> fields, size_t first) {
    const auto at = [&](size_t offset) { return static_cast<u64>(fields[first + offset].integer); };
    return {{at(0), at(1)}, {at(2), at(3)}};
  }
  void write(Number* fields) const {
    for (const u64 value : {high.first, high.end, frames.first, frames.end}) *fields++ = number(value);
  }
  void include(const Pulses& other) {
    high.include(other.high);
    frames.include(other.frames);
  }
  void keep(Archive& state) { state(high, frames); }
};

// A byte for each cell of a frame, which is not 0 if the cell is meant. If it is empty, all are.
using CellMask = std::vector<std::uint8_t>;

// Frames in which a stage may have missed a candidate, so that a veto cannot rely on it.
struct Blindness {
  FrameRange frames;
  std::optional<u64> run{};  // set if it concerns only one of the runs of a relayed stage
};

// What a combiner knows of one of its inputs.
struct Feed {
  u32 number = 0;  // the `stage` of its candidates
  Schema schema;
  size_t start_axis = 0;               // that their `start` lies along
  u64 span_frames = 1;                 // see Traits
  bool is_relayed = false;             // from several runs, such as a farm's ranks, which its last axis tells apart
  Omission omission{};                 // the pulses that it leaves out and does not announce
  EmittingStage* announcer = nullptr;  // the detector itself, if it runs in this process

  // The fields, if it has them, that say how far a candidate's pulse reaches along `start_axis`.
  std::optional<size_t> start_field{};
  std::optional<size_t> last_field{};
  std::optional<size_t> length_field{};
  std::optional<size_t> pulses_field{};
  std::optional<size_t> high_end_field{};  // of those pulses

  [[nodiscard]] bool has_length_along(size_t axis) const {
    return axis == start_axis && (start_field || length_field || high_end_field);
  }

  // Where the pulse of a candidate at this index of an axis is high.
  [[nodiscard]] FrameRange extent_along(size_t axis, u64 index, std::span<const Number> fields) const {
    const auto value_of = [&](size_t field) { return static_cast<u64>(fields[field].integer); };
    FrameRange extent{index, index + 1};
    if (axis != start_axis) return extent;
    if (start_field) extent.first = value_of(*start_field);
    if (last_field) extent.end = value_of(*last_field) + 1;
    // A cluster's `start` is not that of the run whose length it has, which begins at its peak at the latest.
    if (length_field) extent.end = std::max(extent.end, (last_field ? index : extent.first) + value_of(*length_field));
    if (high_end_field) extent.end = std::max(extent.end, value_of(*high_end_field));
    return extent;
  }
};

// A sifter with several inputs, which works through frames in order, however late their candidates come.
//
// Its frames are those of one input, the *clock*. take() is given the frame in which a candidate counts, in place
// of `settled_at`, and settle(end) follows all that count before `end`. What it emits is settled at the last frame that
// it depends on, which is at most Description::lookahead after its own.
class Combiner : public Sifter {
 public:
  struct Timebase {
    size_t clock = 0;
    std::vector<Axis> frame_axes;  // of its own candidates
  };

  // At least one, and none twice. `usual` is what a stage with one input would read.
  virtual std::vector<NamedInput> inputs(const NamedInput& usual) = 0;

  // Gives it its inputs. It precedes plan(), which is given the clock's schema on the timebase's axes. Feeds are in the
  // order of inputs().
  Timebase connect(std::vector<Feed> feeds, Checker& check) {
    feeds_ = std::move(feeds);
    for (const Feed& feed : feeds_) by_number_.emplace_back(feed.number, by_number_.size());
    std::ranges::sort(by_number_);
    for (const Feed& feed : feeds_) {
      if (feed.announcer == nullptr) continue;
      feed.announcer->tell_omitted_pulses([this, stage = feed.number](Candidate pulse, std::span<const Number> fields) {
        pulse.stage = stage;
        note_omitted_pulse(pulse, fields);
      });
    }
    Timebase timebase = choose_timebase(check);
    stride_ = feeds_[timebase.clock].schema.stride;
    may_leave_out_ = check.given("patience");
    check.attempt("patience", [&] {
      patience_ = feeds_[timebase.clock].schema.axes[0].samples_reaching(patience_typed_);
      if (patience_ > kMostPatience) throw InputError("it cannot be over 2^40 frames");
    });
    return timebase;
  }

  // The most frames that it waits for a candidate that the data keeps open.
  [[nodiscard]] u64 patience() const { return patience_; }
  // The frame of its input at which a candidate counts: its own, or that of its start.
  [[nodiscard]] virtual u64 place_of(const Candidate& candidate, std::span<const Number> /*fields*/) const {
    return candidate.frame;
  }
  // In place of settle(), for frames that did not come, or that some input could not search.
  virtual void pass_over(u64 end, Emitter& out) { settle(end, out); }
  // In place of take(), for a candidate whose frame is already decided.
  void count_late() { late_ += 1; }
  // After plan(): the cells of an input in which a NaN would hide a veto. Nothing, if it is no veto.
  [[nodiscard]] virtual std::optional<CellMask> veto_cells_of(size_t /*feed*/) const { return CellMask{}; }
  // For vetoes: precedes take() or count_late(), since a pulse is high in more frames than the one that it counts in.
  virtual void note_pulse(const Candidate& /*candidate*/, std::span<const Number> /*fields*/) {}
  // The same for a pulse that is no candidate, as under `holdoff`.
  virtual void note_omitted_pulse(const Candidate& pulse, std::span<const Number> fields) { note_pulse(pulse, fields); }
  // For vetoes: comes before these frames, which are its own, are decided. It holds until the next break.
  virtual void note_blindness(u32 /*stage*/, const Blindness& /*blindness*/) {}
  void keep(Archive& state) override {
    state(late_);
    state.keep_added(veto_blind_);
  }

  [[nodiscard]] StageStatus status() const override {
    StageStatus status;
    if (const u64 blind = veto_blind_.get(); blind != 0) status.figures["veto_blind"] = static_cast<double>(blind);
    if (late_.get() == 0) return status;
    status.figures["late_candidates"] = static_cast<double>(late_.get());
    status.warning =
        "left out a candidate that came after its frame was decided; if a pulse lasted that long, raise its "
        "'patience'. Any more are only counted";
    if (!may_leave_out_) {
      status.failure =
          "lost a candidate that came too late; set its 'patience', higher to wait for such pulses, or as it is to do "
          "without them";
    }
    return status;
  }

 protected:
  void declare_patience(Parameters& parameters) {
    parameters.add("patience", patience_typed_,
                   "The most frames to wait for a pulse that is still open. Its candidate is then left out and "
                   "counted as late, which fails the run unless this key is given.");
  }
  virtual Timebase choose_timebase(Checker& check) = 0;

  [[nodiscard]] const std::vector<Feed>& feeds() const { return feeds_; }
  [[nodiscard]] u64 stride() const { return stride_; }
  // For an event that is refused only because a veto could not see.
  void count_veto_blind() { veto_blind_ += 1; }
  // The combiner's frames in which a candidate's pulse is high.
  [[nodiscard]] FrameRange frames_covered_by(const Candidate& candidate, std::span<const Number> fields) const {
    return pulses_of(feed_of(candidate), candidate.frame, fields).high;
  }
  // Along time, in the combiner's frames.
  [[nodiscard]] Pulses pulses_of(size_t number, u64 frame, std::span<const Number> fields) const {
    const Feed& feed = feeds_[number];
    const auto in_own_frames = [&](const FrameRange& range) {
      const FrameRange source = range.times(feed.schema.stride);
      return feed.schema.stride == stride_ ? range : FrameRange{source.first / stride_, ceil_div(source.end, stride_)};
    };
    const FrameRange high = feed.extent_along(0, frame, fields);
    FrameRange frames = high;
    if (feed.last_field) frames.include({saturating_sub(frame + 1, feed.schema.width_of(fields)), frame});
    if (feed.pulses_field) frames.include(Pulses::read(fields, *feed.pulses_field).frames);
    return {in_own_frames(high), in_own_frames(frames)};
  }
  [[nodiscard]] size_t feed_numbered(u32 stage) const {
    return std::ranges::lower_bound(by_number_, stage, {}, &NumberedFeed::first)->second;
  }
  [[nodiscard]] size_t feed_of(const Candidate& candidate) const { return feed_numbered(candidate.stage); }

 private:
  using NumberedFeed = std::pair<u32, size_t>;

  static constexpr u64 kMostPatience = u64{1} << 40U;

  Quantity patience_typed_{65536};
  u64 patience_ = 0;
  bool may_leave_out_ = false;  // the user has set `patience`, and so agreed to lose late candidates
  std::vector<Feed> feeds_;
  std::vector<NumberedFeed> by_number_;
  u64 stride_ = 1;
  Counter late_;
  Counter veto_blind_;
};

}  // namespace sluice
