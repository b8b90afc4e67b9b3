// Gathers a report's counts from the parts of a run.
#pragma once

#include "sluice/pipeline/block_writer.hpp"
#include "sluice/pipeline/control/report.hpp"
#include "sluice/pipeline/engine/executor.hpp"
#include "sluice/pipeline/events/publisher.hpp"

namespace sluice {

// The parts of a run that count things, and what a report makes of their counts. For any thread.
struct Reporting {
  const Plan& plan;
  const SourceCounts& source;
  const Ring& ring;
  const Executor& executor;
  const Publisher& publisher;

  [[nodiscard]] FrameCounts frames(bool ended) const;
  [[nodiscard]] Overload overload() const;
  [[nodiscard]] u64 filled_slots() const;
  [[nodiscard]] std::vector<StageReport> stages(bool ended) const;
};

}  // namespace sluice
