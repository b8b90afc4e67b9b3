// The carrier search's screen, against plain loops along every path.
#include "sluice/kernels/carriers/screen.hpp"

#include "sluice/kernels/drift/drift_tree.hpp"
#include "tests/support/kernel_case.hpp"

namespace sluice::test {
namespace {

// Its level makes a cell of 1 worth a whole count, so that only the wider boxes round.
class PlainScreen {
 public:
  PlainScreen(KernelCase& test, u64 frames, u64 channels)
      : layout{nullptr, CarrierCells::pitch_for(channels), frames, channels}, values(layout.size(), NAN) {
    for_each_index(frames, channels, 1, [&](u64 frame, u64 channel, u64) {
      const float count = static_cast<float>(test.between(0, 40)) - 20;
      values[(frame * layout.pitch) + channel] = test.one_in(50) ? NAN : test.one_in(2000) ? 1e6F : count;
      values[(frames * layout.pitch) + channel] = 4;
    });
  }

  static constexpr float kLevel = CarrierSeed::kSumAtLevel / 2.0F;

  [[nodiscard]] int box(u64 frame, i64 first, i64 width) const {
    const int limit = 32767 / static_cast<int>(layout.frames);
    if (width > 1) {
      const int halves = box(frame, first, width / 2) + box(frame, first + (width / 2), width / 2);
      return std::clamp(static_cast<int>(std::floor((halves * 181 / 256.0) + 0.5)), -limit, limit);
    }
    const float cell = static_cast<u64>(first) < layout.channels ? values[(frame * layout.pitch) + first] : 0;
    return std::isfinite(cell) ? std::min(static_cast<int>(cell), limit) : 0;
  }

  // The column that a path reads in each frame. Up to 16 frames it is the nearest to the line.
  [[nodiscard]] std::vector<i64> columns_of(i64 drift) const {
    std::vector<i64> columns(layout.frames);
    if (layout.frames <= 16) {
      const auto steps = static_cast<Real>(std::max<u64>(layout.frames - 1, 1));
      for (u64 frame = 0; frame < layout.frames; ++frame)
        columns[frame] =
            static_cast<i64>(std::floor((static_cast<Real>(drift * static_cast<i64>(frame)) / steps) + 0.5L));
      return columns;
    }
    std::vector<ShiftedRow> parts{{0, 0}};
    std::vector<SumLevel> levels = plan_drift_tree(layout.frames, {&drift, 1}, 0, 16);
    std::ranges::reverse(levels);
    for (const SumLevel& level : levels) {
      for (const ShiftedRow& part : std::exchange(parts, {})) {
        for (const ShiftedRow& term : level[part.row]) parts.push_back({term.row, part.shift + term.shift});
      }
    }
    for (const ShiftedRow& part : parts) columns[part.row] = part.shift;
    return columns;
  }

  // Each patch's best sum, with the first channel and the drift of its path. Of equals the slowest wins, then the
  // falling one, and then the last.
  [[nodiscard]] Values seeds(i64 width, i64 most_drift) const {
    const auto frames = static_cast<i64>(layout.frames);
    const i64 stride = std::max<i64>(width / 2, 1);
    const i64 most = width == 1 ? std::min(most_drift, frames - 1) : (most_drift + stride - 1) / stride;
    const auto columns = static_cast<i64>(32 * ceil_div(layout.channels, 32 * stride));
    const Values boxes = tabulate(frames, columns + (2 * most) + 2, 1, [&](u64 frame, u64 column, u64) {
      return box(frame, (static_cast<i64>(column) - most - 1) * stride, width);
    });
    Values best(3 * columns / 32, -HUGE_VALL);
    for (i64 size = width <= 2 ? 0 : frames - 1; size <= most; ++size) {
      for (const i64 drift : {-size, size}) {
        const std::vector<i64> path = columns_of(drift);
        for (i64 first = columns - 1; first >= 0; --first) {
          Real sum = 0;
          for (i64 frame = 0; frame < frames; ++frame)
            sum += boxes[(frame * (columns + (2 * most) + 2)) + first + path[frame] + most + 1];
          if (sum > best[first / 32 * 3])
            std::ranges::copy(Values{sum, Real(first * stride), Real(drift * stride)}, &best[first / 32 * 3]);
        }
      }
    }
    return best;
  }

