#include "tests/support/harness.hpp"

#include <fmt/format.h>

#include <cstring>
#include <numeric>

#include "sluice/config/load.hpp"
#include "sluice/pipeline/block_writer.hpp"
#include "sluice/stages/sinks/json_lines.hpp"
#include "tests/support/gpu.hpp"

namespace sluice::test {
namespace {

class MemorySource final : public Source {
 public:
  MemorySource(TestStream stream, Setup setup) : stream_(std::move(stream)), setup_(std::move(setup)) {}

  void declare(Parameters& /*parameters*/) override {}

  std::optional<SourceInfo> plan(Checker& /*check*/) override {
    SourceInfo info{.stream = {.type = stream_.type, .has_labels = stream_.labelled},
                    .live = setup_.live,
                    .lent_bytes = setup_.lends ? 1U : 0U,
                    .lends_on_device = setup_.on_device};
    for (const TestAxis& axis : stream_.axes) info.stream.axes.push_back({axis.name, axis.length, 0, axis.wraps});
    return info;
  }

  void open(Device& consumer) override {
    if (!setup_.lends) return;
    for (const Segment& segment : stream_.segments) {
      visit_sample_type(stream_.type, [&]<class T>(T) {
        const std::vector<T> samples(segment.samples.begin(), segment.samples.end());
        const auto bytes = std::as_bytes(std::span(samples));
        for (int copy = 0; copy < 2; ++copy) {
          lent_.push_back(setup_.on_device ? consumer.allocate(bytes.size()) : consumer.allocate_shared(bytes.size()));
          consumer.make_queue()->copy(lent_.back().get(), bytes.data(), bytes.size());
        }
      });
    }
  }

  void produce(BlockWriter& writer) override {
    for (const Segment& segment : stream_.segments) {
      if (segment.restarts) writer.restart();
      writer.skip_to(segment.first);
      visit_sample_type(stream_.type,
                        [&]<class T>(T) { setup_.lends ? lend(segment, writer) : write<T>(segment, writer); });
    }
  }

 private:
  [[nodiscard]] std::vector<FrameLabel> labels_from(u64 first, u64 frames) const {
    std::vector<FrameLabel> labels(stream_.labelled ? frames : 0);
    for (size_t at = 0; at < labels.size(); ++at) labels[at] = {.event = first + at + 1000, .has_event = true};
    return labels;
  }

  // It changes copy every third block, so that some blocks lie right after the one before and some do not.
  void lend(const Segment& segment, BlockWriter& writer) const {
    const u64 total = stream_.frames_in(segment);
    for (u64 done = 0, block = 0; done < total; done += writer.block_frames(), ++block) {
      const Memory& copy = lent_[(2 * (&segment - stream_.segments.data())) + (block / 3 % 2)];
      const u64 frames = std::min(writer.block_frames(), total - done);
      writer.lend(copy.get() + (done * writer.limits().frame_bytes), frames, Clock::now(),
                  labels_from(writer.next_frame(), frames));
    }
  }

  template <class T>
  void write(const Segment& segment, BlockWriter& writer) const {
    for (std::span<const Real> left = segment.samples; !left.empty() && !writer.stopping();) {
      const std::span<std::byte> room = writer.room();
      const size_t count = std::min(left.size(), room.size() / sizeof(T));
      std::ranges::transform(left.first(count), reinterpret_cast<T*>(room.data()),
                             [](Real sample) { return static_cast<T>(sample); });
      writer.wrote(count / stream_.cells(), Clock::now(), labels_from(writer.next_frame(), count / stream_.cells()));
      left = left.subspan(count);
    }
  }

  TestStream stream_;
  Setup setup_;
  std::vector<Memory> lent_;  // two copies of each segment
};

class MemorySink final : public Sink {
 public:
  explicit MemorySink(Result& result) : result_(result) {}

  void declare(Parameters& /*parameters*/) override {}
  void plan(Checker& /*check*/) override {}

  void open(const Catalog& catalog, Control& /*control*/) override {
    catalog_ = catalog;
    lines_ = JsonLines(catalog);
  }

  void write(const CandidateBatch& batch) override {
    for (const Candidate& candidate : batch.candidates) {
      lines_.append(result_.text, candidate, batch.fields);
      result_.decision_frames.push_back(candidate.decision_frame);
      result_.rows[catalog_[candidate.stage].stage].push_back(row_of(candidate, batch));
      if (candidate.label.has_event) {
        EXPECT_EQ(candidate.label.event, candidate.frame + 1000);
      }
    }
  }

