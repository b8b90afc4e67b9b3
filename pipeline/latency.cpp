#include "sluice/pipeline/latency.hpp"

#include <fmt/format.h>

#include <boost/histogram/axis/regular.hpp>
#include <cmath>
#include <numeric>

namespace sluice {

namespace {

constexpr int kBins = 2780;  // 1% each, from 1 ns to 1000 s

const auto& bin_edges() {
  static const boost::histogram::axis::regular<double, boost::histogram::axis::transform::log> nanoseconds{kBins, 1,
                                                                                                           1e12};
  return nanoseconds;
}

size_t bin_of(Duration latency) {
  return std::min(bin_edges().index(static_cast<double>(std::max(latency, Duration(1)).count())), kBins - 1);
}

// The upper edge of the bin: it may overstate by 1%, and never flatters.
Duration percentile(const LatencySummary& summary, double fraction) {
  const auto wanted = static_cast<u64>(std::ceil(fraction * static_cast<double>(summary.blocks)));
  u64 seen = 0;
  for (int bin = 0; bin < kBins - 1 && summary.blocks != 0; ++bin) {
    seen += summary.bins[bin];
    if (seen >= wanted) return std::min(summary.max, Duration(std::llround(bin_edges().value(bin + 1))));
  }
  return summary.blocks == 0 ? Duration{} : summary.max;
}

void derive_from_bins(LatencySummary& summary) {
  summary.blocks = std::reduce(summary.bins.begin(), summary.bins.end());
  summary.p50 = percentile(summary, 0.5);
  summary.p99 = percentile(summary, 0.99);
  summary.p999 = percentile(summary, 0.999);
}

}  // namespace

LatencySummary LatencySummary::since(const LatencySummary& earlier) const {
  LatencySummary recent = *this;
  for (size_t bin = 0; bin < std::min(bins.size(), earlier.bins.size()); ++bin) recent.bins[bin] -= earlier.bins[bin];
  recent.misses -= earlier.misses;
  recent.total -= earlier.total;
  derive_from_bins(recent);
  recent.max = percentile(recent, 1);
  return recent;
}

void LatencySummary::add(const LatencySummary& other) {
  bins.resize(kBins);
  for (size_t bin = 0; bin < std::min(bins.size(), other.bins.size()); ++bin) bins[bin] += other.bins[bin];
  max = std::max(max, other.max);
  misses += other.misses;
  total += other.total;
  if (!budget) budget = other.budget;
  derive_from_bins(*this);
}

u64 LatencySummary::blocks_within(Duration limit) const {
  return std::reduce(bins.data(), bins.data() + std::min(bin_of(limit) + 1, bins.size()));
}

LatencyMeter::LatencyMeter(std::string subject, const Budget& budget)
    : subject_(std::move(subject)), budget_(budget), bins_(kBins) {}

bool LatencyMeter::record(Duration latency, u64 times) {
  if (latency > max_.load(std::memory_order_relaxed)) max_.store(latency, std::memory_order_relaxed);
  bins_[bin_of(latency)] += times;
  total_nanoseconds_ += times * std::max(latency, Duration{}).count();
  if (!budget_.limit || latency <= *budget_.limit) return false;
  last_miss_ = latency;
  misses_ += times;
  return true;
}

std::string LatencyMeter::describe_last_miss() const {
  return fmt::format("{} took {}, over its budget of {}", subject_, format_duration(last_miss_),
                     format_duration(budget_.limit.value_or(Duration{})));
}

LatencySummary LatencyMeter::summary() const {
  LatencySummary summary{.budget = budget_.limit, .misses = misses(), .total = Duration(total_nanoseconds_.get())};
  summary.bins.reserve(kBins);
  for (const Counter& bin : bins_) summary.bins.push_back(bin.get());
  summary.max = max_;
  derive_from_bins(summary);
  return summary;
}

}  // namespace sluice
