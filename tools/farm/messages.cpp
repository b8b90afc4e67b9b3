#include "sluice/tools/farm/messages.hpp"

#include <fmt/format.h>

namespace sluice {
namespace {

void keep_nested(Archive& state, Value& value, int depth) {
  constexpr int kDeepest = 256;
  if (state.loading() && depth > kDeepest)
    throw InputError(fmt::format("a rank sent settings that are nested more than {} deep", kDeepest));
  u64 items = value.items.size();
  state(value.kind, value.key, value.text, value.origin.name, value.origin.line, value.inherited, value.simulated_shape,
        items);
  if (state.loading()) value.items.clear();
  for (u64 index = 0; index < items; ++index)
    keep_nested(state, state.loading() ? value.items.emplace_back() : value.items[index], depth + 1);
}

}  // namespace

void keep_in(Archive& state, Value& value) {
  keep_nested(state, value, 1);
}

// These take their members apart, so that one that is added cannot be forgotten.

void keep_in(Archive& state, Coordinate& coordinate) {
  auto& [start, step, unit, table] = coordinate;
  state(start, step, unit, table);
}

void keep_in(Archive& state, Axis& axis) {
  auto& [name, length, first_index, wraps, coordinate, sweep] = axis;
  state(name, length, first_index, wraps, coordinate, sweep);
}

void keep_in(Archive& state, Packing& packing) {
  auto& [bits, high_first, levels] = packing;
  state(bits, high_first, levels);
}

void keep_in(Archive& state, Scale& scale) {
  auto& [factor, unit] = scale;
  state(factor, unit);
}

void keep_in(Archive& state, TableInfo::Column& column) {
  state(column.name, column.type);
}

void keep_in(Archive& state, TableInfo& table) {
  state(table.columns, table.most_rows);
}

// No source has more of its noise than the first two members. The planner adds the rest.
void keep_in(Archive& state, StreamInfo& stream) {
  auto& [type, complex, packing, scaled_row_frames, axes, scale, noise, table, start_mjd, metadata, has_labels,
         has_holes] = stream;
  auto& [deviation, powers, powers_of_each_polarisation, steps, preview] = noise;
  state(type, complex, packing, scaled_row_frames, axes, scale, deviation, powers, start_mjd, metadata, has_labels);
  state(table, has_holes);
}

void keep_in(Archive& state, Mistake& mistake) {
  state(mistake.origin.name, mistake.origin.line, mistake.cause);
}

void keep_in(Archive& state, Incident& incident) {
  state(incident.cause, incident.warning, incident.times, incident.warns_each_time);
}

void keep_in(Archive& state, CandidateBatch& batch) {
  state(batch.restarts);
  state.keep_plain(batch.candidates);
  state.keep_plain(batch.fields);
}

// Most of its bins are empty.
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

void keep_in(Archive& state, CountTable::Row& row) {
  state(row.counts);
}

// The collector has the names from its own plan.
void keep_in(Archive& state, CountTable& table) {
  state(table.rows);
}

void keep_in(Archive& state, StageReport& stage) {
  state(stage.name, stage.latency, stage.candidates, stage.figures, stage.flags, stage.tables, stage.dead_frames);
}

void keep_in(Archive& state, SinkReport& sink) {
  state(sink.type, sink.destination, sink.delivered, sink.undelivered, sink.counts);
}

void keep_in(Archive& state, Report& report) {
  FrameCounts& frames = report.frames;
  Overload& overload = report.overload;
  state(report.state, report.outcome, report.cause, report.candidates, report.nan_samples, report.source_incidents);
  state(frames.shed, frames.abandoned, frames.overload, frames.paused, frames.missing, frames.gaps, frames.masked,
        frames.partly_searched);
  state(overload.policy, overload.times, overload.held_back, overload.cause, overload.share);
  state(report.ring_slots, report.ring_filled, report.end_to_end, report.stages, report.sinks);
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
