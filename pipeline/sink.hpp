// What a sink implements: where candidates go.
#pragma once

#include <map>

#include "sluice/pipeline/candidate.hpp"
#include "sluice/pipeline/change.hpp"
#include "sluice/pipeline/component.hpp"
#include "sluice/pipeline/control.hpp"

namespace sluice {

class Archive;
class FrameTap;

struct SinkReport {
  std::string type;
  std::string destination;
  u64 delivered = 0;
  std::map<std::string, u64> undelivered;  // by cause
  std::map<std::string, u64> counts;       // of anything else that it does
};

// From begin() on, a sink runs on the publishing thread. An exception from any of its functions fails the run.
class Sink : public Component {
 public:
  virtual void plan(Checker& check) = 0;
  // Called before accept(), for a sink that describes the instrument.
  virtual void note_source(const StreamInfo& /*stream*/) {}
  // Called for each stage that publishes, once the stages are free of mistakes. Throws an InputError to refuse it.
  virtual void accept(const Schema& /*schema*/) const {}
  // Whether another program fixes its columns, which leaves none for a farm's rank.
  [[nodiscard]] virtual bool has_fixed_columns() const { return false; }
  // The part of it that is to see the source's frames, if any.
  [[nodiscard]] virtual FrameTap* frame_tap() { return nullptr; }
  // Claims its destination. An InputError from any component's open() refuses the run, so it destroys nothing yet.
  virtual void open(const Catalog& catalog, Control& control) = 0;
  // The run is going ahead. The source starts once every sink has returned.
  virtual void begin() {}
  // Candidates come in output order.
  virtual void write(const CandidateBatch& batch) = 0;
  // Called after each round of writes, and every 100 ms while no candidates come.
  virtual void idle(u64 /*decided_before*/) {}
  // Comes after every candidate that is decided before the change's frame.
  virtual void announce(const Change& /*change*/) {}
  virtual void finish(u64 decided_before) = 0;
  // Whether it can take back what it was given after a checkpoint. It may be asked after plan().
  [[nodiscard]] virtual bool can_resume() const { return false; }
  // Saving makes all that it was given durable. Loading comes between open() and begin(), and may refuse the run.
  virtual void keep(Archive& /*state*/) {}
  // Called a few times a second, and at the end.
  [[nodiscard]] virtual SinkReport report() const = 0;
};

}  // namespace sluice
