// Records a run's frames and changes, for the `record` sink.
#pragma once

#include <mutex>
#include <thread>
#include <variant>

#include "sluice/pipeline/frame_tap.hpp"
#include "sluice/pipeline/observations.hpp"
#include "sluice/pipeline/system/waiting.hpp"
#include "sluice/stages/recording/record_queue.hpp"
#include "sluice/stages/recording/record_writer.hpp"

namespace sluice::recording {

// Copies each block on the executor's thread, and writes it on its own.
class Recorder : Immovable {
 public:
  struct Setup {
    std::filesystem::path path;
    bool overwrite = false;
    StreamInfo source;
    bool live = false;  // a block is then left out if the buffer is full. Any other source waits for the disk.
    u64 block_frames = 0;
    u64 buffer_bytes = 0;
    std::shared_ptr<const Observations> observations;

    // Scaled rows are kept as the values that they stand for.
    [[nodiscard]] StreamInfo stored() const;
    [[nodiscard]] u64 record_frames() const;
    // The most that they take as records. For a list of hits, `frames` counts those.
    [[nodiscard]] u64 bytes_for(u64 frames) const;
  };

  Recorder(Setup setup, Control& control);
  ~Recorder() { stop(); }

  void begin(const std::string& description);
  void tap(const TappedBlock& tapped);
  void note(const Change& change);
  // Writes what is left, and is called after the last block.
  void finish();
  [[nodiscard]] std::map<std::string, u64> counts() const;

 private:
  struct NotedChange {
    u64 mark;  // of the queue
    Header header;
    std::variant<Change, std::shared_ptr<const Observation>> what;
  };

  [[nodiscard]] Header header_now(Kind kind) const;
  void note_observation(Position position);
  bool make_room(u64 bytes, u64 largest_record);
  void add_frames(const TappedBlock& tapped, u32 flags);
  void add_hits(const Block& block, u32 flags);
  void fill(Header& header, const Block& block) const;
  void work();
  // Returns the mark up to which frames come before any change that is still waiting.
  u64 write_changes();
  void stop();

  const Setup setup_;
  const u64 frame_bytes_;
  const u64 record_frames_;
  const u64 block_bytes_;
  const u64 record_bytes_;
  Control& control_;
  RecordQueue queue_;
  RecordWriter writer_;
  Doorbell records_added_;
  Doorbell room_made_;
  Counter too_slow_frames_;

  // The executor's.
  std::optional<Clock::time_point> start_;
  std::vector<Header*> unfilled_;
  Position end_;
  u64 latest_ns_ = 0;
  u64 next_serial_ = 0;
  std::shared_ptr<const Observation> noted_;

  std::mutex changes_mutex_;
  std::deque<NotedChange> changes_;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> finished_ = false;
  std::thread thread_;
};

}  // namespace sluice::recording
