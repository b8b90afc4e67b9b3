// Gives a recording's frames as the live source did, and hands on each change where it was made.
#pragma once

#include <fmt/format.h>

#include <cmath>
#include <thread>
#include <utility>

#include "sluice/pipeline/block_writer.hpp"
#include "sluice/stages/recording/recorded_hits.hpp"
#include "sluice/stages/sources/reading_threads.hpp"
#include "sluice/stages/sources/stream_labels.hpp"

namespace sluice {

class ReplaySource final : public Source {
 public:
  using Player = recording::Player;
  using Record = recording::Record;

  struct Options {
    std::optional<double> speed;  // by default flat out
    std::optional<Quantity> from;
    std::optional<Quantity> to;
    std::optional<u64> restarts;  // picks the numbering that frames and times are in
  };

  ReplaySource(const recording::RecordFile& file, Options options) : file_(file), options_(std::move(options)) {}

  void declare(Parameters& parameters) override { labels_.declare(parameters); }
  // Throws an InputError for a range that does not suit.
  std::optional<SourceInfo> plan(Checker& check) override {
    // With the length that the live run knew, since stages plan by it.
    SourceInfo info{.stream = file_.description().stream, .format = "recording", .live = options_.speed.has_value()};
    if (!labels_.apply(info.stream, check)) return std::nullopt;
    info.observations = file_.observations();
    plan_range(info.stream.axes[0]);
    const u64 end = file_.find([&](const Record& record) { return is_past_range(record.first, record.arrival_ns); });
    info.most_frames = saturating_sub(end, first_offset_) / info.stream.frame_bytes();
    return info;
  }

  u64 preview(std::span<std::byte> frames) override {
    Player player(file_, [](const std::string& /*cause*/, const std::string& /*warning*/) {}, first_offset_);
    while (player.record() != nullptr && player.record()->frames == 0) player.next_record();
    return player.record() == nullptr ? 0 : player.read(frames, frame_labels_, lone_thread());
  }

  void produce(BlockWriter& writer) override {
    if (const std::string faults = Player::faults_of(file_); !faults.empty())
      writer.incident("damaged_files", "the recording is not whole: " + faults);
    // Each reader takes two records of a block. More readers would only take cores from the search.
    const u64 block_bytes = writer.limits().block_frames * writer.limits().frame_bytes;
    ThreadPool readers = reading_threads(writer, ceil_div(block_bytes, 2 * recording::kUsualRecordBytes));
    Player player(
        file_,
        [&](const std::string& cause, const std::string& warning) {
          writer.incident({cause, warning, 1, /*warns_each_time=*/true});
        },
        first_offset_);
    while (const Record* record = player.record()) {
      if (writer.stopping()) return;
      if (player.position() < from_.position) {
        player.skip(record->first.restarts == from_.position.restarts ? from_.position.frame - player.position().frame
                                                                      : kUnbounded);
        continue;
      }
      if (is_past_range(player.position(), record->arrival_ns)) break;
      catch_up(player, writer);
      if (record->frames != 0 && player.position() >= writer.position()) {
        play_frames(player, writer, readers);
        continue;
      }
      if (record->kind == recording::Kind::end && record->first > writer.position())
        writer.jump_to(record->first, false);
      player.next_record();
    }
    player.damage().fail_if_most();
    if (has_lost_change_) throw InputError("a change is damaged, so these are not all the live run's candidates");
  }

  // On the source's thread, with nothing in flight.
  std::function<void(const recording::StoredChange&)> on_change;

 private:
  // A place in the recording, by frame and by arrival.
  struct Bound {
    Position position;
    u64 arrival_ns = 0;
  };

  void plan_range(const Axis& time) {
    const auto first = file_.first_from(file_.find([](const Record& record) { return record.end() > Position{}; }));
    const u64 restarts = options_.restarts.value_or(first ? first->first.restarts : 0);
    if (options_.restarts) {
      from_.position = {restarts, 0};
      to_.position = {restarts, kUnbounded};
    }
    if (options_.from) narrow(from_, *options_.from, "--from", time, restarts);
    if (options_.to) narrow(to_, *options_.to, "--to", time, restarts);
    if (!options_.from && !options_.to && !options_.restarts) return;

    first_offset_ = file_.find(
        [&](const Record& record) { return record.end() > from_.position && record.arrival_ns >= from_.arrival_ns; });
    std::optional<Record> start = file_.first_from(first_offset_);
    while (start && start->frames == 0) start = file_.first_from(start->next_offset());
    if (start && !is_past_range(std::max(start->first, from_.position), start->arrival_ns)) return;
    const Record last = file_.last();
    throw InputError(fmt::format(
        "no recorded frames lie in that range. The recording ends before frame {}{}, {} after it began",
        last.end().frame, last.first.restarts == 0 ? "" : fmt::format(" of restart {}", last.first.restarts),
        format_duration(Duration(last.arrival_ns))));
  }

