// Stages with several inputs and outputs, which plain loops can check, and a source of hits or of holes. They work on
// float64. The C++ tests have them built in, and the farm's tests load them as a plug-in.
#include <bit>
#include <deque>

#include "sluice/pipeline/archive.hpp"
#include "sluice/pipeline/block_writer.hpp"
#include "sluice/pipeline/registry.hpp"

namespace sluice::test {
namespace {

// The toys compute on the host and copy, which serves in place of a kernel on any device.
template <class T>
std::vector<T> fetch(const Work& work, const Window& window, u64 values_per_frame = 1) {
  std::vector<T> values(window.frames * values_per_frame);
  if (!values.empty())
    work.queue.copy(std::as_writable_bytes(std::span(values)).data(), window.samples, values.size() * sizeof(T));
  return values;
}

template <class T>
void put(const Work& work, const std::vector<T>& values, std::byte* to) {
  if (!values.empty()) work.queue.copy(to, std::as_bytes(std::span(values)).data(), values.size() * sizeof(T));
}

// The sum of those of the frames [first, end) that a window of a series holds.
double sum_within(const Window& window, const double* samples, u64 first, u64 end) {
  double sum = 0;
  for (u64 frame = std::max(first, window.first); frame < std::min(end, window.first + window.frames); ++frame)
    sum += samples[frame - window.first];
  return sum;
}

class ToyTransform : public Transform {
 public:
  void declare(Parameters& /*parameters*/) override {}
  Needs prepare(Form /*form*/, u64 /*most_frames*/) override { return {}; }
};

// Gives a series as it is, and summed by twos and by threes.
class Pyramid final : public ToyTransform {
 public:
  Description plan(const StreamInfo& input, Checker& /*check*/) override {
    return {.output = input, .more_outputs = {{"twos", input, 2}, {"threes", input, 3}}};
  }

  void transform(const Work& work, std::byte* output, u32* /*fault*/) const override {
    const Window& window = work.window;
    const std::vector samples = fetch<double>(work, window);
    for (const u64 size : {1, 2, 3}) {
      std::vector<double> sums;
      for (u64 first = ceil_to(window.begin, size); first + size <= window.end; first += size)
        sums.push_back(sum_within(window, samples.data(), first, first + size));
      put(work, sums, size == 1 ? output : work.more_outputs[size - 2]);
    }
  }
};

// Adds to each frame the sum of another series from 2 of its frames before to 3 after.
class Blend final : public ToyTransform {
 public:
  void declare(Parameters& parameters) override { parameters.add("with", side_.name.name, ""); }
  std::span<SideInput> side_inputs() override { return {&side_, 1}; }
  Description plan(const StreamInfo& input, Checker& /*check*/) override { return {.output = input}; }

  void transform(const Work& work, std::byte* output, u32* /*fault*/) const override {
    std::vector sums = fetch<double>(work, work.window);
    const std::vector others = fetch<double>(work, work.sides[0]);
    for (u64 frame = work.window.begin; frame < work.window.end; ++frame) {
      const u64 there = side_.frame_at(frame);
      sums[frame - work.window.first] += sum_within(work.sides[0], others.data(), saturating_sub(there, 2), there + 4);
    }
    put(work, sums, output);
  }

 private:
  SideInput side_{.name = {.key = "with"}, .history = 2, .lookahead = 3};
};

// A table of the samples over 5, with room for a second column.
class Tabulate final : public ToyTransform {
 public:
  Description plan(const StreamInfo& input, Checker& /*check*/) override {
    StreamInfo output = input;
    output.table = table_ = {{{"value", SampleType::float64}, {"around", SampleType::int64}}, input.cells()};
    return {.output = output};
  }

  void transform(const Work& work, std::byte* output, u32* /*fault*/) const override {
    const u64 cells = table_.most_rows;
    const std::vector samples = fetch<double>(work, work.window, cells);
    std::vector<u64> words(work.window.frames * table_.frame_bytes() / sizeof(u64));
    for (u64 element = 0; element < samples.size(); ++element) {
      if (samples[element] <= 5) continue;
      u64* frame = words.data() + (element / cells * table_.frame_bytes() / sizeof(u64));
      const u64 row = frame[0]++;
      frame[(TableInfo::kCellsOffset / sizeof(u64)) + row] = element % cells;
      frame[(table_.offset_of(0) / sizeof(u64)) + row] = std::bit_cast<u64>(samples[element]);
    }
    put(work, words, output);
  }

 private:
  TableInfo table_;
};

// Sets that second column to the sum of the source's samples before and after each row's own.
class Annotate final : public ToyTransform {
 public:
  [[nodiscard]] bool takes_table() const override { return true; }
  std::span<SideInput> side_inputs() override { return {&side_, 1}; }
  Description plan(const StreamInfo& input, Checker& /*check*/) override {
    table_ = *input.table;
    return {.output = input};
  }

