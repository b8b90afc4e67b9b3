#include "sluice/tools/replay/replay_source.hpp"

#include <fmt/format.h>

#include <cmath>
#include <thread>

#include <utility>
#include "sluice/stages/sources/reading_threads.hpp"

namespace sluice {

using recording::Player;
using recording::Record;

ReplaySource::ReplaySource(const recording::RecordFile& file, const Options& options)
    : file_(file), speed_(options.speed) {
  const auto first = file.first_from(file.find([](const Record& record) { return record.end() > Position{}; }));
  const u64 restarts = options.restarts.value_or(first ? first->first.restarts : 0);
  if (options.restarts) {
    from_ = {{restarts, 0}};
    to_ = Bound{{restarts, kUnbounded}};
  }
  if (options.from) from_ = bound_of(*options.from, "--from", restarts);
  if (options.to) to_ = bound_of(*options.to, "--to", restarts);
  first_offset_ = recording::kOpeningBytes;
  if (!options.from && !to_) return;

  first_offset_ = file.find(
      [&](const Record& record) { return record.end() > from_.position && record.arrival_ns >= from_.arrival_ns; });
  std::optional<Record> start = file.first_from(first_offset_);
  while (start && start->frames == 0) start = file.first_from(start->next_offset());
  if (start && !(to_ && to_->is_reached(std::max(start->first, from_.position), start->arrival_ns))) return;
  const Record last = file.last();
  throw InputError(
      fmt::format("no recorded frames lie in that range. The recording ends before frame {}{}, {} after it began",
                  last.end().frame, last.first.restarts == 0 ? "" : fmt::format(" of restart {}", last.first.restarts),
                  format_duration(Duration(last.arrival_ns))));
}

ReplaySource::Bound ReplaySource::bound_of(const Quantity& typed, const std::string& option, u64 restarts) const {
  const auto whole = [](long double number) { return static_cast<u64>(std::clamp(std::ceil(number), 0.0L, 0x1p63L)); };
  if (typed.unit.empty()) {
    if (typed.number < 0 || typed.number != std::floor(typed.number))
      throw InputError({option}, "expected a frame number, or a time with its unit");
    return {{restarts, whole(typed.number)}};
  }
  const std::optional<long double> seconds = convert_to(typed, "s");
  if (!seconds) throw InputError({option}, fmt::format("'{}' is not a unit of time", typed.unit));
  const std::optional<Coordinate> time = file_.description().stream.axes[0].coordinate_in("s");
  if (!time) return {.arrival_ns = whole(*seconds * 1e9L)};
  return {{restarts, whole(snap_to_whole((*seconds - time->start) / time->step))}};
}

std::optional<SourceInfo> ReplaySource::plan(Checker& check) {
  // With the length that the live run knew, since stages plan by it.
  SourceInfo info{.stream = file_.description().stream, .format = "recording", .live = speed_.has_value()};
  return labels_.apply(info.stream, check) ? std::optional(info) : std::nullopt;
}

u64 ReplaySource::preview(std::span<std::byte> frames) {
  Player player(file_, [](const std::string& /*cause*/, const std::string& /*warning*/) {}, first_offset_);
  while (player.record() != nullptr && player.record()->frames == 0) player.next_record();
  return player.record() == nullptr ? 0 : player.read(frames, frame_labels_, lone_thread());
}

void ReplaySource::produce(BlockWriter& writer) {
  ThreadPool readers = reading_threads(writer);
  Player player(
      file_, [&](const std::string& cause, const std::string& warning) { writer.incident_each_time(cause, warning); },
      first_offset_);
  while (const Record* record = player.record()) {
    if (writer.stopping()) return;
    if (player.position() < from_.position) {
      player.skip(record->first.restarts == from_.position.restarts ? from_.position.frame - player.position().frame
                                                                    : kUnbounded);
      continue;
    }
    if (to_ && to_->is_reached(player.position(), record->arrival_ns)) return;
    catch_up(player, writer);
    if (record->frames != 0 && player.position() >= writer.position()) {
      play_frames(player, writer, readers);
      continue;
    }
    if (record->kind == recording::Kind::end && record->first > writer.position()) writer.jump_to(record->first, false);
    player.next_record();
  }
}

// Each record points to the settings that hold for it, so neither a seek nor damage hides that they changed.
void ReplaySource::catch_up(Player& player, BlockWriter& writer) {
  const u64 offset = player.record()->latest_setting;
  if (std::exchange(applied_setting_, offset) == offset) return;
  const std::optional<Record> record = file_.at(offset);
  const std::optional<std::string> text = record ? file_.text_of(*record) : std::nullopt;
  if (!text) {
    return writer.incident_each_time(
        "lost_changes", fmt::format("the change at byte {} is damaged, so candidates from frame {} to the next change "
                                    "may differ from the live run's",
                                    offset, player.position().frame));
  }
  writer.wait_until_drained();
  on_change(recording::StoredChange::from_json(*text));
}

std::optional<Clock::time_point> ReplaySource::arrival_of(u64 recorded_ns, BlockWriter& writer) {
  const Clock::time_point now = Clock::now();
  if (!speed_) return now;
  const Duration since_zero(static_cast<i64>(std::min(static_cast<double>(recorded_ns) / *speed_, 0x1p61)));
  if (!zero_) zero_ = now - since_zero;
  // A backlog counts as waiting, but this thread's own waking does not.
  if (*zero_ + since_zero <= now) return std::max(*zero_ + since_zero, awake_since_);
  std::this_thread::sleep_until(std::min(*zero_ + since_zero, now + writer.idle()));
  awake_since_ = Clock::now();
  return std::nullopt;
}

void ReplaySource::play_frames(Player& player, BlockWriter& writer, Crew& readers) {
  const u64 recorded_ns = player.record()->arrival_ns;
  const std::optional<Clock::time_point> arrival = arrival_of(recorded_ns, writer);
  if (!arrival) return;
  const u64 gap = player.position().frame - writer.next_frame();
  if (!has_played_ && player.position().restarts == writer.position().restarts && player.damage_could_hold(gap))
    writer.lose(gap);
  writer.jump_to(player.position(), player.follows_drop());
  std::span<std::byte> room = writer.room();
  u64 latest_ns = speed_ ? recorded_ns : kUnbounded;
  if (to_ && to_->arrival_ns != 0) {
    latest_ns = std::min(latest_ns, to_->arrival_ns - 1);
  } else if (to_ && to_->position.restarts == writer.position().restarts) {
    const u64 bytes = saturating_mul(to_->position.frame - writer.next_frame(), writer.limits().frame_bytes);
    room = room.first(std::min<u64>(room.size(), bytes));
  }
  const u64 frames = player.read(room, frame_labels_, readers, latest_ns);
  writer.wrote(frames, *arrival, frame_labels_);
  has_played_ = has_played_ || frames != 0;
}

}  // namespace sluice
