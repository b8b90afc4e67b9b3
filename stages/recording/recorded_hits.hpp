// Gives the hits of a recording to a run.
#pragma once

#include "sluice/pipeline/block_writer.hpp"
#include "sluice/stages/recording/player.hpp"

namespace sluice::recording {

// The recorded stream, with the length that it turned out to have.
inline StreamInfo stream_as_input(const RecordFile& file) {
  const Record last = file.last();
  StreamInfo stream = file.description().stream;
  stream.axes[0].length = last.first.restarts == 0 ? last.end().frame : kUnbounded;
  stream.metadata["recorded"] = file.description().started;
  return stream;
}

// Writes the hits of the player's record, from its position up to `end`.
inline void play_record_of_hits(Player& player, BlockWriter& writer, Clock::time_point arrival, u64 end = kUnbounded) {
  std::vector<Number> rows;
  const u64 frames = player.read_hits(rows, end - player.position().frame);
  writer.wrote_rows(rows, player.stream().table->columns.size(), frames, arrival);
}

// All of them with their gaps, and nothing of the recorded pipeline.
inline void play_hits(const RecordFile& file, BlockWriter& writer) {
  if (const std::string faults = Player::faults_of(file); !faults.empty())
    writer.incident("damaged_files", "the recording is not whole: " + faults);
  Player player(file, [&](const std::string& cause, const std::string& warning) {
    writer.incident({cause, warning, 1, /*warns_each_time=*/true});
  });
  while (player.record() != nullptr && !writer.stopping()) {
    if (player.record()->frames == 0 || player.position() < writer.position()) {
      player.next_record();
      continue;
    }
    writer.jump_to(player.position(), player.follows_drop());
    play_record_of_hits(player, writer, Clock::now());
  }
  player.damage().fail_if_most();
}

}  // namespace sluice::recording
