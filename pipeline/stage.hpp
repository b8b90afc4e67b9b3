// What a stage implements. The runtime owns the loop, buffers, overlap, transfers, threads and timing.
#pragma once

#include <span>

#include "sluice/kernels/marks/column.hpp"
#include "sluice/kernels/select/page.hpp"
#include "sluice/pipeline/candidate.hpp"
#include "sluice/pipeline/component.hpp"
#include "sluice/pipeline/stage_status.hpp"

namespace sluice {

class Archive;
class Grouper;
struct SampleSteps;

enum class Form : std::uint8_t { cpu, gpu, hybrid };
constexpr auto enum_names(Form /*tag*/) {
  return std::array<std::string_view, 3>{"cpu", "gpu", "hybrid"};
}

// Frame f of a stage's work reads input frames f * stride - history to f * stride + lookahead.
struct Reach {
  u64 history = 0;
  u64 lookahead = 0;
  u64 stride = 1;
  // Frames are gathered, and worked on in whole batches [k * batch, (k + 1) * batch), each with the reach of all its
  // frames. Only a break cuts one short.
  u64 batch = 1;
  // Next to a break it works on every frame, with as much of its reach as exists. Detectors always do.
  bool to_edges = false;
  // For a transform that keeps running sums in its scratch memory, and so needs no overlap: each input frame comes
  // once and in order, and a window's `begin` and `end` are the frames that it completes, which may be none.
  bool accumulates = false;
  // Set by the planner: more input frames that it waits for and does not read, until its side inputs have caught up.
  u64 delay = 0;

  [[nodiscard]] u64 overlap() const {
    return accumulates ? 0 : saturating_add(history + lookahead + delay, saturating_mul(batch - 1, stride));
  }
  // The input frame that lets the stage work on this one.
  [[nodiscard]] u64 last_input_for(u64 frame) const {
    return ((batch == 1 ? frame : frame - (frame % batch) + batch - 1) * stride) + lookahead + delay;
  }
};

// One block of a stage's input, with its overlap. It never spans a gap.
struct Window {
  const std::byte* samples = nullptr;  // on the stage's device
  u64 first = 0;                       // the input frames in memory
  u64 frames = 0;
  u64 begin = 0;  // the frames to produce, or to search
  u64 end = 0;

  bool starts_segment = false;  // for a transform that accumulates: no input has come since the latest break
  // For the stage that follows the source.
  bool lost = false;                    // under `on_gap: mask`: there are no samples
  std::span<const std::byte> scales{};  // see StreamInfo::scaled_row_frames
  std::span<const Hole> holes{};
  std::span<const Number> rows{};  // see BlockWriter::wrote_rows()
  // For a detector's join(): what the input's column holds at the pieces of this page.
  std::span<const ColumnEntry> column{};

  [[nodiscard]] bool empty() const { return begin == end && frames == 0; }
  // The label for a candidate whose value is from this element, which a piece of the page locates.
  [[nodiscard]] FrameLabel with_column(FrameLabel label, u64 element) const {
    label.column = column_index_at(column, element);
    return label;
  }
};

struct Needs {
  u64 scratch_bytes = 0;
  u64 scratch_bytes_per_thread = 0;      // after the rest, for each thread of the queue's crew
  u64 tallies = 0;                       // counts that its kernels add to, for figures()
  std::span<const std::byte> constants;  // copied to the device once
  u64 state_bytes = 0;                   // that begin() will allocate
  u64 piece_bytes = 0;
  u64 least_pieces = 1;  // that one page must hold
  // For a detector with a single kernel that signs the page's receipt and reads each sample once. Such a kernel is
  // given small blocks where they lie in the ring.
  bool signs_receipt = false;
  u64 mailbox_bytes = 0;     // if it has a resident form
  bool counts_nans = false;  // into Work::nans, which spares the runtime a pass of its own
};

// What the parallel part of a stage works with.
struct Work {
  const Queue& queue;
  Window window;
  std::byte* scratch;
  const std::byte* constants;
  u64* nans = nullptr;
  std::byte* mailbox = nullptr;  // shared memory, under `run.wait: resident`
  u64* tallies = nullptr;
  // For each side input, the frames that the window's own cover, with as much of its margins as exists.
  std::span<const Window> sides{};
  // For each further output, where its first frame at or after the window's `begin` goes. Null if there is none.
  std::span<std::byte* const> more_outputs{};
  const SampleSteps* steps = nullptr;  // see Stage::take_steps()
};

// Why `device: auto` should take a GPU for a stage without measuring.
enum class Preference : std::uint8_t {
  none,
  heavy,       // a trial would take seconds
  per_device,  // its results depend on the device, so the choice must not depend on a clock
};

// A stage's name, or `stage.output`, and where it was typed.
struct NamedInput {
  std::string name;
  std::string key;
  Origin origin{};
};

// A stream or a table that a stage reads beside its main input, at any stride.
struct SideInput {
  NamedInput name;
  // Its frames that are wanted before and after those that the stage's own frames cover. plan() may set them.
  u64 history = 0;
  u64 lookahead = 0;
  // The planner sets the rest before plan().
  StreamInfo stream{};
  u64 stride = 1;       // source frames in one of its frames
  u64 main_stride = 1;  // and in one of the main input's
  // The most frames of a transform's main input that it does not cover, after a break and before one.
  u64 starts_later = 0;
  u64 ends_sooner = 0;

