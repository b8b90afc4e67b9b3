// What a source implements.
#pragma once

#include "sluice/pipeline/component.hpp"
#include "sluice/pipeline/stream.hpp"

namespace sluice {

class BlockWriter;
class Observations;

enum class OnOverload : std::uint8_t { hold, drop_newest, drop_oldest };
constexpr auto enum_names(OnOverload /*tag*/) {
  return std::array<std::string_view, 3>{"hold", "drop_newest", "drop_oldest"};
}

struct SourceInfo {
  StreamInfo stream;
  std::string format;
  bool live = false;   // frames come on their own schedule: their waiting counts as latency, and they may be shed
  u64 lent_bytes = 0;  // memory that it will hold and lend; the ring then needs none of its own
  bool lends_on_device = false;
  std::optional<double> frames_per_second;    // a live source's, if it knows
  OnOverload on_overload = OnOverload::hold;  // unless the pipeline says otherwise
  // Another process would get the same frames from it. It writes only into room(), and has no other effect.
  bool can_be_read_again = false;
  std::vector<u64> seams{};  // the places at which its second and later files begin: see ReadSchedule
  bool has_samples = true;   // or else its blocks only stand for frames that other processes hold
  // For `device: auto`, where it will give far fewer frames than its stream is long, as a recording may.
  u64 most_frames = kUnbounded;
  bool is_pipe = false;  // its frames wait for the trigger, but come only once
  // A source that learns of new observations as it runs makes this, and adds to it. Otherwise the planner does.
  std::shared_ptr<Observations> observations{};
};

class Source : public Component {
 public:
  // Reads what it must to describe the stream, and changes nothing. Gives nothing after a mistake.
  virtual std::optional<SourceInfo> plan(Checker& check) = 0;
  // Copies its first frames without consuming them, if it can, for `device: auto` to measure with. Returns how many.
  virtual u64 preview(std::span<std::byte> /*frames*/) { return 0; }
  // Claims sockets, files and memory. An InputError from it refuses the run, so it destroys nothing yet.
  virtual void open(Device& /*consumer*/) {}
  // Runs on its own thread until the data ends or `writer.stopping()`.
  virtual void produce(BlockWriter& writer) = 0;
};

}  // namespace sluice
