#pragma once

#include "sluice/pipeline/component.hpp"
#include "sluice/pipeline/stream.hpp"

namespace sluice {

class BlockWriter;

struct SourceInfo {
  StreamInfo stream;
  std::string format;
  bool live = false;   // frames come on their own schedule: their waiting counts as latency, and they may be shed
  u64 lent_bytes = 0;  // memory that it will hold and lend; the ring then needs none of its own
};

class Source : public Component {
 public:
  // Reads what it must to describe the stream, and changes nothing. Gives nothing after a mistake.
  virtual std::optional<SourceInfo> plan(Checker& check) = 0;
  // Claims sockets, files and memory. An InputError from it refuses the run, so it destroys nothing yet.
  virtual void open(Device& /*consumer*/) {}
  // Runs on its own thread until the data ends or `writer.stopping()`.
  virtual void produce(BlockWriter& writer) = 0;
};

}  // namespace sluice