  void transform(const Work& work, std::byte* output, u32* /*fault*/) const override {
    const u64 frame_words = table_.frame_bytes() / sizeof(u64);
    const u64 cells = side_.stream.cells();
    const Window& side = work.sides[0];
    const std::vector samples = fetch<double>(work, side, cells);
    std::vector words = fetch<u64>(work, work.window, frame_words);
    for (u64 frame = work.window.begin; frame < work.window.end; ++frame) {
      u64* rows = words.data() + ((frame - work.window.first) * frame_words);
      for (u64 row = 0; row < rows[0]; ++row) {
        const u64 element = ((frame - side.first) * cells) + rows[1 + row];
        const double before = frame > side.first ? samples[element - cells] : 0;
        const double after = frame + 1 < side.end ? samples[element + cells] : 0;
        rows[(table_.offset_of(1) / sizeof(u64)) + row] = static_cast<u64>(before + after);
      }
    }
    put(work, words, output);
  }

 private:
  SideInput side_{.name = {"source", "input"}, .history = 1, .lookahead = 1};
  TableInfo table_;
};

// Gives each candidate the sum of a series from 4 frames before it to 2 after.
class Surroundings final : public Sifter {
 public:
  void declare(Parameters& parameters) override { parameters.add("of", side_.name.name, ""); }
  std::span<SideInput> side_inputs() override { return {&side_, 1}; }
  Description plan(const Schema& /*input*/, Checker& /*check*/) override {
    return {.fields = {{"value", true}}, .lookahead = 2};
  }
  void take(const Candidate& candidate, std::span<const Number> /*fields*/, u64 /*settled_at*/) override {
    waiting_.push_back(candidate.frame);
  }
  void look_at(std::span<const Window> sides) override { window_ = sides[0]; }
  void settle(u64 end, Emitter& out) override {
    for (; !waiting_.empty() && waiting_.front() + 2 < end; waiting_.pop_front()) {
      const u64 frame = waiting_.front();
      out.emit(frame, 0, frame + 2, 0, kNoLabel)->real =
          sum_within(window_, reinterpret_cast<const double*>(window_.samples), saturating_sub(frame, 4), frame + 3);
    }
  }
  void interrupt(const Break& /*cause*/, Emitter& out) override { settle(kUnbounded, out); }
  void keep(Archive& state) override { state(waiting_); }

 private:
  SideInput side_{.name = {"source", "of"}, .history = 6};
  Window window_;
  std::deque<u64> waiting_;
};

// A detector with state, in six functions: it reports each sample that tops all before it.
class Records final : public Detector {
 public:
  void declare(Parameters& /*parameters*/) override {}
  Description plan(const StreamInfo& /*input*/, Checker& /*check*/) override { return {.fields = {{"value", true}}}; }
  Needs prepare(Form /*form*/, u64 most_frames) override {
    return {.piece_bytes = sizeof(double), .least_pieces = most_frames};
  }
  void search(const Work& work, const Page& page) const override {
    work.queue.copy(page.pieces, work.window.samples, work.window.frames * sizeof(double));
    *page.end = {work.window.frames};
  }
  void join(const Window& window, std::span<std::byte> pieces, Emitter& out) override {
    for (u64 frame = window.begin; frame < window.end; ++frame) {
      const double sample = as<double>(pieces)[frame - window.first];
      if (sample > best_) out.emit(frame, 0, frame, 0, out.label_of(frame))->real = best_ = sample;
    }
  }
  void keep(Archive& state) override { state(best_); }

 private:
  double best_ = 0;
};

// Gives 100 frames of two cells. Cell 1 of the listed frames has a hit, whose value is its frame, or else a hole.
class Sparse final : public Source {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("at", frames_, "");
    parameters.add("holes", has_holes_, "");
  }
  std::optional<SourceInfo> plan(Checker& /*check*/) override {
    StreamInfo stream = StreamInfo::of_shape(SampleType::float64, {2}, kFrames);
    stream.has_holes = has_holes_;
    if (!has_holes_) stream.table = {.columns = {{"value", SampleType::int32}}};
    return SourceInfo{.stream = stream};
  }
  void produce(BlockWriter& writer) override { has_holes_ ? write_ones(writer) : write_hits(writer); }

 private:
  static constexpr u64 kFrames = 100;

  void write_hits(BlockWriter& writer) const {
    std::vector<Number> rows;
    for (const u64 frame : frames_) rows.insert(rows.end(), {number(frame), number(1), number(frame)});
    writer.wrote_rows(rows, 1, kFrames, Clock::now());
  }

  void write_ones(BlockWriter& writer) const {
    for (u64 frame = 0; frame < kFrames; ++frame) {
      std::fill_n(reinterpret_cast<double*>(writer.room().data()), 2, 1.0);
      if (std::ranges::count(frames_, frame) != 0) writer.mark_hole(1, 1, 2);
      writer.wrote(1, Clock::now());
    }
  }

  std::vector<u64> frames_;
  bool has_holes_ = false;
};

const Registration<Sparse> kSparse("sparse", "");
const Registration<Pyramid> kPyramid("pyramid", "");
const Registration<Blend> kBlend("blend", "");
const Registration<Tabulate> kTabulate("tabulate", "");
const Registration<Annotate> kAnnotate("annotate", "");
const Registration<Surroundings> kSurroundings("surroundings", "");
const Registration<Records> kRecords("records", "");

}  // namespace
}  // namespace sluice::test