  static void narrow(Bound& bound, const Quantity& typed, const std::string& option, const Axis& time, u64 restarts) {
    const auto whole = [](long double number) {
      return static_cast<u64>(std::clamp(std::ceil(number), 0.0L, 0x1p63L));
    };
    if (typed.unit.empty()) {
      if (typed.number < 0 || typed.number != std::floor(typed.number))
        throw InputError({option}, "expected a frame number, or a time with its unit");
      bound.position = {restarts, whole(typed.number)};
      return;
    }
    const std::optional<long double> seconds = convert_to(typed, "s");
    if (!seconds) throw InputError({option}, fmt::format("'{}' is not a unit of time", typed.unit));
    if (const std::optional<Coordinate> clock = time.coordinate_in("s")) {
      bound.position = {restarts, whole(snap_to_whole((*seconds - clock->start) / clock->step))};
    } else {
      bound.arrival_ns = whole(*seconds * 1e9L);
    }
  }

  [[nodiscard]] bool is_past_range(const Position& at, u64 arrival_ns) const {
    return at >= to_.position || arrival_ns >= to_.arrival_ns;
  }
  void play_frames(Player& player, BlockWriter& writer, Crew& readers) {
    const u64 recorded_ns = player.record()->arrival_ns;
    const std::optional<Clock::time_point> arrival = arrival_of(recorded_ns, writer);
    if (!arrival) return;
    const u64 gap = player.position().frame - writer.next_frame();
    if (!has_played_ && player.position().restarts == writer.position().restarts && player.damage_could_hold(gap))
      writer.lose(gap);
    writer.jump_to(player.position(), player.follows_drop());
    if (player.stream().table) {
      const bool ends_here = to_.position.restarts == writer.position().restarts;
      recording::play_record_of_hits(player, writer, *arrival, ends_here ? to_.position.frame : kUnbounded);
      return;
    }
    // A block ends where every reader has had as many whole records, so that none waits for the rest.
    std::span<std::byte> room = writer.room();
    const u64 round = player.record()->frames * writer.limits().frame_bytes * readers.threads();
    const u64 spare = room.size() > round ? room.size() % round : 0;
    room = room.first(room.size() - spare);
    const u64 latest_ns = std::min(options_.speed ? recorded_ns : kUnbounded, to_.arrival_ns - 1);
    if (to_.position.restarts == writer.position().restarts) {
      const u64 bytes = saturating_mul(to_.position.frame - writer.next_frame(), writer.limits().frame_bytes);
      room = room.first(std::min<u64>(room.size(), bytes));
    }
    const u64 frames = player.read(room, frame_labels_, readers, latest_ns);
    writer.wrote(frames, *arrival, frame_labels_);
    if (spare != 0 && room.size() - (frames * writer.limits().frame_bytes) < round / readers.threads()) writer.commit();
    has_played_ = has_played_ || frames != 0;
  }

  // Each record points to the settings that hold for it, so neither a seek nor damage hides that they changed.
  void catch_up(Player& player, BlockWriter& writer) {
    const u64 offset = player.record()->latest_setting;
    if (std::exchange(applied_setting_, offset) == offset) return;
    const std::optional<Record> record = file_.at(offset);
    const std::optional<std::string> text = record ? file_.checked_text(*record) : std::nullopt;
    if (!text) {
      has_lost_change_ = true;
      return writer.incident(
          {"lost_changes",
           fmt::format("the change at byte {} is damaged, so candidates from frame {} to the next change "
                       "may differ from the live run's",
                       offset, player.position().frame),
           1, /*warns_each_time=*/true});
    }
    writer.wait_until_drained();
    on_change(recording::StoredChange::from_json(*text));
  }

  // Nothing, after a short sleep, if they are not yet due.
  std::optional<Clock::time_point> arrival_of(u64 recorded_ns, BlockWriter& writer) {
    const Clock::time_point now = Clock::now();
    if (!options_.speed) return now;
    const Duration since_zero(static_cast<i64>(std::min(static_cast<double>(recorded_ns) / *options_.speed, 0x1p61)));
    if (!zero_) zero_ = now - since_zero;
    // A backlog counts as waiting, but this thread's own waking does not.
    if (*zero_ + since_zero <= now) return std::max(*zero_ + since_zero, awake_since_);
    std::this_thread::sleep_until(std::min(*zero_ + since_zero, now + writer.idle()));
    awake_since_ = Clock::now();
    return std::nullopt;
  }

  const recording::RecordFile& file_;
  Options options_;
  Bound from_;
  Bound to_{{kUnbounded, kUnbounded}, kUnbounded};
  u64 first_offset_ = recording::kOpeningBytes;
  StreamLabels labels_;

  std::vector<FrameLabel> frame_labels_;
  u64 applied_setting_ = 0;
  bool has_played_ = false;
  bool has_lost_change_ = false;
  std::optional<Clock::time_point> zero_;  // when the recording's clock read 0
  Clock::time_point awake_since_;
};

}  // namespace sluice
