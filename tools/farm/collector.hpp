// The first rank's part in one job, beside its work as a worker. It is an ordinary run, whose stages have their
// parallel parts elsewhere.
#pragma once

#include "sluice/pipeline/block_writer.hpp"
#include "sluice/pipeline/control/run.hpp"
#include "sluice/tools/farm/mpi_transport.hpp"
#include "sluice/tools/farm/roster.hpp"

namespace sluice::farm {

class Collector : Immovable {
 public:
  virtual ~Collector() = default;
  // In place of the source's, unless the plan's blocks have samples.
  virtual void produce(BlockWriter& /*writer*/) {}
  virtual std::unique_ptr<StageBackend> make_backend(Outbox& outbox, Control& control) = 0;
  // On any thread.
  virtual void amend(Report& /*report*/) const {}
};

// All of it must outlive the collector.
struct CollectorContext {
  MpiTransport& transport;
  Roster& roster;
  const Plan& plan;
  std::optional<u64> overlap;
};

class RangeLog;

// Without `seams`, it cuts anywhere. The log may be null.
std::unique_ptr<Collector> collect_ranges(const CollectorContext& context, std::optional<std::vector<u64>> seams,
                                          RangeLog* log);
std::unique_ptr<Collector> collect_deals(const CollectorContext& context);
std::unique_ptr<Collector> collect_own_inputs(const CollectorContext& context, bool is_live);

}  // namespace sluice::farm
