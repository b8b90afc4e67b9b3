// What the stages' parallel parts found, for the collector's ordered parts to join.
// A farm's checkpoint holds these, and the pieces in them, so altering one takes a new version of that format.
#pragma once

#include "sluice/pipeline/archive.hpp"
#include "sluice/pipeline/events/lane.hpp"

namespace sluice::farm {

struct SearchedWindow {
  u64 first;
  u64 frames;
  u64 begin;
  u64 end;
  u64 piece_bytes;
};

// The arguments of one call of Emitter::emit by a SpanSearch, which has no pieces to send.
struct SpanFinding {
  u64 span_first;
  u64 frame;
  u64 cell;
  u64 settled_at;
  u64 rank;
  u64 labelled_frame;  // or kUnbounded
};

// What a stage counts beside its candidates.
struct StageCounts {
  std::vector<u64> tallies;
  // Only a SpanSearch sends its figures and flags.
  std::map<std::string, double> figures;
  std::map<std::string, bool> flags;

  void add(const StageCounts& more) {
    tallies.resize(std::max(tallies.size(), more.tallies.size()));
    for (size_t tally = 0; tally < more.tallies.size(); ++tally) tallies[tally] += more.tallies[tally];
    for (const auto& [name, growth] : more.figures) figures[name] += growth;
    for (const auto& [name, holds] : more.flags) flags[name] = flags[name] || holds;
  }

  [[nodiscard]] StageCounts since(const StageCounts& earlier) const {
    StageCounts growth = *this;
    for (size_t tally = 0; tally < earlier.tallies.size(); ++tally) growth.tallies[tally] -= earlier.tallies[tally];
    for (const auto& [name, value] : earlier.figures) growth.figures[name] -= value;
    return growth;
  }

  void keep(Archive& state) { state(tallies, figures, flags); }
};

// A copy of a stage's results in one or more lanes, which can be sent and saved.
struct StageResults {
  std::optional<Duration> time;
  std::vector<SearchedWindow> windows;
  std::vector<std::byte> pieces;
  std::vector<SpanFinding> findings;
  std::vector<Number> fields;  // of the findings
  StageCounts counts;
  std::vector<std::vector<ColumnEntry>> columns;  // for each window, if the stage reads a column
  std::vector<FrameRange> nan_frames;

  void add(const KernelResults& more) {
    if (more.time) time = time.value_or(Duration{}) + *more.time;
    nan_frames.insert(nan_frames.end(), more.nan_frames.begin(), more.nan_frames.end());
    for (const auto& [window, first_page] : more.windows) {
      const size_t earlier_bytes = pieces.size();
      std::vector<ColumnEntry> column;
      for (PiecePage page = first_page;; page = page.next()) {
        pieces.insert(pieces.end(), page.pieces.begin(), page.pieces.end());
        column.insert(column.end(), page.column.begin(), page.column.end());
        if (!page.next) break;
      }
      windows.push_back({window.first, window.frames, window.begin, window.end, pieces.size() - earlier_bytes});
      if (column.empty()) continue;
      std::ranges::sort(column, {}, &ColumnEntry::element);
      columns.resize(windows.size());
      columns.back() = std::move(column);
    }
  }

  // What it returns points into this.
  KernelResults view() {
    KernelResults all{.nan_frames = nan_frames, .time = time};
    columns.resize(windows.size());
    std::span<std::byte> rest = pieces;
    for (const auto& [first, frames, begin, end, piece_bytes] : windows) {
      all.windows.push_back(
          {{nullptr, first, frames, begin, end}, {rest.first(piece_bytes), columns[all.windows.size()]}});
      rest = rest.subspan(piece_bytes);
    }
    return all;
  }

  void keep(Archive& state) {
    state(time, counts);
    state.keep_plain(windows);
    state.keep_plain(pieces);
    state.keep_plain(findings);
    state.keep_plain(fields);
    state.keep_added(columns, nan_frames);
  }
};

struct PartialResults {
  std::vector<StageResults> stages;  // by their numbers, since ranks may fuse them differently
  u64 nans = 0;

  void keep(Archive& state) { state(stages, nans); }
};

// A stretch of the stream that the stages take in one go, or a break in it.
struct Step {
  enum class Kind : std::uint8_t { frames, masked, interruption };

  Kind kind = Kind::frames;
  Position first;
  u64 frames = 0;

  [[nodiscard]] u64 end() const { return first.frame + frames; }
  [[nodiscard]] Position end_position() const { return {first.restarts, end()}; }
  bool operator==(const Step&) const = default;
  void keep(Archive& state) { state(kind, first.restarts, first.frame, frames); }
};

}  // namespace sluice::farm
