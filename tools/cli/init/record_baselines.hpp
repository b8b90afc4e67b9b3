// Whether records need a baseline each, and from how many of their first samples.
#pragma once

#include "sluice/tools/cli/init/sample.hpp"

namespace sluice::init {

// Takes the mean of its first samples from each record.
inline std::vector<double> without_baselines(std::vector<double> records, u64 length, u64 pretrigger) {
  for (u64 first = 0; first < records.size(); first += length) {
    const std::span record = std::span(records).subspan(first, length);
    const double mean = std::accumulate(&record[0], &record[pretrigger], 0.0) / static_cast<double>(pretrigger);
    for (double& sample : record) sample -= mean;
  }
  return records;
}

inline std::vector<double> starts_of(const std::vector<double>& records, u64 length, u64 samples) {
  std::vector<double> starts;
  for (u64 first = 0; first < records.size(); first += length)
    starts.insert(starts.end(), &records[first], &records[first + samples]);
  return starts;
}

// For the records of one channel, or of many alike. Nothing if one level suits them all.
inline std::optional<u64> pretrigger_for(const std::vector<double>& records, u64 length, bool are_whole) {
  constexpr u64 kFewest = 8;
  constexpr double kPulseSigmas = 6;
  if (length < 4 * kFewest) return std::nullopt;
  const std::vector<double> levelled = without_baselines(records, length, kFewest);
  const double noise = spread_of(starts_of(levelled, length, kFewest), are_whole).sigma;
  // It ends well before the place at which a tenth of the records have left their baselines.
  const auto has_pulses_at = [&](u64 place) {
    u64 pulses = 0;
    for (u64 at = place; at < levelled.size(); at += length) pulses += std::abs(levelled[at]) > kPulseSigmas * noise;
    return 10 * pulses > levelled.size() / length;
  };
  u64 onset = kFewest;
  while (onset < length / 4 && !has_pulses_at(onset)) ++onset;
  const u64 pretrigger = std::max(kFewest, onset * 3 / 4);

  const double within =
      spread_of(starts_of(without_baselines(records, length, pretrigger), length, pretrigger), are_whole).sigma;
  const double overall = spread_of(starts_of(records, length, pretrigger), are_whole).sigma;
  // Pulses that fill most of a record would pass for its noise, too.
  const double throughout = spread_of(records, are_whole).sigma;
  return std::max(overall, throughout) > std::max(1.5 * within, are_whole ? 1.0 : 0.0) ? std::optional(pretrigger)
                                                                                       : std::nullopt;
}

}  // namespace sluice::init
