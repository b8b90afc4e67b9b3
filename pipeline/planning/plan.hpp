// A checked pipeline: its stages, the streams between them, their devices and their memory.
#pragma once

#include "sluice/pipeline/combiner.hpp"
#include "sluice/pipeline/planning/spec.hpp"
#include "sluice/pipeline/span_search.hpp"

namespace sluice {

// Up to here, a GPU's fixed costs count for more than the bytes.
inline constexpr u64 kSmallBlockBytes = u64{256} << 10U;
// Less is not worth handing to another thread.
inline constexpr u64 kLeastShareBytes = u64{64} << 10U;

// The two places where a stream's samples can be.
enum class Side : std::uint8_t { host, accelerator };

template <class T>
struct BySide : std::array<T, 2> {
  T& on(Side side) { return (*this)[static_cast<size_t>(side)]; }
  [[nodiscard]] const T& on(Side side) const { return (*this)[static_cast<size_t>(side)]; }
};

inline constexpr size_t kNoEdge = kUnbounded;

struct PlannedColumn : Transform::SampleColumn {
  size_t edge = 0;  // that holds the indices
};

// A stream in the graph: the source's, or a transform's output.
struct PlannedEdge {
  StreamInfo stream;
  std::string name = "source";  // by which stages read it
  size_t parent = kNoEdge;      // the main input of the transform that writes it
  std::optional<PlannedColumn> column{};
  Side origin = Side::host;
  bool is_source = false;
  bool lent = false;  // its frames lie at their origin for the whole run
  // Frame f of it is complete by source frame f * stride + lag.
  u64 stride = 1;
  u64 lag = 0;
  std::vector<Reach> reaches;        // of the transforms from here back to the source
  Reach made_from;                   // the source frames in a frame's value, apart from sweeps, widths and statistics
  u64 longest_segment = kUnbounded;  // no buffer need hold more frames
  u64 block_frames = 0;
  BySide<std::optional<u64>> overlap;  // set on each side where it is written or read

  // The capacity of its buffer on one side. See StreamBuffer.
  [[nodiscard]] u64 buffer_frames(Side side, u64 lanes) const;
};

// A stage's side input.
struct PlannedSide {
  size_t edge = 0;
  u64 history = 0;
  u64 lookahead = 0;
  u64 kept = 0;  // the frames that must stay in memory behind the edge's latest
};

// One of a transform's outputs.
struct PlannedOutput {
  size_t edge = 0;
  u64 decimation = 1;

  // Those that are written with these frames of the first output.
  [[nodiscard]] FrameRange frames_of(u64 begin, u64 end) const {
    return {ceil_div(begin, decimation), std::max(ceil_div(begin, decimation), end / decimation)};
  }
};

struct PlannedStage {
  std::string name;
  std::string type;
  std::string label;                 // its name, after those of any stages it absorbed
  u32 number = 0;                    // its place in the pipeline file
  std::vector<std::string> reads{};  // the names of its inputs
  std::unique_ptr<Stage> stage;
  // `stage` as each kind that it is, and else null.
  Transform* transform = nullptr;
  EmittingStage* emitting = nullptr;
  Finder* finder = nullptr;
  Detector* detector = nullptr;
  SpanSearch* span_search = nullptr;
  Sifter* sifter = nullptr;
  Combiner* combiner = nullptr;
  size_t input = 0;            // an edge, or kNoEdge for a sifter
  std::vector<u32> feeders{};  // the numbers of the stages that a sifter reads
  u32 clock = 0;               // the one of them whose frames it has
  u64 longest_wait = 0;        // source frames by which a sifter's candidates may come later than they are due
  size_t output = 0;           // a transform's first edge
  std::vector<PlannedSide> sides{};
  std::vector<PlannedOutput> outputs{};  // all of a transform's
  std::string skipped_because{};         // set if it has nothing to do for this input
  Reach reach;
  Traits traits{};
  std::optional<DeviceChoice> own_device;
  Origin device_origin;
  Budget budget;
  bool is_subset = false;                 // see Sifter::Description
  std::optional<PieceLocator> locator{};  // set if a detector's last field is its input's column
  std::optional<CellMask> veto_cells{};   // set if a finder must report the frames with a NaN in these cells
  // Several other runs do its work, and the backend relays their candidates, whose last axis tells those runs apart.
  bool is_relayed = false;

  Form form = Form::cpu;
  std::vector<PlannedStage> absorbed;  // in the order in which samples pass them
  Needs needs;
  u64 shares = 1;       // the threads that a block is cut for
  u64 least_share = 1;  // in frames
  u64 threads = 1;      // that may work for it at once
  u64 most_frames = 0;  // in a window
  u64 page_pieces = 0;
  u64 memory = 0;  // on both sides, with its output

