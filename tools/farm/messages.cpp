#include "sluice/tools/farm/messages.hpp"

namespace sluice {

// Sends a struct whole. Its members are taken apart, so that one that is added cannot be forgotten.
// NOLINTBEGIN(bugprone-macro-parentheses): a type takes none
#define SLUICE_SEND_WHOLE(Type, ...)          \
  void keep_in(Archive& state, Type& whole) { \
    auto& [__VA_ARGS__] = whole;              \
    state(__VA_ARGS__);                       \
  }
// NOLINTEND(bugprone-macro-parentheses)

SLUICE_SEND_WHOLE(Origin, name, line)
SLUICE_SEND_WHOLE(Mistake, origin, cause)
SLUICE_SEND_WHOLE(Incident, cause, warning, times, warns_each_time)
SLUICE_SEND_WHOLE(Coordinate, start, step, unit, table)
SLUICE_SEND_WHOLE(Axis, name, length, first_index, wraps, coordinate, sweep)
SLUICE_SEND_WHOLE(Packing, bits, high_first, levels)
SLUICE_SEND_WHOLE(Scale, factor, unit)
SLUICE_SEND_WHOLE(FrameCounts, offered, processed, shed, abandoned, overload, paused, silent, missing, gaps, masked,
                  partly_searched)
SLUICE_SEND_WHOLE(Overload, policy, times, held_back, cause, share)
SLUICE_SEND_WHOLE(CountTable::Row, name, counts)
SLUICE_SEND_WHOLE(CountTable, subject, help, columns, rows)
SLUICE_SEND_WHOLE(SinkReport, type, destination, delivered, undelivered, counts)

namespace {

void keep_nested(Archive& state, Value& value, int depth) {
  constexpr int kDeepest = 256;
  if (state.loading() && depth > kDeepest)
    throw InputError(fmt::format("a rank sent settings that are nested more than {} deep", kDeepest));
  u64 items = value.items.size();
  state(value.kind, value.key, value.text, value.origin, value.inherited, value.simulated_shape, items);
  if (state.loading()) value.items.clear();
  for (u64 index = 0; index < items; ++index)
    keep_nested(state, state.loading() ? value.items.emplace_back() : value.items[index], depth + 1);
}

}  // namespace

void keep_in(Archive& state, Value& value) {
  keep_nested(state, value, 1);
}

// A source states only its noise's deviation and powers. The planner adds the rest. Tables and holes
// are never dealt.
void keep_in(Archive& state, StreamInfo& stream) {
  auto& [type, complex, int32_bits, packing, scaled_row_frames, axes, scale, noise, table, start_mjd, metadata,
         has_labels, has_holes] = stream;
  auto& [deviation, powers, powers_of_each_polarisation, steps, preview] = noise;
  state(type, complex, packing, scaled_row_frames, axes, scale, deviation, powers, start_mjd, metadata, has_labels);
}

void keep_in(Archive& state, CandidateBatch& batch) {
  state(batch.restarts);
  state.keep_plain(batch.candidates);
  state.keep_plain(batch.fields);
}

// Only the bins that are not empty are sent.
void keep_in(Archive& state, LatencySummary& latency) {
  std::map<u64, u64> filled;
  for (size_t bin = 0; bin < latency.bins.size(); ++bin) {
    if (latency.bins[bin] != 0) filled[bin] = latency.bins[bin];
  }
  state(latency.p99, latency.max, latency.budget, latency.misses, latency.total, filled);
  if (!state.loading() || filled.empty()) return;
  constexpr u64 kMostBins = 65536;
  if (filled.rbegin()->first >= kMostBins)
    throw InputError(fmt::format("a rank sent a histogram of more than {} bins", kMostBins));
  latency.bins.resize(filled.rbegin()->first + 1);
  for (const auto& [bin, blocks] : filled) latency.bins[bin] = blocks;
}

void keep_in(Archive& state, StageReport& stage) {
  state(stage.name, stage.latency, stage.candidates, stage.figures, stage.flags, stage.tables, stage.dead_frames);
}

void keep_in(Archive& state, Report& report) {
  state(report.state, report.outcome, report.cause, report.candidates, report.nan_samples, report.source_incidents,
        report.frames, report.overload, report.ring_slots, report.ring_filled, report.end_to_end, report.stages,
        report.sinks);
}

}  // namespace sluice

namespace sluice::farm {

Failure Failure::of_current_exception() {
  try {
    throw;
  } catch (const InputError& error) {
    return {Outcome::bad_input, error.mistakes()};
  } catch (const std::bad_alloc&) {
    return of(Outcome::failed, "out of memory");
  } catch (const std::exception& error) {
    return of(Outcome::failed, error.what());
  }
}

void Failure::raise(const std::string& prefix) const {
  std::vector<Mistake> named = mistakes;
  for (Mistake& mistake : named) mistake.cause.insert(0, prefix);
  if (outcome == Outcome::bad_input) throw InputError(named);
  throw std::runtime_error(named.at(0).cause);
}

}  // namespace sluice::farm
