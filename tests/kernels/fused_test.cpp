// The GPU's two kernels that search window sums as they form them, against plain loops.
#include <map>

#include "sluice/kernels/base/located_sample.hpp"
#include "sluice/kernels/fused/plane_search.hpp"
#include "sluice/kernels/fused/tile_protocol.hpp"
#include "tests/reference/window_sums.hpp"
#include "tests/support/stepped_samples.hpp"

namespace sluice::test {
namespace {

TEST(ResidentKernel, TakesOnlySmallBlocksAndOnlyWhereNoWatchdogWouldEndIt) {
  constexpr u64 kAddress = 0x7f00'0000'0000;
  EXPECT_TRUE(suits_resident_kernel(4, kAddress, /*gpu_has_watchdog=*/false));
  EXPECT_FALSE(suits_resident_kernel(1, kAddress, /*gpu_has_watchdog=*/true));
  EXPECT_FALSE(suits_resident_kernel(5, kAddress, /*gpu_has_watchdog=*/false));
  EXPECT_FALSE(suits_resident_kernel(1, kAddress << 4U, /*gpu_has_watchdog=*/false));
}

using FusedKernel = Kernel;
INSTANTIATE_TEST_SUITE_P(, FusedKernel, testing::Values("gpu"), [](const auto& tested) { return tested.param; });

struct SearchCase {
  WindowSum sum;
  Epilogue epilogue;
  Values sums;
  Real above = 0;

  SearchCase(KernelCase& test, SampleType type, u64 least_length, u64 widest)
      : sum{.type = type, .rank = 3}, epilogue(static_cast<Epilogue>(test.between(0, 2))) {
    for (SumAxis& axis : std::span(sum.axes).subspan(1, 2)) {
      axis.window = test.between(1, test.one_in(2) ? 5 : widest);
      axis.wraps = test.one_in(2);
      axis.length = axis.window + least_length - 2 + test.size_up_to(test.one_in(3) ? 200 : 40);
      if (test.one_in(4)) axis.length = ceil_to(axis.length, 8);
    }
    sum.axes[0].length = test.between(1, 1 + (30000 / sum.elements()));
  }

  [[nodiscard]] u64 frames() const { return sum.axes[0].length; }
  [[nodiscard]] Level level() const { return level_beyond(sum.sum_type(), above, Polarity::positive); }

  // The level is often a high one, so that whole tiles fall short of it.
  void take(KernelCase& test, const Values& samples) {
    sums = plain_window_sums(sum, samples);
    above = -0x1p60L;
    for (u64 draws = std::array<u64, 3>{0, 1, 3000}.at(test.between(0, 2)); draws > 0; --draws) {
      if (const Real drawn = sums[test.between(0, sums.size() - 1)]; std::isfinite(drawn))
        above = std::max(above, drawn - 1);
    }
  }

  [[nodiscard]] bool tops_neighbours(u64 element) const {
    const auto moved = [&](const SumAxis& axis, u64 index, u64 offset) {
      const u64 length = axis.summed_length();
      return axis.wraps && length > 1 ? (index + length + offset - 1) % length : index + offset - 1;
    };
    const u64 rows = sum.axes[1].summed_length();
    const u64 columns = sum.axes[2].summed_length();
    for (u64 offset = 0; offset < 9; ++offset) {
      const u64 row = moved(sum.axes[1], element / columns % rows, offset / 3);
      const u64 column = moved(sum.axes[2], element % columns, offset % 3);
      if (offset == 4 || row >= rows || column >= columns) continue;
      const Real neighbour = sums[element - (element % (rows * columns)) + (row * columns) + column];
      if (!(offset < 4 ? sums[element] >= neighbour : sums[element] > neighbour)) return false;
    }
    return true;
  }

