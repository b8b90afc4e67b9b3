// Lets several processes each read their own ranges of one source.
#pragma once

#include <string>

#include "sluice/kernels/portable.hpp"

namespace sluice {

// Something wrong with the input. See BlockWriter::incident.
struct Incident {
  std::string cause;
  std::string warning;
  u64 times = 1;
  bool warns_each_time = false;
};

// Says which parts of a source this process is to read, where several read the same one. It is used on the source's
// thread. A *place* counts the frames from the start of the stream, missing ones too, whatever their numbers.
class ReadSchedule {
 public:
  struct ReadRange {
    u64 frames;  // a block ends after them
    bool is_wanted;
  };

  // What lies ahead of this place, given where the latest frames ended. It may wait.
  virtual ReadRange range_from(u64 place, u64 written_end) = 0;
  // In place of counting it.
  virtual void note(u64 place, Incident incident) = 0;

 protected:
  ~ReadSchedule() = default;
};

}  // namespace sluice
