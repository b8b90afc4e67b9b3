#include "sluice/stages/detectors/scan/study.hpp"

#include <fmt/format.h>

#include <numeric>

namespace sluice {
namespace {

constexpr u64 kMostCases = INT32_MAX;
constexpr int kBaselineBits = 61;

struct Observation {
  u64 cell;
  u64 cases;
  double baseline;
};

class StudySamples {
 public:
  StudySamples(const ScanSettings& settings, const Geography& geography, const std::byte* samples, u64 first_frame)
      : settings_(settings), geography_(geography), samples_{settings.type, samples}, first_frame_(first_frame) {
    if (settings.model == ScanModel::permutation) find_patchy_places();
  }

  template <class Visit>
  void for_each(const Visit& visit) const {
    for (u64 period = 0; period < settings_.periods; ++period) {
      for (u64 place = 0; place < settings_.places; ++place) {
        if (const std::optional<Observation> seen = at(period, place)) visit(*seen);
      }
    }
  }

 private:
  // A NaN is a cell that was not observed.
  [[nodiscard]] std::optional<Observation> at(u64 period, u64 place) const {
    const u64 sample = ((period * settings_.places) + place) * settings_.planes;
    const bool has_second = settings_.planes == 2 && settings_.model != ScanModel::permutation;
    const auto cases = samples_.at<double>(sample);
    double baseline = settings_.baseline.empty() ? 1 : settings_.baseline[place];
    if (has_second) baseline = samples_.at<double>(sample + 1);
    if (!is_patchy_.empty() && is_patchy_[place]) baseline = 0;
    if (std::isnan(cases) || std::isnan(baseline)) return std::nullopt;
    if (!is_count(cases)) refuse(period, place, cases, "count of cases");
    if (settings_.model == ScanModel::bernoulli) {
      if (!is_count(baseline)) refuse(period, place, baseline, "count of controls");
      baseline += cases;
    }
    if (baseline < 0 || baseline > 1e100) refuse(period, place, baseline, "population");
    return Observation{(u64{geography_.site_of(place)} * settings_.bins) + settings_.bin_of(period),
                       static_cast<u64>(cases), baseline};
  }

  // A permutation would take a hole for a deficit, and all around it for an excess. A period that is all holes is
  // harmless.
  void find_patchy_places() {
    is_patchy_.resize(settings_.places);
    std::vector<u64> holes;
    for (u64 period = 0; period < settings_.periods; ++period, holes.clear()) {
      for (u64 place = 0; place < settings_.places; ++place) {
        if (std::isnan(samples_.at<double>(((period * settings_.places) + place) * settings_.planes)))
          holes.push_back(place);
      }
      if (holes.size() == settings_.places) continue;
      for (const u64 place : holes) is_patchy_[place] = true;
    }
  }

  static bool is_count(double value) {
    return value >= 0 && value <= kMostCases && value == static_cast<double>(static_cast<u32>(value));
  }

  [[noreturn]] void refuse(u64 period, u64 place, double value, const char* what) const {
    throw InputError(fmt::format("frame {} has {} at place {}, which is no {}",
                                 first_frame_ + (settings_.frames == 1 ? 0 : period), value, place, what));
  }