  // Its frame in which this frame of the main input begins.
  [[nodiscard]] u64 frame_at(u64 main_frame) const { return main_frame * main_stride / stride; }
};

// What the planner and the tools must know of a stage beside its description. It is asked for after plan().
struct Traits {
  bool uses_fft = false;  // its GPU form needs cuFFT, so `device: auto` keeps to the CPU where that is missing
  // It may emit a candidate after it has searched the candidate's frame, and tells of that through held_from().
  bool holds_candidates = false;
  u64 span_frames = 1;                     // none of a span's candidates comes before all its frames are searched
  size_t series_axis = 0;                  // that its candidates' `start` and `width` lie along
  Polarity polarity = Polarity::positive;  // of the pulses that it looks for
  // These two hold before plan() too. They let a sweep take many levels from one search.
  bool level_only_filters = false;  // a tighter `above` or `height` only drops candidates, by their first field
  bool reports_runs = false;        // its candidates are the runs beyond its level, which `summits` can give too
};

class Stage : public Component {
 public:
  // Where certain keys make this type a stage of another kind: the stage that is to read them in this one's place.
  [[nodiscard]] virtual std::unique_ptr<Stage> variant_for(const Value& /*settings*/) const { return nullptr; }
  // Objects to keys that are wrong together whatever the input. Unlike plan(), it runs even if that is unknown.
  virtual void check_keys(Checker& /*check*/) const {}
  [[nodiscard]] virtual bool has_form(Form form) const { return form != Form::hybrid; }
  [[nodiscard]] virtual bool takes_complex() const { return false; }
  // Whether its main input is a table, and not samples.
  [[nodiscard]] virtual bool takes_table() const { return false; }
  // Its main input, if a key of its own names that.
  [[nodiscard]] virtual std::optional<NamedInput> main_input() const { return std::nullopt; }
  // The stage owns these. A sifter's must be streams that its detector's input is made from.
  virtual std::span<SideInput> side_inputs() { return {}; }
  [[nodiscard]] virtual Traits traits() const { return {}; }
  // Whether its CPU kernels share out their own work among the queue's crew. Otherwise the runtime cuts each window
  // into one for each thread.
  [[nodiscard]] virtual bool uses_crew() const { return false; }
  [[nodiscard]] virtual Preference preference() const { return Preference::none; }
  // False if it remembers what neither its reach nor its ordered part accounts for. A farm then cuts only between
  // files.
  [[nodiscard]] virtual bool can_be_cut() const { return true; }
  // Offers, before prepare(), to fuse an element-wise stage that feeds only this one, or a chain of them. If it
  // accepts, its windows hold their input, of type `stored`, and it must read them through Work::steps.
  virtual bool take_steps(SampleType /*stored*/, Form /*form*/) { return false; }
  // No window will hold more than `most_frames`.
  virtual Needs prepare(Form form, u64 most_frames) = 0;
  // What the report should say of it, from its tallies at the end of the run. If it has no tallies,
  // `sluice check` asks too, with no run.
  [[nodiscard]] virtual std::map<std::string, double> figures(std::span<const u64> /*tallies*/) const { return {}; }
  // The same, for what is answered with yes or no.
  [[nodiscard]] virtual std::map<std::string, bool> flags() const { return {}; }
  // What it has counted so far. Any thread may ask, at any time after the stage has begun.
  [[nodiscard]] virtual StageStatus status() const { return {}; }

  // A `changeable` key is set while the run goes on by planning and preparing a *replacement*, of the same class, from
  // the new settings. Such a key must alter neither the stage's description nor any of its needs but its constants. On
  // any thread, so it reads only what never changes: throws an InputError if it could not adopt this replacement.
  virtual void vet(const Stage& /*replacement*/) const {}
  // Between two blocks, with none in flight: takes over the replacement's values. It cannot fail.
  virtual void adopt(const Stage& /*replacement*/) {}
};

// Turns a stream into a stream. Unless its reach goes to the edges, it gets only frames whose whole reach exists.
class Transform : public Stage {
 public:
  // A further output, which other stages read as `stage.name`.
  struct FurtherOutput {
    std::string name;
    StreamInfo stream;
    // Its frame g stands for frames [g * decimation, (g + 1) * decimation) of the first output, and is written with
    // them. Next to a break, a group that is not whole gives no frame.
    u64 decimation = 1;
  };

