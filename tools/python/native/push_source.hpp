// The live source of a run to which Python pushes arrays.
#pragma once

#include <boost/algorithm/string/join.hpp>
#include <condition_variable>

#include "sluice/pipeline/source.hpp"
#include "sluice/stages/sources/frame_keys.hpp"
#include "sluice/tools/python/native/samples.hpp"

namespace sluice::python {

// Hands arrays from a caller to the source's thread, one at a time.
class PushSlot : Immovable {
 public:
  struct PushedArray {
    Samples samples;
    std::optional<u64> first;  // its first frame's number, if it does not simply follow
    Clock::time_point arrival = Clock::now();
  };

  // For the caller. The array must last until it is no longer waiting. Throws an InputError.
  void offer(const PushedArray& pushed);
  [[nodiscard]] bool wait_until_taken(Duration timeout);
  // Waits only for a copy that is under way. Returns whether all of the array had been taken.
  bool withdraw();
  // No more will come.
  void close();

  // For the source: until the slot is closed or the run stops.
  void drain_into(BlockWriter& writer);

 private:
  bool await_pushed(BlockWriter& writer);
  void copy_some(const PushedArray& pushed, std::span<std::byte> room, BlockWriter& writer);

  std::mutex mutex_;
  std::condition_variable changed_;
  const PushedArray* waiting_ = nullptr;
  u64 taken_ = 0;  // of its frames
  u64 next_frame_ = 0;
  bool is_closed_ = false;
  std::unique_ptr<Queue> downloads_;
};

class PushSource final : public Source {
 public:
  explicit PushSource(PushSlot& slot) : slot_(slot) {}

  void declare(Parameters& parameters) override {
    keys_.declare(parameters);
    parameters.add("columns", columns_, "Those that Python takes from the data frames that are pushed.");
  }
  std::optional<SourceInfo> plan(Checker& check) override {
    std::optional<StreamInfo> stream = keys_.describe(check);
    if (stream && !columns_.empty()) stream->metadata["columns"] = boost::join(columns_, ", ");
    return stream ? std::optional(SourceInfo{.stream = *stream, .format = "push", .live = true}) : std::nullopt;
  }
  void produce(BlockWriter& writer) override { slot_.drain_into(writer); }

 private:
  PushSlot& slot_;
  FrameKeys keys_;
  OneOrMore<std::string> columns_;
};

}  // namespace sluice::python