  const ScanSettings& settings_;
  const Geography& geography_;
  AnySamples samples_;
  u64 first_frame_;
  std::vector<bool> is_patchy_;
};

// The power of two that makes whole numbers of populations, with nearly all of their digits.
double scale_of_populations(const StudySamples& samples) {
  double whole = 0;
  samples.for_each([&](const Observation& seen) { whole += seen.baseline; });
  return whole == 0 ? 1 : std::ldexp(1.0, std::min(kBaselineBits - std::ilogb(whole), 1000));
}

// Takes `starts` with each item's size in the place after its own. Returns the guide's bits.
u32 lay_slots(u64* starts, u64 items, u32* guide) {
  starts[0] = 0;
  std::partial_sum(starts, starts + items + 1, starts);
  const auto bits = static_cast<u32>(std::bit_width(starts[items] / items));
  u32 item = 0;
  for (u64 entry = 0; entry << bits < starts[items]; ++entry) {
    while (starts[item + 1] <= entry << bits) ++item;
    guide[entry] = item;
  }
  return bits;
}

// A cell's baseline is the cases of its site times those of its bin.
void multiply_margins(const StudyTables& tables, u64 sites, u64 bins) {
  u64* of_site = tables.place_starts + 1;
  u64* of_bin = tables.time_starts + 1;
  std::fill_n(of_site, sites, 0);
  std::fill_n(of_bin, bins, 0);
  for (u64 cell = 0; cell < sites * bins; ++cell) {
    of_site[cell / bins] += tables.counts[cell];
    of_bin[cell % bins] += tables.counts[cell];
  }
  for (u64 cell = 0; cell < sites * bins; ++cell) tables.baselines[cell] = of_site[cell / bins] * of_bin[cell % bins];
}

template <class T>
void add_later_bins(T* values, u64 sites, u64 bins) {
  for (T* own = values; own < values + (sites * bins); own += bins) {
    const auto last = std::reverse_iterator(own + bins);
    std::partial_sum(last, std::reverse_iterator(own), last);
  }
}

}  // namespace

Study::Study(const ScanSettings& settings, const Geography& geography, const std::byte* samples, u64 first_frame,
             const StudyTables& tables)
    : scorer{.min_cases = settings.min_cases, .is_bernoulli = settings.model == ScanModel::bernoulli},
      draws(Draws{split_mix(settings.seed)}.branch(first_frame)) {
  const u64 cells = u64{geography.sites} * settings.bins;
  const StudySamples observations(settings, geography, samples, first_frame);
  const double scale = settings.model == ScanModel::poisson ? scale_of_populations(observations) : 1;
  std::fill_n(tables.counts, cells, 0);
  std::fill_n(tables.baselines, cells, 0);
  observations.for_each([&](const Observation& seen) {
    (seen.baseline == 0 ? cases_left_out : scorer.all_cases) += seen.cases;
    if (seen.baseline == 0) return;
    tables.counts[seen.cell] += static_cast<u32>(seen.cases);
    tables.baselines[seen.cell] += std::max<u64>(static_cast<u64>(seen.baseline * scale), 1);
  });
  if (scorer.all_cases > kMostCases)
    throw InputError(fmt::format("the study from frame {} has {} cases, and the most is {}", first_frame,
                                 scorer.all_cases, kMostCases));

  if (settings.model == ScanModel::permutation) {
    multiply_margins(tables, geography.sites, settings.bins);
    place_guide_bits = lay_slots(tables.place_starts, geography.sites, tables.place_guide);
    time_guide_bits = lay_slots(tables.time_starts, settings.bins, tables.time_guide);
    unseen_cases = tables.time_starts[std::ranges::min(settings.runs, {}, &BinRun::begin).begin];
  } else {
    std::copy_n(tables.baselines, cells, tables.place_starts + 1);
    place_guide_bits = lay_slots(tables.place_starts, cells, tables.place_guide);
  }
  scorer.all_baseline = std::reduce(tables.baselines, tables.baselines + cells);
  scorer.rate = static_cast<double>(scorer.all_cases) / static_cast<double>(std::max<u64>(scorer.all_baseline, 1));
  add_later_bins(tables.counts, geography.sites, settings.bins);
  add_later_bins(tables.baselines, geography.sites, settings.bins);
}

NullModel Study::null_model(const ScanSettings& settings, const StudyTables& tables) const {
  const u64 slots = settings.model == ScanModel::permutation ? scorer.all_cases : scorer.all_baseline;
  return {.model = settings.model,
          .cases = static_cast<u32>(scorer.all_cases),
          .bins = settings.bins,
          .slots = slots,
          .places = {tables.place_starts, tables.place_guide, place_guide_bits},
          .times = {tables.time_starts, tables.time_guide, time_guide_bits},
          .shuffle = Shuffle(slots),
          .draws = draws};
}

}  // namespace sluice
