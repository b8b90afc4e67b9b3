// The program `sluice-farm`, of which a launcher starts one copy for each rank.
#include "sluice/tools/cli/console.hpp"
#include "sluice/tools/cli/program.hpp"
#include "sluice/tools/cli/signals.hpp"
#include "sluice/tools/cli/summary.hpp"
#include "sluice/tools/farm/farm.hpp"
#include "sluice/tools/farm/gpu_binding.hpp"

namespace sluice {
namespace {

// The arguments that every rank must share: all but --device, --block and --set run.KEY=VALUE.
std::vector<std::string> shared_among(std::span<const std::string> arguments) {
  std::vector<std::string> shared;
  for (size_t at = 0; at < arguments.size(); ++at) {
    std::string option = arguments[at];
    if ((option == "--device" || option == "--block" || option == "--set") && at + 1 < arguments.size())
      option += "=" + arguments[++at];
    if (!option.starts_with("--device=") && !option.starts_with("--block=") && !option.starts_with("--set=run."))
      shared.push_back(std::move(option));
  }
  return shared;
}

class FarmProgram final : public Program {
 public:
  FarmProgram(farm::Farm& farm, std::vector<std::string> arguments) : farm_(farm), arguments_(std::move(arguments)) {}

  [[nodiscard]] std::string name() const override { return "sluice-farm"; }
  [[nodiscard]] bool offers(std::string_view command) const override {
    return command == "run" || command == "check" || command == "tune";
  }

  int run(const PipelineArguments& arguments) override { return lead(arguments, /*is_only_checked=*/false); }
  int check(const PipelineArguments& arguments) override { return lead(arguments, /*is_only_checked=*/true); }
  int with_runner(const Overrides& own, const std::function<int(Runner&)>& command) override {
    return join(own) ? command(farm_) : kExitDone;
  }

 private:
  // Returns true on the leader at once, and false on the other ranks when their work is done.
  bool join(const Overrides& own) {
    std::string gpu = own.device == "cpu" ? "" : farm::take_local_gpu();
    catch_signals(/*user_signal_too=*/true);
    if (farm_.join(shared_among(arguments_), std::move(gpu), own)) return true;
    drain_on_signal();
    farm_.work(own, signal_came);
    return false;
  }

  int lead(const PipelineArguments& arguments, bool is_only_checked) {
    int status = kExitDone;
    if (!join(arguments.overrides)) return status;
    farm_.lead({load_draft(arguments.path, arguments.overrides), arguments.checkpoint, arguments.checkpoint_period,
                [&](PipelineSpec& spec) { arguments.claim_report(spec.findings.files); }, is_only_checked},
               [&](Plan& plan, const FarmReport& farm, const auto& complete) {
                 if (is_only_checked) return print_out(format_farm(farm, /*has_run=*/false));
                 status = run_to_end(plan, arguments, {}, complete);
               });
    return status;
  }

  farm::Farm& farm_;
  std::vector<std::string> arguments_;
};

}  // namespace
}  // namespace sluice

int main(int argc, char** argv) {
  sluice::farm::Farm farm;
  sluice::FarmProgram program(farm, {argv + 1, argv + argc});
  const int status = sluice::run_command_line(argc, argv, program);
  farm.leave(status);
  return status;
}