  CarrierCells layout;
  std::vector<float> values;
};

TEST_P(Kernel, ScreenedCarriers) {
  for_cases(
      [](KernelCase& test) {
        const u64 frames = test.one_in(3) ? test.between(17, 80) : test.between(1, 16);
        const u64 channels = test.between(1, 700);
        const u64 most = frames == 1 ? 0 : test.between(0, 150);
        PlainScreen plain(test, frames, channels);
        const CarrierScreen screen(frames, most, channels + test.between(0, 100));
        CarrierScreen::Job job{test.queue(),
                               plain.layout,
                               PlainScreen::kLevel,
                               test.upload(screen.constants()),
                               test.scratch(screen.scratch_bytes()),
                               test.scratch_for<CarrierSeed>(screen.seed_count())};
        job.cells.values = test.upload_items(plain.values);
        screen.run(job);

        const std::vector<CarrierSeed> seeds = test.download_items(job.seeds, screen.seed_count());
        for (u64 scale = 0; scale < screen.scales(); ++scale) {
          Values found;
          for (u64 patch = 0; patch < screen.patches(scale, channels); ++patch) {
            const CarrierSeed seed = seeds[screen.seed_number(scale, patch)];
            const Track track = screen.track_of(scale, patch, seed);
            found.insert(found.end(), {Real(seed.sum()), Real(track.first_channel(0, frames)), Real(track.drift)});
          }
          test.expect(found, plain.seeds(i64{1} << scale, static_cast<i64>(most)));
        }
      },
      6);
}

TEST_P(Kernel, RenewedSeeds) {
  for_cases(
      [](KernelCase& test) {
        const u64 frames = test.between(2, 40);
        const u64 channels = test.between(100, 3000);
        PlainScreen plain(test, frames, channels);
        const CarrierScreen screen(frames, test.between(0, 150), channels);
        const auto job_with = [&](CarrierSeed* seeds) {
          CarrierScreen::Job job{
              test.queue(), plain.layout, 20, test.upload(screen.constants()), test.scratch(screen.scratch_bytes()),
              seeds};
          job.cells.values = test.upload_items(plain.values);
          return job;
        };
        // The caller reads the seeds that are to be renewed.
        const Memory memory = test.device().allocate_shared(screen.seed_count() * sizeof(CarrierSeed));
        auto* seeds = reinterpret_cast<CarrierSeed*>(memory.get());
        screen.run(job_with(seeds));
        test.queue().finish();
        const std::vector<CarrierSeed> before(seeds, seeds + screen.seed_count());

        const u64 first = test.between(0, channels - 50);
        for (u64 frame = 0; frame < frames; ++frame)
          std::fill_n(&plain.values[(frame * plain.layout.pitch) + first], 50, CarrierCells::kTaken);
        screen.renew(job_with(seeds), first, first + 50, [](u64 /*scale*/, u64 /*patch*/) {});
        auto* afresh = test.scratch_for<CarrierSeed>(screen.seed_count());
        screen.run(job_with(afresh));
        const std::vector<CarrierSeed> expected = test.download_items(afresh, screen.seed_count());
        const auto bits_of = [&](const CarrierSeed* all) {
          return tabulate(1, before.size(), 1,
                          [&](u64, u64 seed, u64) { return Real(before[seed].is_over_level() ? all[seed].bits : 0); });
        };
        test.expect(bits_of(seeds), bits_of(expected.data()));
      },
      6);
}

}  // namespace
}  // namespace sluice::test
