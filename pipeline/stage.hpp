// What a stage implements. The runtime owns the loop, buffers, overlap, transfers, threads and timing.
#pragma once

#include <span>

#include "sluice/kernels/select/page.hpp"
#include "sluice/pipeline/candidate.hpp"
#include "sluice/pipeline/component.hpp"

namespace sluice {

enum class Form : std::uint8_t { cpu, gpu, hybrid };
constexpr auto enum_names(Form /*tag*/) {
  return std::array<std::string_view, 3>{"cpu", "gpu", "hybrid"};
}

// Frame f of a stage's work reads input frames f * stride - history to f * stride + lookahead.
struct Reach {
  u64 history = 0;
  u64 lookahead = 0;
  u64 stride = 1;

  [[nodiscard]] u64 overlap() const { return history + lookahead; }
};

// One block of a stage's input, with its overlap. It never spans a gap.
struct Window {
  const std::byte* samples = nullptr;  // on the stage's device
  u64 first = 0;                       // the input frames in memory
  u64 frames = 0;
  u64 begin = 0;  // the frames to produce, or to search
  u64 end = 0;

  [[nodiscard]] bool empty() const { return begin == end; }
};

struct Needs {
  u64 scratch_bytes = 0;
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
};

class Stage : public Component {
 public:
  // Objects to keys that are wrong together whatever the input. Unlike plan(), it runs even if that is unknown.
  virtual void check_keys(Checker& /*check*/) const {}
  [[nodiscard]] virtual bool has_form(Form form) const { return form != Form::hybrid; }
  // No window will hold more than `most_frames`.
  virtual Needs prepare(Form form, u64 most_frames) = 0;
  // All that its kernels learn from the window's frame numbers. Where this repeats, they can be replayed as a graph.
  [[nodiscard]] virtual u64 phase_of(const Window& window) const { return window.first; }
};

// Turns a stream into a stream. It gets only frames whose whole reach exists.
class Transform : public Stage {
 public:
  struct Description {
    StreamInfo output;
    Reach reach;
  };

  // After a mistake it still describes its output as best it can, so that later stages are checked too.
  virtual Description plan(const StreamInfo& input, Checker& check) = 0;
  // Setting `*fault` stops the run with fault_message().
  virtual void transform(const Work& work, std::byte* output, u32* fault) const = 0;
  [[nodiscard]] virtual std::string fault_message() const { return "its kernel reported a fault"; }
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
};

// Turns a stream into candidates. It searches every frame; next to a break, with as much of its reach as exists.
class Detector : public Stage {
 public:
  struct Description {
    std::vector<Field> fields;
    Reach reach;  // the stride must be 1
  };

  virtual Description plan(const StreamInfo& input, Checker& check) = 0;

  // Offers, before prepare(), to fuse the transform that feeds only this detector. If it accepts, its windows hold
  // that transform's input. The transform has no overlap and a stride of 1.
  virtual bool absorb(const Transform& /*producer*/) { return false; }

  // The parallel part: stateless, on any device, possibly several blocks ahead of the ordered part.
  virtual void search(const Work& work, const Page& page) const = 0;
  // Ends a resident kernel.
  virtual void dismiss(std::byte* /*mailbox*/) const {}

  // The ordered part, on the CPU. Each window gets join() for every page of pieces, then settle(), which must
  // emit all that its frames settle. The window's samples are not to be read.
  virtual void begin() {}
  virtual void join(const Window& window, std::span<std::byte> pieces, Emitter& out) = 0;
  virtual void settle(const Window& /*window*/, Emitter& /*out*/) {}
  virtual void interrupt(const Break& /*cause*/, Emitter& /*out*/) {}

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

}  // namespace sluice