  // Each element and its sum. Of maxima, only each frame's greatest.
  [[nodiscard]] Values listed(std::vector<std::pair<u64, Real>> found) const {
    std::ranges::sort(found);
    std::map<u64, std::pair<u64, Real>> kept;
    for (const auto& piece : found) {
      const u64 rivals = epilogue == Epilogue::local_maxima ? kept.size() : piece.first / (sums.size() / frames());
      if (!kept.contains(rivals) || piece.second > kept[rivals].second) kept[rivals] = piece;
    }
    Values list;
    for (const auto& [rivals, piece] : kept) list.insert(list.end(), {static_cast<Real>(piece.first), piece.second});
    return list;
  }

  void expect(KernelCase& test, u64 most_maxima, const std::function<void(const Page&)>& search) const {
    const u64 capacity = epilogue == Epilogue::local_maxima ? sums.size() : most_maxima;
    auto* pieces = test.scratch_for<LocatedSample>(capacity);
    auto* receipt = test.scratch_for<Receipt>(1);
    search({.pieces = reinterpret_cast<std::byte*>(pieces), .capacity = capacity, .receipt = receipt});
    const u64 count = test.download_items(receipt, 1)[0].pieces();
    ASSERT_LE(count, capacity);
    std::vector<std::pair<u64, Real>> found;
    for (const LocatedSample& piece : test.download_items(pieces, count)) {
      found.emplace_back(piece.element,
                         visit_sample_type(sum.sum_type(), [&]<class T>(T) -> Real { return from_key<T>(piece.key); }));
    }
    std::vector<std::pair<u64, Real>> wanted;
    for (u64 at = 0; at < sums.size(); ++at) {
      if (sums[at] > above && (epilogue != Epilogue::local_maxima || tops_neighbours(at)))
        wanted.emplace_back(at, sums[at]);
    }
    test.expect(listed(found), listed(wanted));
  }
};

TEST_P(FusedKernel, SearchesNarrowIntegers) {
  for_cases([](KernelCase& test) {
    SearchCase drawn(test, static_cast<SampleType>(test.between(0, 3)), 16, FrameWindow::kWidest);
    SCOPED_TRACE(describe(drawn.sum));
    const Values samples = test.numbers(drawn.sum.type, drawn.sum.elements(), test.one_in(2) ? 1 : 16);
    drawn.take(test, samples);
    const TileSearch search(*FrameWindow::of(drawn.sum), drawn.epilogue, drawn.level());
    drawn.expect(test, search.most_maxima(drawn.frames()), [&](const Page& page) {
      if constexpr (kWithCuda)
        search_tiles(test.queue(), search, test.upload(drawn.sum.type, samples).data, drawn.frames(),
                     test.upload(std::vector<std::byte>(search.scratch_bytes(drawn.frames()))), page, nullptr);
    });
  });
}

TEST_P(FusedKernel, SearchesAnyTypeBehindSteps) {
  for_cases([](KernelCase& test) {
    const SampleType stored = test.one_in(2) ? test.float_type() : static_cast<SampleType>(test.between(0, 5));
    SearchCase drawn(test, stored, 1, kShortWindow);
    SteppedSamples samples(test, stored, drawn.sum.elements(), test.one_in(2) ? 1 : 30);
    if (is_float(stored) && test.one_in(2)) {
      samples.values = rough_numbers(test, stored, drawn.sum.elements());
      samples.reader = {stored, test.upload(stored, samples.values).data};
    }
    drawn.sum.type = samples.reader.type;
    SCOPED_TRACE(describe(drawn.sum));
    drawn.take(test, samples.values);
    const PlaneSearch search = *PlaneSearch::of(drawn.sum, stored, drawn.epilogue, drawn.frames() + test.between(0, 9));
    const DeviceArray nans = test.counters();
    drawn.expect(test, search.most_maxima(drawn.frames()), [&](const Page& page) {
      if constexpr (kWithCuda)
        search_planes(test.queue(), search.job(samples.reader, drawn.frames(), drawn.level(), nans.as<u64>()),
                      test.upload(std::vector<std::byte>(kPlaneSearchScratchBytes)), page);
    });
    test.expect(nans, {static_cast<Real>(std::ranges::count_if(samples.values, [](Real x) { return std::isnan(x); }))});
  });
}

}  // namespace
}  // namespace sluice::test
