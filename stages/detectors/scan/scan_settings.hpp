// Declares and checks the settings of the scan statistic.
#pragma once

#include "sluice/kernels/scan/cylinders.hpp"
#include "sluice/stages/common/span.hpp"

namespace sluice {

enum class ScanAnalysis : std::uint8_t { spatial, retrospective, prospective };
enum class Coordinates : std::uint8_t { cartesian, latlon };

constexpr auto enum_names(ScanModel /*tag*/) {
  return std::array<std::string_view, 3>{"poisson", "bernoulli", "permutation"};
}
constexpr auto enum_names(ScanAnalysis /*tag*/) {
  return std::array<std::string_view, 3>{"spatial", "retrospective", "prospective"};
}
constexpr auto enum_names(Coordinates /*tag*/) {
  return std::array<std::string_view, 2>{"cartesian", "latlon"};
}

// The keys of the scan, and how they have it read its input: each *study* is samples as [period][place][plane].
struct ScanSettings {
  void declare(Parameters& parameters);
  // Takes from the stream what was not typed, and refuses values that do not go together.
  void complete(const StreamInfo& input, Checker& check);

  // A bin is a period, but that those which no window tells apart share the first.
  [[nodiscard]] u32 bin_of(u64 period) const { return static_cast<u32>(saturating_sub(period + bins, periods)); }
  [[nodiscard]] u64 first_period_of(u32 bin) const { return bin == 0 ? 0 : periods - bins + bin; }

  ScanModel model = ScanModel::poisson;
  ScanAnalysis analysis = ScanAnalysis::prospective;
  SpanLength span;
  std::string along = "time";
  std::filesystem::path baseline_file;
  std::filesystem::path locations_file;
  std::filesystem::path centres_file;
  Coordinates coordinates = Coordinates::cartesian;
  double max_share = 0.5;
  std::optional<double> radius;
  Quantity min_duration{1};
  std::optional<Quantity> max_duration;
  u64 min_cases = 2;
  u64 replicates = 999;
  u64 seed = 1;
  u64 max_clusters = 500;
  std::optional<double> p_below;

  SampleType type{};
  u64 frames = 1;  // of a study
  bool slides = false;
  u64 periods = 1;
  std::vector<Axis> place_axes;
  u64 places = 1;
  u64 planes = 1;
  std::vector<double> baseline;  // of each place, if there is a file
  u32 bins = 1;
  std::vector<BinRun> runs;

 private:
  void divide_axes(const StreamInfo& input, Checker& check);
  void fit_span(const StreamInfo& input, Checker& check);
  void list_runs(const Axis& time, Checker& check);
  void check_model(const StreamInfo& input, Checker& check) const;
  void read_baseline();
};

}  // namespace sluice
