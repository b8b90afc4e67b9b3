// Gives a recording's frames as the live source did, and hands on each change where it was made.
#pragma once

#include "sluice/pipeline/block_writer.hpp"
#include "sluice/stages/recording/player.hpp"
#include "sluice/stages/sources/stream_labels.hpp"

namespace sluice {

class ReplaySource final : public Source {
 public:
  struct Options {
    std::optional<double> speed;  // by default flat out
    std::optional<Quantity> from;
    std::optional<Quantity> to;
    std::optional<u64> restarts;  // picks the numbering that frames and times are in
  };

  ReplaySource(const recording::RecordFile& file, Options options) : file_(file), options_(std::move(options)) {}

  void declare(Parameters& parameters) override { labels_.declare(parameters); }
  // Throws an InputError for a range that does not suit.
  std::optional<SourceInfo> plan(Checker& check) override;
  u64 preview(std::span<std::byte> frames) override;
  void produce(BlockWriter& writer) override;

  // On the source's thread, with nothing in flight.
  std::function<void(const recording::StoredChange&)> on_change;

 private:
  // A place in the recording, by frame and by arrival.
  struct Bound {
    Position position;
    u64 arrival_ns = 0;
  };

  void plan_range(const Axis& time);
  static void narrow(Bound& bound, const Quantity& typed, const std::string& option, const Axis& time, u64 restarts);
  [[nodiscard]] bool is_past_range(const Position& at, u64 arrival_ns) const {
    return at >= to_.position || arrival_ns >= to_.arrival_ns;
  }
  void play_frames(recording::Player& player, BlockWriter& writer, Crew& readers);
  void catch_up(recording::Player& player, BlockWriter& writer);
  // Nothing, after a short sleep, if they are not yet due.
  std::optional<Clock::time_point> arrival_of(u64 recorded_ns, BlockWriter& writer);

  const recording::RecordFile& file_;
  Options options_;
  Bound from_;
  Bound to_{{kUnbounded, kUnbounded}, kUnbounded};
  u64 first_offset_ = recording::kOpeningBytes;
  StreamLabels labels_;

  std::vector<FrameLabel> frame_labels_;
  u64 applied_setting_ = 0;
  bool has_played_ = false;
  std::optional<Clock::time_point> zero_;  // when the recording's clock read 0
  Clock::time_point awake_since_;
};

}  // namespace sluice
