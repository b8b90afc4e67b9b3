// The detectors' kernels against plain loops, at sizes that take each of their paths, and through pages that overflow.
#include "sluice/kernels/local_max/local_max.hpp"
#include "sluice/kernels/max_find/max_find.hpp"
#include "sluice/kernels/peaks/peak_details.hpp"
#include "sluice/kernels/peaks/peak_places.hpp"
#include "sluice/kernels/select/select.hpp"
#include "sluice/kernels/threshold/stretch.hpp"
#include "tests/support/kernel_case.hpp"

namespace sluice::test {
namespace {

// Noise with many ties or few, which may lie on a slope.
Values draw_series(KernelCase& test, SampleType type, u64 count) {
  Values values = test.numbers_and_nans(type, count, test.one_in(2) ? test.between(1, 5) : 20);
  if (!test.one_in(3) || size_of(type) < 4) return values;
  const bool rises = test.one_in(2);
  for (u64 at = 0; at < count; ++at) values[at] += static_cast<Real>(rises ? at : count - at);
  return values;
}

// The least of a few samples, or the greatest of many.
Real draw_least(KernelCase& test, const Values& values) {
  Real least = -HUGE_VALL;
  for (u64 draws = std::array<u64, 4>{0, 1, 30, 3000}.at(test.between(0, 3)); draws > 0; --draws)
    least = std::fmax(least, values[test.between(0, values.size() - 1)]);
  return least;
}

Real count_nans_in(std::span<const Real> values) {
  return static_cast<Real>(std::ranges::count_if(values, [](Real value) { return std::isnan(value); }));
}

// The elements of the pieces of all pages.
Values read_pages(KernelCase& test, u64 capacity, const std::function<void(const Page&)>& search) {
  auto* pieces = test.scratch_for<LocatedSample>(capacity);
  auto* written = test.scratch_for<PageEnd>(1);
  Values elements;
  for (PageEnd end{.more = true}; end.more;) {
    search({reinterpret_cast<std::byte*>(pieces), capacity, written, end.resume_at});
    end = test.download_items(written, 1)[0];
    for (const LocatedSample& piece : test.download_items(pieces, end.pieces))
      elements.push_back(static_cast<Real>(piece.element));
  }
  return elements;
}

TEST_P(Kernel, SelectKeepsOrderAcrossPagesFromAnyOffset) {
  for_cases([](KernelCase& test) {
    const SampleType type = test.any_type();
    const u64 count = test.between(20, std::array<u64, 4>{300, 9000, 200000, 1500000}.at(test.between(0, 3)));
    const Values values = draw_series(test, type, count);
    const u64 skipped = test.between(0, 9);
    const DeviceArray nans = test.counters();
    const SearchArea area{type, test.upload(type, values).data + (skipped * size_of(type)), test.between(0, 5),
                          count - skipped - test.between(0, 5), nans.as<u64>()};
    const Polarity polarity = test.one_in(2) ? Polarity::positive : Polarity::negative;
    const Real least = draw_least(test, values);
    Values expected;
    for (u64 element = area.begin; element < area.end; ++element) {
      if (orient(values[skipped + element], polarity) >= orient(least, polarity))
        expected.push_back(static_cast<Real>(element));
    }

    const LocalMaxSearch search{{level_reaching(type, least, polarity), polarity}};
    std::byte* scratch = test.scratch(select_scratch_bytes(area.end - area.begin));
    test.expect(read_pages(test, std::max<u64>(expected.size() / test.size_up_to(20), 1),
                           [&](const Page& page) { select(test.queue(), search, area, scratch, page); }),
                expected);
    test.expect(nans, {count_nans_in(std::span(values).subspan(skipped + area.begin, area.end - area.begin))});
  });
}

// Keeps each group's best, in the order of their elements.
Values best_of_groups(const MaxSearch& search, std::span<const Real> values, Values elements) {
  const auto value_at = [&](Real element) { return values[static_cast<u64>(element)]; };
  std::ranges::sort(elements);
  Values best;
  for (auto begin = elements.begin(); begin != elements.end();) {
    const u64 group_end = search.group_begin(search.group_of(static_cast<u64>(*begin)) + 1);
    const auto end = std::lower_bound(begin, elements.end(), static_cast<Real>(group_end));
    const auto cut = std::min(begin + static_cast<i64>(search.count), end);
    std::nth_element(begin, cut, end,
                     [&](Real a, Real b) { return std::pair(value_at(b), a) < std::pair(value_at(a), b); });
    std::sort(begin, cut);
    best.insert(best.end(), begin, cut);
    begin = end;
  }
  return best;
}

TEST_P(Kernel, MaxFindGivesTheFirstOfTheLargestOfEachGroup) {
  for_cases([](KernelCase& test) {
    const SampleType type = test.any_type();
    const u64 group_size = test.between(1, std::array<u64, 4>{20, 600, 9000, 150000}.at(test.between(0, 3)));
    const u64 elements = test.between(1, std::min<u64>(group_size * 300, 200000));
    const u64 skipped = test.between(0, 9);
    const Values stored = draw_series(test, type, skipped + elements + 5);
    const std::span<const Real> values = std::span(stored).subspan(skipped, elements);
    const Real least = test.one_in(2) ? -HUGE_VALL : draw_least(test, stored);
    const MaxSearch search{level_reaching(type, least, Polarity::positive),
                           test.size_up_to(test.one_in(4) ? 3000 : 100), test.between(1, group_size), group_size,
                           test.one_in(3)};
    Values passing;
    for (u64 element = 0; element < elements; ++element) {
      if (values[element] >= least) passing.push_back(static_cast<Real>(element));
    }
    const Values expected = best_of_groups(search, values, passing);

    const DeviceArray nans = test.counters();
    const SearchArea area{type, test.upload(type, stored).data + (skipped * size_of(type)), 0, elements,
                          nans.as<u64>()};
    std::byte* scratch = test.scratch(max_find_scratch_bytes(search, elements));
    Values found = read_pages(test, std::max(expected.size() / test.size_up_to(6), search.count),
                              [&](const Page& page) { find_maxima(test.queue(), search, area, scratch, page); });
    std::ranges::sort(found);
    test.expect(search.partial ? best_of_groups(search, values, found) : found, expected);
    test.expect(nans, {count_nans_in(values)});
  });
}

TEST(Stretches, ThePackedAreToldFromTheFull) {
  const auto is_packed = [](const auto& piece) { return PackedStretch::are(std::as_bytes(std::span(&piece, 1))); };
  for (const Number sum :
       {number(0), number(-1), number(-0.5), number(i128{INT64_MIN} * 64), number(i128{UINT64_MAX} * 64)}) {
    for (const u32 length : {1, 64}) {
      const Stretch stretch{sum, sum, 7, 7, length, 0, 0, 0};
      EXPECT_FALSE(is_packed(stretch));
      EXPECT_TRUE(is_packed(PackedStretch::of<u32>(stretch, 1)));
    }
  }
}

std::vector<u64> plain_peaks(const Values& values, Real least) {
  std::vector<u64> peaks;
  for (u64 first = 1, last = 1; first + 1 < values.size(); first = ++last) {
    while (last + 2 < values.size() && values[last + 1] == values[first]) ++last;
    if (values[first] >= least && values[first - 1] < values[first] && values[last + 1] < values[first])
      peaks.push_back((first + last) / 2);
  }
  return peaks;
}

TEST_P(Kernel, PeakPlacesOfAWholeSeries) {
  if (GetParam() != "cpu") return;
  for_cases([](KernelCase& test) {
    const SampleType type = test.any_type();
    const Values values = draw_series(test, type, test.size_up_to(20000));
    const Real least = draw_least(test, values);
    u64* places = test.scratch_for<u64>(values.size() / 2);
    const u64 found = find_peak_places(type, test.upload(type, values).data, values.size(),
                                       level_reaching(type, least, Polarity::positive), places);
    const std::vector<u64> expected = plain_peaks(values, least);
    test.expect(Values(places, places + found), Values(expected.begin(), expected.end()));
  });
}

u64 plain_base(const Values& values, u64 peak, i64 step, u64 reach) {
  u64 base = peak;
  for (u64 at = peak + step; reach > 0 && at < values.size() && values[at] <= values[peak]; at += step, --reach)
    base = values[at] < values[base] ? at : base;
  return base;
}

Real plain_crossing(const Values& values, u64 peak, i64 step, u64 base, Real height) {
  u64 at = peak;
  while (at != base && values[at] > height) at += step;
  const Real overshoot = values[at] < height ? (height - values[at]) / (values[at - step] - values[at]) : 0;
  return static_cast<Real>(at) - (static_cast<Real>(step) * overshoot);
}

TEST_P(Kernel, PeakSidesSkipBlocksAndMissNothing) {
  for_cases([](KernelCase& test) {
    const SampleType type = test.any_type();
    const Values values = draw_series(test, type, test.between(3, test.one_in(2) ? 600 : 80000));
    std::vector<u64> peaks = plain_peaks(values, -HUGE_VALL);
    const u64 thinning = 1 + (peaks.size() / 50);
    std::erase_if(peaks, [&](u64 /*peak*/) { return !test.one_in(thinning); });
    const u64 reach = test.one_in(2) ? values.size() : test.between(1, values.size());
    const AnySamples samples = test.upload(type, values).samples();
    auto* sides = test.scratch_for<PeakSides>(peaks.size());
    const Extremes extremes(test.queue(), samples, values.size(), reach,
                            test.scratch(Extremes::bytes(values.size(), reach)));
    run_grid(test.queue(), {1, peaks.size()},
             PeakDetails<PeakSides>{samples, values.size(), reach, 0.75, test.upload_items(peaks), sides, extremes});

    for (size_t index = 0; const PeakSides& found : test.download_items(sides, peaks.size())) {
      const u64 peak = peaks[index++];
      const u64 left = plain_base(values, peak, -1, reach);
      const u64 right = plain_base(values, peak, 1, reach);
      const Real prominence = values[peak] - std::max(values[left], values[right]);
      const Real height = values[peak] - (prominence * 0.75);
      EXPECT_EQ(std::tie(found.left_base, found.right_base, found.prominence), std::tie(left, right, prominence));
      test.expect({found.left_crossing, found.right_crossing},
                  {plain_crossing(values, peak, -1, left, height), plain_crossing(values, peak, 1, right, height)},
                  1e-14);
    }
  });
}

}  // namespace
}  // namespace sluice::test
