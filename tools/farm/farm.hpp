#pragma once

#include "sluice/tools/cli/runner.hpp"
#include "sluice/tools/farm/farm_job.hpp"

namespace sluice::farm {

// This process as one rank of many. The first leads, and every rank works, the first too.
class Farm final : public Runner {
 public:
  explicit Farm(std::vector<std::string> arguments) : arguments_(std::move(arguments)) {}

  [[nodiscard]] std::string program() const override { return "sluice-farm"; }
  [[nodiscard]] bool offers(std::string_view command) const override {
    return command == "run" || command == "check" || command == "tune";
  }

  int run(const PipelineArguments& arguments) override { return lead(arguments, /*is_only_checked=*/false); }
  int check(const PipelineArguments& arguments) override { return lead(arguments, /*is_only_checked=*/true); }
  bool join(const Overrides& own) override;
  Plan plan(PipelineSpec spec, const PlanOptions& options) override;
  Report execute(Plan& plan, const RunHooks& hooks) override;

  // Once the command has ended. It does not return if a rank does not answer.
  void leave(int status);

 private:
  enum class Inputs : std::uint8_t { shared, own, own_by_environment, own_yet_alike };

  int lead(const PipelineArguments& arguments, bool is_only_checked);
  void meet_ranks();
  Inputs inputs_of(Value draft, const PipelineSpec& spec);

  std::vector<std::string> arguments_;
  std::optional<MpiTransport> post_;
  std::vector<Hello> hellos_;
  Duration wait_ = FarmSettings{}.wait;
  std::jthread worker_;  // on the first rank
};

}  // namespace sluice::farm
