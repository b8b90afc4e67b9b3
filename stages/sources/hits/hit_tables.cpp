#include "sluice/stages/sources/hits/hit_tables.hpp"

#include <fmt/format.h>

#include <numeric>
#include <queue>

#include "sluice/stages/sources/hits/hit_merger.hpp"

namespace sluice {

// One input in the second pass.
class HitTables::Cursor {
 public:
  Cursor(HitTables& tables, u64 number)
      : input_(tables.inputs_[number]),
        table_(*tables.stream_.table),
        reader_(tables.open_input(number,
                                  [&](std::span<const StoredColumn> stored) {
                                    if (tables.keys_.choose(stored, number).to_read != input_.columns.to_read)
                                      refuse_change();
                                    return input_.columns.to_read;
                                  })),
        decoder_(tables.stream_, input_.clock) {
    decoder_.progress = input_.start;
  }

  // Returns the earliest tick of the hits that are left, or nothing after the last batch.
  std::optional<u64> add_batch(HitMerger& merger, BlockWriter& writer) {
    const u64 count = reader_->read();
    const std::vector<ColumnView> views = input_.columns.views(reader_->columns);
    const HitBatch batch = decoder_.place(input_.columns, views, count);
    if (count == 0 || batch.strays != 0 || batch.earliest < input_.floors[next_]) refuse_change();
    batch.report_to(writer);
    std::vector<Number> rows = merger.take_spare();
    decoder_.make_rows(batch, views, table_, rows);
    merger.add(std::move(rows));
    return ++next_ < input_.floors.size() ? std::optional(input_.floors[next_]) : std::nullopt;
  }

 private:
  [[noreturn]] static void refuse_change() { throw InputError("it changed while it was being read"); }

  const Input& input_;
  const TableInfo& table_;
  std::unique_ptr<ColumnReader> reader_;
  HitDecoder decoder_;
  size_t next_ = 0;
};

HitProgress HitTables::survey_input(u64 number, const HitProgress& start, Checker& check) {
  Input& input = inputs_.emplace_back(Input{.start = start});
  const std::unique_ptr<ColumnReader> reader = open_input(number, [&](std::span<const StoredColumn> stored) {
    input.columns = keys_.choose(stored, number);
    return input.columns.to_read;
  });
  keys_.add_fields(input.columns, reader->columns, stream_, check);
  if (Axis& time = stream_.axes[0];
      !time.coordinate && reader->time_tags && input.columns.parts[0].column == "timetag") {
    time.coordinate = reader->time_tags;
    time.coordinate->step *= keys_.resolution();
  }
  input.clock = keys_.clock_of(number, stream_.axes[0], check);
  if (!check.clean()) return {};

  HitDecoder decoder(stream_, input.clock);
  decoder.progress = start;
  for (u64 rows = 0; const u64 count = reader->read(); rows += count) {
    const HitBatch batch = decoder.place(input.columns, input.columns.views(reader->columns), count);
    if (batch.strays != 0)
      throw InputError(fmt::format("in hit {}, {}", rows + batch.first_stray + 1, batch.stray_cause));
    input.floors.push_back(batch.earliest);
    end_ = std::max(end_, batch.end);
  }
  std::inclusive_scan(input.floors.rbegin(), input.floors.rend(), input.floors.rbegin(), std::ranges::min);
  input.is_damaged = !reader->damage.empty();
  if (input.is_damaged) check.warn("path", about_input(number, reader->damage));
  return {.latest_count = decoder.progress.latest_count};
}

std::optional<SourceInfo> HitTables::survey(u64 inputs, bool in_series, const std::string& key, Checker& check) {
  std::optional<StreamInfo> described = keys_.describe(inputs, check);
  if (!described) return std::nullopt;
  stream_ = std::move(*described);
  HitProgress ended;
  for (u64 number = 0; number < inputs && check.clean(); ++number) {
    try {
      ended = survey_input(number, in_series ? ended : HitProgress{}, check);
    } catch (const InputError& error) {
      check.refuse(key, about_input(number, error.what()));
    }
  }
  if (check.clean() && end_ == 0) check.refuse(key, "there are no hits, so there is nothing to search");
  stream_.axes[0].length = end_;
  return check.clean() ? std::optional(SourceInfo{.stream = stream_}) : std::nullopt;
}

// Inputs are opened only when their turn comes, since a long list of files would run out of descriptors.
void HitTables::produce(BlockWriter& writer) {
  using Turn = std::pair<u64, u64>;  // the earliest tick that an input has left, and its number
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns;
  for (u64 number = 0; number < inputs_.size(); ++number) {
    if (!inputs_[number].floors.empty()) turns.emplace(inputs_[number].floors[0], number);
    if (inputs_[number].is_damaged) writer.incident("damaged_files", "");
  }
  std::vector<std::optional<Cursor>> cursors(inputs_.size());
  HitMerger merger(*stream_.table, writer);
  while (!turns.empty() && !writer.stopping()) {
    const u64 number = turns.top().second;
    turns.pop();
    try {
      if (!cursors[number]) cursors[number].emplace(*this, number);
      const std::optional<u64> floor = cursors[number]->add_batch(merger, writer);
      floor ? turns.emplace(*floor, number) : cursors[number].reset();
    } catch (const InputError& error) {
      throw InputError(about_input(number, error.what()));
    }
    merger.release_before(turns.empty() ? kUnbounded : turns.top().first, Clock::now());
  }
}

}  // namespace sluice
