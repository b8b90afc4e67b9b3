#include "sluice/pipeline/runtime/latency.hpp"

#include <fmt/format.h>

#include <boost/histogram/axis/regular.hpp>
#include <cmath>

namespace sluice {

struct LatencyMeter::Histogram {
  static constexpr int kBins = 2780;  // 1% each, from 1 ns to 1000 s

  boost::histogram::axis::regular<double, boost::histogram::axis::transform::log> nanoseconds{kBins, 1, 1e12};
  std::array<u64, kBins> counts{};
};

LatencyMeter::LatencyMeter(std::string subject, const Budget& budget)
    : subject_(std::move(subject)), budget_(budget), histogram_(std::make_unique<Histogram>()) {}

LatencyMeter::~LatencyMeter() = default;

bool LatencyMeter::record(Duration latency) {
  const int bin = histogram_->nanoseconds.index(static_cast<double>(std::max(latency, Duration(1)).count()));
  ++histogram_->counts[std::min(bin, Histogram::kBins - 1)];
  ++blocks_;
  max_ = std::max(max_, latency);
  if (!budget_.limit || latency <= *budget_.limit) return false;
  last_miss_ = latency;
  misses_ += 1;
  return true;
}

std::string LatencyMeter::describe_last_miss() const {
  return fmt::format("{} took {}, over its budget of {}", subject_, format_duration(last_miss_),
                     format_duration(budget_.limit.value_or(Duration{})));
}

// The upper edge of the bin: it may overstate by 1%, and never flatters.
Duration LatencyMeter::percentile(double fraction) const {
  const auto wanted = static_cast<u64>(std::ceil(fraction * static_cast<double>(blocks_)));
  u64 seen = 0;
  for (int bin = 0; bin < Histogram::kBins - 1; ++bin) {
    seen += histogram_->counts[bin];
    if (seen >= wanted) return std::min(max_, Duration(std::llround(histogram_->nanoseconds.value(bin + 1))));
  }
  return max_;
}

LatencySummary LatencyMeter::summary() const {
  return {blocks_, percentile(0.5), percentile(0.99), percentile(0.999), max_, budget_.limit, misses()};
}

}  // namespace sluice
