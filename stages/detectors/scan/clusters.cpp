#include "sluice/stages/detectors/scan/clusters.hpp"

#include <numbers>
#include <numeric>
#include <unordered_map>

namespace sluice {
namespace {

constexpr double kLeastSecondaryScore = 0.001;
constexpr double kLeastFurtherOffer = 1;

// Of the windows within these bins. `rank` decides between equal scores.
template <class Rank>
Offer best_offer(const ScanSettings& settings, u32 centre, const BestZone* bests, BinRun within, const Rank& rank) {
  Offer best;
  for (size_t number = 0; number < settings.runs.size(); ++number) {
    const Offer offer{bests[number], centre, settings.runs[number]};
    if (offer.zone.score == 0 || offer.run.begin < within.begin || offer.run.end > within.end) continue;
    const double lead = offer.zone.score - best.zone.score;
    if (lead > kScoreTolerance || (lead >= -kScoreTolerance && rank(offer) < rank(best))) best = offer;
  }
  return best;
}

void rank_offers(std::vector<Offer>& offers, const Geography& geography) {
  std::ranges::stable_sort(offers, std::greater(), [](const Offer& offer) { return offer.zone.score; });
  const auto goes_first = [&](const Offer& one, const Offer& other) {
    if (one.zone.sites != other.zone.sites) return one.zone.sites < other.zone.sites;
    const u32 innermost = geography.zone(one.centre, 1)[0];
    const u32 others = geography.zone(other.centre, 1)[0];
    return innermost != others ? geography.is_named_before(innermost, others) : one.centre < other.centre;
  };
  for (auto first = offers.begin(); first != offers.end();) {
    const auto end = std::find_if(first, offers.end(), [&](const Offer& offer) {
      return offer.zone.score < first->zone.score - kScoreTolerance;
    });
    std::stable_sort(first, end, goes_first);
    first = end;
  }
}

// The runs of the clusters that each site is in.
class Claims {
 public:
  explicit Claims(const Geography& geography) : geography_(geography) {}

  // Runs with a whole bin between them do not clash. That happens only in a retrospective scan.
  bool try_to_add(const Offer& offer) {
    bool clashes = false;
    u32 seen = 0;
    geography_.zones_in(geography_.tables.data()).walk(offer.centre, [&](u32 site) {
      const auto [first, end] = runs_.equal_range(site);
      clashes = std::any_of(first, end, [&](const auto& claim) {
        return claim.second.begin <= offer.run.end && offer.run.begin <= claim.second.end;
      });
      return !clashes && ++seen < offer.zone.sites;
    });
    if (clashes) return false;
    for (const u32 site : geography_.zone(offer.centre, offer.zone.sites)) runs_.emplace(site, offer.run);
    return true;
  }

 private:
  const Geography& geography_;
  std::unordered_multimap<u32, BinRun> runs_;
};

}  // namespace

void add_offers(const ScanSettings& settings, u32 centre, const BestZone* bests, std::vector<Offer>& offers) {
  const Offer best = best_offer(settings, centre, bests, {0, settings.bins}, [](const Offer& offer) {
    return std::tuple(offer.zone.sites, offer.run.end, offer.run.end - offer.run.begin);
  });
  if (best.zone.score == 0) return;
  offers.push_back(best);
  if (settings.analysis != ScanAnalysis::retrospective) return;

  std::vector<BinRun> ranges;
  const auto split = [&](BinRun range, BinRun taken) {
    if (range.begin + 1 < taken.begin) ranges.push_back({range.begin, taken.begin - 1});
    if (taken.end + 1 < range.end) ranges.push_back({taken.end + 1, range.end});
  };
  // As in SaTScan, no further offer has the last bin.
  split({0, settings.bins - 1}, best.run);
  while (!ranges.empty()) {
    const BinRun range = ranges.back();
    ranges.pop_back();
    const Offer further = best_offer(settings, centre, bests, range, [](const Offer& offer) {
      return std::tuple(-i64{offer.run.end}, offer.run.end - offer.run.begin, offer.zone.sites);
    });
    if (further.zone.score <= kLeastFurtherOffer) continue;
    offers.push_back(further);
    split(range, further.run);
  }
}

NullMaxima::NullMaxima(std::vector<double> maxima) : sorted_(std::move(maxima)) {
  std::ranges::sort(sorted_);
  const auto count = static_cast<double>(sorted_.size());
  const double mean = std::accumulate(sorted_.begin(), sorted_.end(), 0.0) / count;
  double squares = 0;
  for (const double maximum : sorted_) squares += (maximum - mean) * (maximum - mean);
  spread_ = std::sqrt(6 * squares / count) / std::numbers::pi;
  mode_ = mean - (std::numbers::egamma * spread_);
}

double NullMaxima::p_value(double score) const {
  if (sorted_.empty()) return NAN;
  const auto reaching = sorted_.end() - std::ranges::lower_bound(sorted_, score - kScoreTolerance);
  return static_cast<double>(reaching + 1) / static_cast<double>(sorted_.size() + 1);
}

double NullMaxima::gumbel_p_value(double score) const {
  return spread_ > kScoreTolerance ? -std::expm1(-std::exp((mode_ - score) / spread_)) : NAN;
}

std::vector<Offer> choose_clusters(const ScanSettings& settings, const Geography& geography, std::vector<Offer> offers,
                                   const NullMaxima& null) {
  double top = 0;
  for (const Offer& offer : offers) top = std::max(top, offer.zone.score);
  const auto may_be_secondary = [&](double score) { return score >= kLeastSecondaryScore && null.p_value(score) != 1; };
  std::erase_if(offers, [&](const Offer& offer) {
    const double score = offer.zone.score;
    return (score < top - kScoreTolerance && !may_be_secondary(score)) ||
           (settings.p_below && null.p_value(score) >= *settings.p_below);
  });
  rank_offers(offers, geography);
  std::vector<Offer> clusters;
  Claims claims(geography);
  for (const Offer& offer : offers) {
    if (clusters.size() == settings.max_clusters || (!clusters.empty() && !may_be_secondary(offer.zone.score))) break;
    if (claims.try_to_add(offer)) clusters.push_back(offer);
  }
  return clusters;
}

}  // namespace sluice
