// SaTScan's rules for which windows are reported, and in which order.
#pragma once

#include "sluice/pipeline/archive.hpp"
#include "sluice/stages/detectors/scan/geography.hpp"

namespace sluice {

// A window that a centre puts forward.
struct Offer {
  BestZone zone;
  u32 centre = 0;
  BinRun run;

  void keep(Archive& state) { state(zone.score, zone.baseline, zone.cases, zone.sites, centre, run.begin, run.end); }
};

// `bests` has the centre's best zone for each of the settings' runs.
void add_offers(const ScanSettings& settings, u32 centre, const BestZone* bests, std::vector<Offer>& offers);

// The greatest scores of the replicates.
class NullMaxima {
 public:
  explicit NullMaxima(std::vector<double> maxima);

  // Both are NaN if there are no replicates.
  [[nodiscard]] double p_value(double score) const;
  // From a fitted Gumbel distribution, which goes below 1 / (replicates + 1).
  [[nodiscard]] double gumbel_p_value(double score) const;

 private:
  std::vector<double> sorted_;
  double mode_ = 0;
  double spread_ = 0;
};

// The most likely cluster, and then the others that overlap none before them.
std::vector<Offer> choose_clusters(const ScanSettings& settings, const Geography& geography, std::vector<Offer> offers,
                                   const NullMaxima& null);

}  // namespace sluice
