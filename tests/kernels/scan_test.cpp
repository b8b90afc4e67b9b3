// The scan statistic's search of cylinders, in the data and in replicates, against plain loops.
#include "sluice/kernels/scan/cylinders.hpp"
#include "tests/support/kernel_case.hpp"

namespace sluice::test {
namespace {

// Random baselines on [site][bin], with a list of neighbours for each centre. The runs are all those of the bins.
struct ScanCase {
  u32 sites;
  u32 bins;
  std::vector<u64> baselines;
  std::vector<u32> neighbours;
  std::vector<u64> starts{0};
  std::vector<BinRun> runs;
  Scorer scorer;

  explicit ScanCase(KernelCase& test)
      : sites(static_cast<u32>(test.between(4, 9))), bins(static_cast<u32>(test.between(1, 3))) {
    for (u32 cell = 0; cell < sites * bins; ++cell) scorer.all_baseline += baselines.emplace_back(test.between(8, 40));
    scorer.all_cases = test.between(sites, scorer.all_baseline / 4);
    scorer.rate = static_cast<double>(scorer.all_cases) / static_cast<double>(scorer.all_baseline);
    scorer.is_bernoulli = test.one_in(2);
    for (u32 centre = 0; centre < sites; ++centre) {
      for (u32 step = 0; step < sites - 1; ++step) neighbours.push_back((centre + step) % sites);
      starts.push_back(neighbours.size());
    }
    for (u32 end = 1; end <= bins; ++end) {
      for (u32 begin = 0; begin < end; ++begin) runs.push_back({begin, end});
    }
  }

  [[nodiscard]] u64 most_baseline() const { return scorer.all_baseline / 2; }

  // No cell gets more cases than its baseline, as Bernoulli's model needs.
  std::vector<u32> draw_cases(KernelCase& test) const {
    std::vector<u32> cases(baselines.size());
    for (u64 placed = 0; placed < scorer.all_cases;) {
      const u64 cell = test.between(0, cases.size() - 1);
      if (cases[cell] == baselines[cell]) continue;
      ++cases[cell];
      ++placed;
    }
    return cases;
  }

  template <class T>
  [[nodiscard]] std::vector<T> with_later_bins(std::vector<T> cells) const {
    for (u64 cell = cells.size() - 1; cell > 0; --cell) cells[cell - 1] += cell % bins == 0 ? 0 : cells[cell];
    return cells;
  }

  Cylinders upload(KernelCase& test) const {
    return {{.neighbours = test.upload_items(neighbours), .starts = test.upload_items(starts)},
            sites,
            bins,
            test.upload_items(runs),
            static_cast<u32>(runs.size()),
            test.upload_items(with_later_bins(baselines)),
            most_baseline(),
            scorer};
  }

  // Kulldorff's log-likelihood ratio.
  [[nodiscard]] double plain_score(u64 cases, u64 baseline) const {
    if (cases < scorer.min_cases || cases * scorer.all_baseline <= baseline * scorer.all_cases) return 0;
    const auto term = [](u64 count, u64 among) {
      return count == 0
                 ? 0
                 : static_cast<double>(count) * std::log(static_cast<double>(count) / static_cast<double>(among));
    };
    const auto likelihood = [&](u64 count, u64 among) {
      return term(count, among) + (scorer.is_bernoulli ? term(among - count, among) : 0);
    };
    return likelihood(cases, baseline) + likelihood(scorer.all_cases - cases, scorer.all_baseline - baseline) -
           likelihood(scorer.all_cases, scorer.all_baseline);
  }

  [[nodiscard]] double plain_best(const std::vector<u32>& cases, u64 centre, BinRun run) const {
    double best = 0;
    u64 of_zone = 0;
    u64 baseline = 0;
    u64 inside = 0;
    for (u64 entry = starts[centre]; entry < starts[centre + 1]; ++entry) {
      for (u32 bin = 0; bin < bins; ++bin) {
        const u32 cell = (neighbours[entry] * bins) + bin;
        of_zone += baselines[cell];
        if (bin < run.begin || bin >= run.end) continue;
        baseline += baselines[cell];
        inside += cases[cell];
      }
      if (of_zone <= most_baseline()) best = std::max(best, plain_score(inside, baseline));
    }
    return best;
  }

  // As [centre][run].
  [[nodiscard]] Values plain_bests(const std::vector<u32>& cases) const {
    return tabulate(1, sites, runs.size(),
                    [&](u64 /*outer*/, u64 centre, u64 run) { return plain_best(cases, centre, runs[run]); });
  }
};

TEST_P(Kernel, BestZoneOfEachCentreAndRun) {
  for_cases([](KernelCase& test) {
    const ScanCase scan(test);
    const std::vector<u32> cases = scan.draw_cases(test);
    const Values expected = scan.plain_bests(cases);
    auto* bests = test.scratch_for<BestZone>(expected.size());
    run_grid(test.queue(), {1, expected.size()},
             FindBestZones{scan.upload(test), test.upload_items(scan.with_later_bins(cases)), 0, bests});
    Values scores;
    Values scores_of_counts;
    for (const BestZone& best : test.download_items(bests, expected.size())) {
      scores.push_back(best.score);
      scores_of_counts.push_back(scan.plain_score(best.cases, best.baseline));
    }
    test.expect(scores, expected, 1e-9);
    test.expect(scores_of_counts, expected, 1e-9);
  });
}

TEST_P(Kernel, GreatestScoreOfEachReplicate) {
  for_cases(
      [](KernelCase& test) {
        const ScanCase scan(test);
        const u64 replicates = ReplicateCounts::kGroup * test.between(1, 2);
        const u64 cells = scan.baselines.size();
        std::vector<u32> on_host(replicates * cells);
        Values expected;
        for (u64 replicate = 0; replicate < replicates; ++replicate) {
          const std::vector<u32> cases = scan.draw_cases(test);
          for (u64 cell = 0; cell < cells; ++cell)
            ReplicateCounts{on_host.data(), cells}.at(cell, replicate) = cases[cell];
          expected.push_back(std::ranges::max(scan.plain_bests(cases)));
        }
        const ReplicateCounts counts{test.upload_items(on_host), cells};
        const DeviceArray maxima = test.upload(SampleType::float64, Values(replicates));
        run_grid(test.queue(), {scan.sites, replicates}, SumLaterBins{counts, scan.bins});
        raise_maxima(test.queue(), scan.sites * scan.runs.size(), replicates,
                     {scan.upload(test), counts, 0, maxima.as<u64>()});
        test.expect(maxima, expected, 1e-9);
      },
      8);
}

}  // namespace
}  // namespace sluice::test