  [[nodiscard]] Grouper* grouper() const { return sifter != nullptr ? sifter->as_grouper() : nullptr; }
  [[nodiscard]] Side side() const { return form == Form::cpu ? Side::host : Side::accelerator; }
  [[nodiscard]] bool reads_edge(size_t edge) const {
    return input == edge || std::ranges::count(sides, edge, &PlannedSide::edge) != 0;
  }
  // Whether its kernels touch anything but one input and one output or page.
  [[nodiscard]] bool has_more_ports() const { return !sides.empty() || outputs.size() > 1 || locator || veto_cells; }
  // Itself, or a stage that it absorbed.
  [[nodiscard]] const PlannedStage& part(u32 part_number) const {
    return part_number == number ? *this : *std::ranges::find(absorbed, part_number, &PlannedStage::number);
  }
  // For one share.
  [[nodiscard]] u64 scratch_bytes() const {
    return saturating_add(needs.scratch_bytes, saturating_mul(needs.scratch_bytes_per_thread, threads / shares));
  }
};

// A pipeline that is known to work, with everything decided and nothing yet allocated, opened or bound.
struct Plan {
  Value document;
  std::vector<FileUse> files;
  std::unique_ptr<Source> source;
  SourceInfo source_info;
  std::vector<PlannedEdge> edges;    // the source's first
  std::vector<PlannedStage> stages;  // each after the one it reads
  std::vector<PlannedStage> skipped;
  std::vector<std::unique_ptr<Sink>> sinks;
  Catalog catalog;
  RunSettings run;
  FarmSettings farm;
  Budget budget;
  bool writes_standard_output = false;

  BySide<std::shared_ptr<Device>> devices;  // no accelerator if no stage uses one
  Form form = Form::cpu;
  std::string form_reason;

  u64 block_frames = 0;
  u64 slots = 0;
  u64 lanes = 1;
  u64 label_frames = 0;  // how far back labels are kept
  BySide<u64> memory{};
  u64 sink_memory = 0;
  u64 source_memory = 0;  // its share, on both sides

  // The device whose shared memory blocks must arrive in.
  [[nodiscard]] Device& consumer() const {
    return *devices.on(devices.on(Side::accelerator) ? Side::accelerator : Side::host);
  }
  [[nodiscard]] u64 slot_bytes() const {
    return source_info.lent_bytes > 0 || !source_info.has_samples || source_info.stream.table
               ? 0
               : saturating_mul(block_frames, source_info.stream.frame_bytes());
  }
  [[nodiscard]] u64 threads() const;
  [[nodiscard]] u64 kernel_threads() const {
    u64 most = 1;
    for (const PlannedStage& stage : stages) most = std::max(most, stage.threads);
    return most;
  }
  // What it is prepared for: its form, unless a CPU stands in for the GPU.
  [[nodiscard]] Form kernel_form_of(const PlannedStage& stage) const {
    return devices.on(stage.side())->is_gpu() ? stage.form : Form::cpu;
  }
  [[nodiscard]] const PlannedStage& numbered(u32 number) const {
    return *std::ranges::find(stages, number, &PlannedStage::number);
  }
  // The stage itself, unless it is a sifter.
  [[nodiscard]] const PlannedStage& detector_of(const PlannedStage& stage) const {
    return stage.sifter == nullptr ? stage : detector_of(numbered(stage.clock));
  }
  // The stage that made its candidates: itself, unless it only passes on some of another's.
  [[nodiscard]] const PlannedStage& maker_of(const PlannedStage& stage) const {
    return stage.is_subset ? maker_of(numbered(stage.clock)) : stage;
  }
  // The most source frames that must follow one before this stage, or a sifter's detector, can work on it.
  [[nodiscard]] u64 lookahead_of(const PlannedStage& stage) const {
    const PlannedStage& reader = detector_of(stage);
    const PlannedEdge& input = edges[reader.input];
    return saturating_add(input.lag, saturating_mul(reader.reach.last_input_for(0), input.stride));
  }
  // The longest gap to bridge with masked frames. After a longer one, no stage would remember what came before.
  [[nodiscard]] u64 longest_masked_gap() const;
};

struct PlanOptions {
  Control::Warn warn = [](const std::string& /*message*/) {};
  std::function<GpuSearch()> find_gpu;  // in place of open_gpu
  bool cpu_only = false;                // overrides even the stages' own devices
  // It may alter `block_frames` and `slots`, if other processes run the parallel parts.
  std::function<void(Plan&)> resize{};
  bool allows_bands = false;  // nothing outside the plan needs the samples of its blocks: see bands.hpp
};

}  // namespace sluice
