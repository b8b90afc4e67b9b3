// The dump sink's threads, where a test must decide which of them is late.
#include "sluice/stages/sinks/dump/dumper.hpp"

#include <gtest/gtest.h>

#include <fstream>
#include <numeric>

#include "sluice/stages/formats/npy_header.hpp"
#include "tests/support/allocations.hpp"

namespace sluice::dumps {
namespace {

namespace fs = std::filesystem;

constexpr u64 kBlock = 8;
constexpr u64 kBefore = 20;

// Each frame is its own number.
class DumperThreads : public testing::Test {
 protected:
  void start(bool live) {
    const dumps::Setup setup{.stream = stream_,
                             .live = live,
                             .triggers = {true},
                             .coverage = {.before = kBefore, .history = 64, .longest = 32, .delay = kBefore + 1},
                             .capacity = 64 + (4 * kBlock),
                             .headroom = live ? kBlock : 0,
                             .folder = folder_,
                             .cap = kUnbounded};
    dumper_.emplace(setup, Catalog{{.stage = "hit", .axes = stream_.axes, .published = true}}, control_);
    dumper_->begin();
  }

  void TearDown() override {
    dumper_.reset();
    fs::remove_all(folder_);
  }

  void tap_block(u64 first, u64 candidates) {
    std::array<u64, kBlock> samples{};
    std::iota(samples.begin(), samples.end(), first);
    const Block block{.samples = reinterpret_cast<const std::byte*>(samples.data()), .first = first, .frames = kBlock};
    dumper_->tap({.block = block, .crew = lone_thread(), .candidates = candidates});
  }

  void publish(u64 frame) { dumper_->write({.candidates = {{.decision_frame = frame, .frame = frame}}}); }

  // A candidate in every fifth block, with requests all the while. Returns how many.
  u64 flood(bool live) {
    constexpr u64 kCandidates = 300;
    constexpr u64 kPeriod = 5 * kBlock;
    start(live);
    std::atomic<u64> handed_over = 0;
    std::jthread publisher([&] {
      for (u64 next = 0; next < kCandidates; std::this_thread::yield()) {
        while (next < handed_over) publish((next++ * kPeriod) + (4 * kBlock));
        dumper_->idle();
      }
    });
    std::jthread requester([&] {
      for (u64 requests = 0; requests < 50; ++requests) {
        try {
          dumper_->dump({});
        } catch (const InputError&) {  // it may be too early or too slow
          std::this_thread::yield();
        }
      }
    });
    const size_t allocations = test::allocations_so_far();
    for (u64 first = 0; first < kCandidates * kPeriod; first += kBlock) {
      handed_over = (first + kBlock) / kPeriod;
      tap_block(first, handed_over);
      std::this_thread::yield();
    }
    if (live) {
      EXPECT_EQ(test::allocations_so_far(), allocations);
    }
    publisher.join();
    requester.join();
    dumper_->finish();
    return kCandidates;
  }

  // Checks every file, and returns the lengths of the triggered ones by first frame.
  [[nodiscard]] std::map<u64, u64> lengths() const {
    std::map<u64, u64> found;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
      const fs::path& path = entry.path();
      if (path.extension() == ".json") continue;
      const u64 first = std::stoull(path.filename());
      const u64 frames = (fs::file_size(path) - make_npy_header(stream_, 0).size()) / sizeof(u64);
      std::string expected = make_npy_header(stream_, frames);
      for (u64 frame = first; frame < first + frames; ++frame)
        expected.append(reinterpret_cast<const char*>(&frame), sizeof frame);
      std::ifstream file(path);
      EXPECT_EQ(std::string(std::istreambuf_iterator(file), {}), expected) << path;
      if (path.string().ends_with("_hit.npy")) found[first] = frames;
    }
    return found;
  }

  StreamInfo stream_ = StreamInfo::of_shape(SampleType::uint64, {});
  fs::path folder_ = fs::path(testing::TempDir()) / ("sluice-dumps-" + std::to_string(getpid()));
  std::vector<std::string> warnings_;
  Control control_{[this](const std::string& warning) { warnings_.push_back(warning); }};
  std::optional<Dumper> dumper_;
};

TEST_F(DumperThreads, AFileWaitsForTheWriter) {
  const u64 candidates = flood(/*live=*/false);
  EXPECT_EQ(dumper_->report().delivered, candidates);
  EXPECT_EQ(lengths().size(), candidates);
  for (const auto& [first, frames] : lengths()) EXPECT_EQ(frames, kBefore + 1) << first;
}

TEST_F(DumperThreads, ALiveStreamNeverAllocatesAndNoFileHoldsAWrongFrame) {
  const u64 candidates = flood(/*live=*/true);
  SinkReport report = dumper_->report();
  EXPECT_EQ(report.delivered + report.undelivered["too_slow"], candidates);
  EXPECT_GE(lengths().size(), report.delivered);
}

TEST_F(DumperThreads, ALiveStreamOvertakesLateDumps) {
  start(/*live=*/true);
  for (u64 first = 0; first < 200; first += kBlock) tap_block(first, 3);
  for (const u64 frame : {50, 120, 190}) publish(frame);
  dumper_->finish();
  // The ring, less its headroom, begins at frame 112.
  EXPECT_EQ(lengths(), (std::map<u64, u64>{{112, 9}, {170, 21}}));
  const SinkReport report = dumper_->report();
  EXPECT_EQ(report.delivered, 2);
  EXPECT_EQ(report.undelivered, (std::map<std::string, u64>{{"too_slow", 1}}));
  EXPECT_EQ(report.counts.at("frames_lost"), 21 + 12);
  EXPECT_EQ(report.counts.at("incomplete"), 1);
  EXPECT_EQ(warnings_.size(), 1);
}

TEST_F(DumperThreads, AnAbortEndsTheWaitForCandidates) {
  start(/*live=*/false);
  std::atomic<u64> tapped = 0;
  std::jthread executor([&] {
    for (; tapped < 200; tapped += kBlock) tap_block(tapped, 1);
  });
  constexpr u64 kCapacity = 64 + (4 * kBlock);
  while (tapped < kCapacity) std::this_thread::yield();
  EXPECT_NE(dumper_->dump({.frames = 1}).find(R"("first":95,)"), std::string::npos);
  control_.abort(Outcome::failed, "a sink failed");
  executor.join();
  EXPECT_NE(dumper_->dump({.frames = 1}).find(R"("first":199,)"), std::string::npos);
}

TEST(History, TheOldestFramesAreReadWholeOrNotAtAll) {
  constexpr u64 kFrames = 4096;
  History history(sizeof(u64), 2 * kFrames, 0);
  const std::jthread appender([&](const std::stop_token& stop) {
    for (u64 first = 0; !stop.stop_requested(); first += kFrames) {
      history.append({0, first}, kFrames, [&](std::byte* to, u64 /*skip*/, u64 frames) {
        std::iota(reinterpret_cast<u64*>(to), reinterpret_cast<u64*>(to) + frames, first);
      });
      std::this_thread::yield();
    }
  });
  std::vector<u64> frames(kFrames);
  std::vector<u64> expected(kFrames);
  for (u64 reads = 0; reads < 200; std::this_thread::yield()) {
    history.refresh();
    const u64 first = history.latest(2 * kFrames).first;
    const History::Stretch oldest = history.find({0, first});
    if (oldest.loss || !history.read(oldest.offset, kFrames, reinterpret_cast<std::byte*>(frames.data()))) continue;
    std::iota(expected.begin(), expected.end(), first);
    ASSERT_EQ(frames, expected);
    ++reads;
  }
}

}  // namespace
}  // namespace sluice::dumps