  // Says that the first further output has a uint8 for each sample of the first output, which indexes `values`.
  // Detectors add that value to their candidates, as a length in frames.
  struct SampleColumn {
    static constexpr size_t kMostValues = 128;

    std::vector<std::string> names;  // a detector takes the first that none of its own fields has
    std::vector<u64> values;         // ascending
  };

  struct Description {
    StreamInfo output;
    Reach reach;
    std::string skipped_because;  // if set, it has nothing to do for this input, which its readers get instead
    std::vector<FurtherOutput> more_outputs{};
    std::optional<SampleColumn> column{};
    u64 bits = 32;  // that hold any sample of an int32 output, so that later stages need not widen it
  };

  // After a mistake it still describes its output as best it can, so that later stages are checked too.
  virtual Description plan(const StreamInfo& input, Checker& check) = 0;
  // Setting `*fault` stops the run with fault_message().
  virtual void transform(const Work& work, std::byte* output, u32* fault) const = 0;
  [[nodiscard]] virtual std::string fault_message() const { return "its kernel reported a fault"; }

  // Whether its reader could do all its work as SampleSteps. A change that alters this is refused.
  [[nodiscard]] virtual bool is_elementwise() const { return false; }
  // The most that add_step() adds.
  [[nodiscard]] virtual u32 step_count() const { return 1; }
  // Called in place of transform() if it is fused, with its constants on the device.
  virtual void add_step(SampleSteps& /*steps*/, const std::byte* /*constants*/) const {}
};

// Why a stream stops short of the next frame number.
struct Break {
  enum class Kind : std::uint8_t { gap, restart, end };

  Kind kind = Kind::end;
  u64 resumes_at = 0;
};

// Frames are numbered as the detector's input is.
class Emitter : Immovable {
 public:
  // Labels are kept this many frames before a window's history.
  static constexpr u64 kLabelMemory = 65536;

  virtual ~Emitter() = default;
  // Adds a candidate, and returns its fields for the caller to set. `cell` is row-major within the frame.
  // `settled_at` is the searched frame that settles it; at a break the runtime supplies that.
  // `rank` orders candidates that are settled together, before their index does.
  virtual Number* emit(u64 frame, u64 cell, u64 settled_at, u32 rank, const FrameLabel& label) = 0;
  // Copy it, to keep it past this window.
  [[nodiscard]] virtual const FrameLabel& label_of(u64 frame) const = 0;
  // False if nothing reads the candidates. A stage may then count() them in place of emitting them.
  [[nodiscard]] virtual bool is_read() const { return true; }
  virtual void count(u64 /*candidates*/) {}

  struct Place {
    u64 frame;
    u64 cell;
    u64 settled_at;
  };
  // True if nothing looks at each candidate on its way to the sinks. A stage may then use emit_many().
  [[nodiscard]] virtual bool takes_many() const { return false; }
  // Adds a few dozen candidates, each with its frame's label and rank 0. `fields` has those of all, in turn.
  virtual void emit_many(std::span<const Place> /*places*/, std::span<const Number> /*fields*/) {}
};

// How a pulse over a stage's level can be high with no candidate to show it. A veto cannot rely on such a stage.
struct Omission {
  enum class Kind : std::uint8_t {
    none,
    announced,      // each such pulse goes to EmittingStage::tell_omitted_pulses()
    within_frames,  // the frame's highest pulse is always a candidate
    any,
  };

  Kind kind = Kind::none;
  std::string cause;  // as in "pulses are left out under 'top'"

  // The message that refuses this stage as a veto.
  [[nodiscard]] std::string refusal(const std::string& stage) const {
    return "'" + stage + "' cannot serve as a veto: " + cause + "; give the veto a plain threshold of its own";
  }
};

// A stage that gives candidates. The functions here run in order, on the CPU.
class EmittingStage : public Stage {
 public:
  using HoldListener = std::function<void(u64 from, u64 settled_at)>;
  // It gets the frame, cell and fields that a pulse's candidate would have had, while the pulse is still held.
  using PulseListener = std::function<void(const Candidate&, std::span<const Number>)>;

