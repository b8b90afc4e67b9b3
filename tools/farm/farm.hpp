// This process as one rank of a farm. The first rank leads and collects, and every rank works, the first too.
#pragma once

#include "sluice/tools/common/runner.hpp"
#include "sluice/tools/farm/mpi_transport.hpp"

namespace sluice::farm {

class Farm final : public Runner {
 public:
  struct Request {
    Draft draft;
    std::optional<std::string> checkpoint;
    Duration checkpoint_period{};
    std::function<void(PipelineSpec&)> claim_files;  // adds those that the caller will write
    bool is_only_checked = false;
  };

  // Starts MPI, and returns whether this rank leads. The ranks must agree on `shared_arguments`; `own` may differ.
  // `gpu` is from take_local_gpu(), or empty.
  bool join(std::vector<std::string> shared_arguments, std::string gpu, const Overrides& own);
  // On the other ranks: does the leader's jobs, until it leaves.
  void work(const Overrides& own, bool (*is_signalled)());

  // With the hooks that `complete` has added to, a run of the plan is the collector.
  using Use = std::function<void(Plan&, const FarmReport&, const std::function<RunHooks(RunHooks)>& complete)>;
  // On the leader: gets every rank ready for a pipeline, and then calls `use`, which may run the plan.
  void lead(Request request, const Use& use);
  Plan plan(PipelineSpec spec, const PlanOptions& options) override;
  Report execute(Plan& plan, const RunHooks& hooks) override;

  // Tells the workers to quit. If one does not answer, the launcher ends the whole job with this exit status.
  void leave(int status);

 private:
  enum class Inputs : std::uint8_t { shared, own, own_by_environment, own_yet_alike };

  Inputs inputs_of(Value draft, const PipelineSpec& spec);

  std::optional<MpiTransport> transport_;
  std::vector<Hello> hellos_;
  Duration wait_ = FarmSettings{}.wait;
  std::jthread worker_;  // on the first rank
};

}  // namespace sluice::farm