  void finish(u64 /*decided_before*/) override {}
  [[nodiscard]] SinkReport report() const override { return {"memory", "", result_.decision_frames.size()}; }

 private:
  [[nodiscard]] Row row_of(const Candidate& candidate, const CandidateBatch& batch) const {
    const Schema& schema = catalog_[candidate.stage];
    TestStream shape;
    for (const Axis& axis : std::span(schema.axes).subspan(1))
      shape.axes.push_back({axis.name, axis.length, false, axis.first_index});
    Row row{shape.index_of({candidate.frame}, candidate.cell)};
    for (size_t field = 0; field < schema.fields.size(); ++field) {
      const Number& value = batch.fields[candidate.first_field + field];
      if (!schema.fields[field].is_written(value)) continue;
      row.fields[schema.fields[field].name] = schema.fields[field].value_of(value);
    }
    return row;
  }

  Result& result_;
  Catalog catalog_;
  JsonLines lines_;
};

}  // namespace

Plan plan_pipeline(const TestStream& stream, const std::string& stages, const Setup& setup) {
  const bool stand_in = setup.device == "stand_in";
  PipelineSpec spec =
      parse_pipeline(fmt::format("source: {{type: simulate}}\nstages: {}\nrun: {{device: {}, block: {}, {}}}", stages,
                                 stand_in ? "hybrid" : setup.device, setup.block, setup.run_keys),
                     "test.yaml");
  spec.source.component = std::make_unique<MemorySource>(stream, setup);
  spec.sinks.clear();
  const bool real_gpu = !stand_in && setup.device != "cpu";
  return make_plan(std::move(spec), {.find_gpu = [&] { return real_gpu ? the_gpu() : GpuSearch{open_cpu()}; }});
}

void capture(Plan& plan, Result& result) {
  plan.sinks.push_back(std::make_unique<MemorySink>(result));
}

Result run_pipeline(const TestStream& stream, const std::string& stages, const Setup& setup) {
  Result result;
  Plan plan = plan_pipeline(stream, stages, setup);
  capture(plan, result);
  result.report = run_plan(plan);
  EXPECT_EQ(result.report.frames.offered, result.report.frames.processed + result.report.frames.dropped());
  return result;
}

void OnEveryDevice::SetUp() {
  if (GetParam() == "gpu" || GetParam() == "hybrid") skip_without_gpu();
}

Result OnEveryDevice::run_in_blocks(const TestStream& stream, const std::string& stages, const std::vector<u64>& blocks,
                                    test::Setup setup) {
  setup.device = GetParam();
  u64 frames = 1;
  for (const Segment& segment : stream.segments) frames += stream.frames_in(segment);
  Result whole = run_pipeline(stream, stages, {.block = frames, .run_keys = "fuse: false, threads: 1"});
  EXPECT_EQ(whole.report.cause, "");
  for (const u64 block : blocks) {
    SCOPED_TRACE(fmt::format("in blocks of {}", block));
    setup.block = block;
    const Result result = run_pipeline(stream, stages, setup);
    EXPECT_EQ(result.report.cause, "");
    EXPECT_EQ(result.report.frames.processed, frames - 1);
    EXPECT_EQ(result.report.nan_samples, whole.report.nan_samples);
    EXPECT_EQ(result.decision_frames, whole.decision_frames);
    // The framework's own report of a difference takes time and memory in the square of the length.
    const auto [here, there] = std::ranges::mismatch(result.text, whole.text);
    EXPECT_TRUE(result.text == whole.text) << "it has ..." << std::string(here, result.text.end()).substr(0, 300)
                                           << "\nand not ..." << std::string(there, whole.text.end()).substr(0, 300);
  }
  return whole;
}

Rows OnEveryDevice::detect(const TestStream& stream, const std::string& stage) {
  std::vector<u64> blocks(stream.frames_in(stream.segments[0]));
  std::iota(blocks.begin(), blocks.end(), 1);
  Result result = run_in_blocks(stream, "[" + stage + "]", blocks);
  return result.rows[result.report.stages.back().name];
}

std::vector<u64> times_of(const Rows& rows) {
  std::vector<u64> times;
  for (const Row& row : rows) times.push_back(row.index[0]);
  return times;
}

}  // namespace sluice::test