  virtual void begin() {}
  virtual void interrupt(const Break& /*cause*/, Emitter& /*out*/) {}
  // Between two blocks: saves all that it remembers, or loads it after begin().
  virtual void keep(Archive& state) = 0;
  // Between two blocks: the earliest searched frame that may yet get a candidate, or its start. Else kUnbounded.
  // A combiner that reads this stage waits for that frame.
  [[nodiscard]] virtual u64 held_from() const { return kUnbounded; }
  void tell_holds(HoldListener listener) { hold_listener_ = std::move(listener); }
  [[nodiscard]] virtual Omission omission() const { return {}; }
  void tell_omitted_pulses(PulseListener listener) { pulse_listeners_.push_back(std::move(listener)); }

 protected:
  [[nodiscard]] bool holds_matter() const { return static_cast<bool>(hold_listener_); }
  // If holds matter, it is called whenever held_from() may rise, whether a candidate comes of it or not. The
  // listener then knows what held_from() would have said at any block size.
  void held(u64 from, u64 settled_at) const { hold_listener_(from, settled_at); }
  void announce_omitted(const Candidate& candidate, std::span<const Number> fields) const {
    for (const PulseListener& listener : pulse_listeners_) listener(candidate, fields);
  }

 private:
  HoldListener hold_listener_;
  std::vector<PulseListener> pulse_listeners_;
};

// Turns a stream into candidates. It searches every frame; next to a break, with as much of its reach as exists.
class Finder : public EmittingStage {
 public:
  struct Description {
    std::vector<Field> fields;
    Reach reach;             // the stride must be 1
    std::vector<Axis> axes;  // that candidates are placed on, if not the input's
    std::optional<size_t> width_field;
    // A detector that sets this gets its input's column as a last field, through Window::with_column().
    std::optional<PieceLocator> locator{};
  };

  virtual Description plan(const StreamInfo& input, Checker& check) = 0;
};

// A finder in two parts: a kernel turns a few samples into *pieces*, and the CPU joins those in order.
class Detector : public Finder {
 public:
  // Offers, before prepare(), to fuse the transform that feeds only this detector. If it accepts, its windows hold
  // that transform's input. The transform has no overlap and a stride of 1.
  virtual bool absorb(const Transform& /*producer*/) { return false; }
  // Says, before prepare(), that only this stage reads its candidates, so that its kernels may group them. Unless it
  // `may_hold`, they may group only hits that no frame has to wait for.
  virtual void offer_grouping(Grouper& /*grouper*/, bool /*may_hold*/) {}

  // The parallel part: stateless, on any device, possibly several blocks ahead of the ordered part.
  virtual void search(const Work& work, const Page& page) const = 0;
  // On the CPU, puts a page in the order that join() needs. From here on pieces mean the same whatever the form, since
  // in a farm another process joins them.
  virtual void arrange(std::span<std::byte> /*pieces*/) const {}
  // Ends a resident kernel.
  virtual void dismiss(std::byte* /*mailbox*/) const {}

  // The ordered part, on the CPU. Each window gets join() for every page of pieces, then settle(), which must
  // emit all that its frames settle. The window's samples are not to be read.
  virtual void join(const Window& window, std::span<std::byte> pieces, Emitter& out) = 0;
  virtual void settle(const Window& /*window*/, Emitter& /*out*/) {}

 protected:
  template <class Piece>
  static std::span<Piece> as(std::span<std::byte> pieces) {
    return {reinterpret_cast<Piece*>(pieces.data()), pieces.size() / sizeof(Piece)};
  }

  static SearchArea area_of(const Work& work, SampleType type, u64 cells) {
    const Window& window = work.window;
    return {type, window.samples, (window.begin - window.first) * cells, (window.end - window.first) * cells,
            work.nans};
  }
};

// Turns one stage's candidates into others, on the CPU. Frames are numbered as the detector's input is.
class Sifter : public EmittingStage {
 public:
  struct Description {
    std::vector<Field> fields;
    std::optional<size_t> width_field;
    u64 lookahead = 0;       // the most frames by which it delays a candidate
    bool is_subset = false;  // it passes on some of its input's candidates, unchanged and without delay
  };

  // Its candidates are placed on the input's axes.
  virtual Description plan(const Schema& input, Checker& check) = 0;

  virtual Grouper* as_grouper() { return nullptr; }
  [[nodiscard]] bool has_form(Form form) const final { return form == Form::cpu; }
  Needs prepare(Form /*form*/, u64 /*most_frames*/) final { return {}; }

  // The order of these calls depends on the block size. Its results must not.
  virtual void take(const Candidate& candidate, std::span<const Number> fields, u64 settled_at) = 0;
  // Precedes each settle() if it has side inputs, whose samples may be read until the next call. For each frame that
  // becomes settled, they reach from their `history` before that frame to the frame itself, but not over a break.
  virtual void look_at(std::span<const Window> /*sides*/) {}
  // It has been given every candidate that is settled before frame `end`, and must emit all that those settle.
  virtual void settle(u64 end, Emitter& out) = 0;
};

}  // namespace sluice
