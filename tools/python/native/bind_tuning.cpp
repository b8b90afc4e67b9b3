#include "sluice/tools/cli/command.hpp"
#include "sluice/tools/cli/runner.hpp"
#include "sluice/tools/python/native/array_source.hpp"
#include "sluice/tools/python/native/bindings.hpp"
#include "sluice/tools/python/native/dlpack.hpp"
#include "sluice/tools/python/native/documents.hpp"
#include "sluice/tools/python/native/patience.hpp"

namespace sluice::python {
namespace {

using Arrays = std::map<std::string, const BorrowedArray*>;  // by the names that stand for them as inputs
using Options = std::map<std::string, std::vector<std::string>>;

class Interpreter final : public Runner {
 public:
  Interpreter(const NamedPipeline& pipeline, const Arrays& arrays, const std::atomic<bool>& interrupted)
      : pipeline_(pipeline), arrays_(arrays), interrupted_(interrupted) {}

  [[nodiscard]] PipelineText pipeline_text(const std::string& typed) const override {
    return pipeline_.text ? PipelineText{pipeline_.name, *pipeline_.text} : Runner::pipeline_text(typed);
  }

  Plan plan(PipelineSpec spec, const PlanOptions& options) override {
    const Value* paths = spec.source.typed.map.find("path");
    const auto array =
        paths != nullptr && paths->items.size() == 1 ? arrays_.find(paths->items[0].text) : arrays_.end();
    if (array != arrays_.end()) {
      Value document;
      document.set(spec.source.typed.map);
      forget_file(document, /*keeps_frame_keys=*/false);
      PipelineSpec own =
          read_spec(document, std::move(spec.findings), std::make_unique<ArraySource>(array->second->samples()));
      spec.source = std::move(own.source);
      spec.findings = std::move(own.findings);
    }
    return make_plan(std::move(spec), options);
  }

  Report execute(Plan& plan, const RunHooks& hooks) override {
    RunHooks watchful = hooks;
    watchful.keep_going = [&](const Progress& /*progress*/) { return !interrupted_; };
    Report report = run_plan(plan, watchful);
    if (interrupted_) throw std::runtime_error("interrupted");  // so that no table is made of part of the data
    return report;
  }

 private:
  const NamedPipeline& pipeline_;
  const Arrays& arrays_;
  const std::atomic<bool>& interrupted_;
};

void assign(const Command::Option& option, const std::vector<std::string>& values) {
  const auto assign_to = [&]<class T>(T* target) {
    if constexpr (std::is_same_v<T, bool>) {
      *target = true;
    } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
      *target = values;
    } else if constexpr (std::is_same_v<T, double>) {
      *target = std::stod(values.at(0));
    } else {
      *target = values.at(0);
    }
  };
  std::visit(assign_to, option.target);
}

// The command itself, so that there is one set of options and checks.
void run_tune(const NamedPipeline& pipeline, Options options, const Arrays& arrays) {
  std::erase_if(options, [](const auto& option) { return option.second.empty(); });
  options["PIPELINE"] = {pipeline.name};
  run_interruptibly([&](const std::atomic<bool>& interrupted) {
    Interpreter runner(pipeline, arrays, interrupted);
    const std::unique_ptr<Command> command = std::ranges::find(command_types(), "tune", &CommandType::name)->create();
    command->runner = &runner;
    for (const Command::Option& option : command->options()) {
      if (!options.contains(option.name)) {
        if (option.required) throw InputError(option.name + " is required");
      } else if (!option.needs.empty() && !options.contains(option.needs)) {
        throw InputError(option.name + " requires " + option.needs);
      } else {
        assign(option, options.at(option.name));
      }
    }
    command->run();
  });
}

}  // namespace

void bind_tuning(nb::module_& module) {
  module.def("tune", run_tune);
}

}  // namespace sluice::python
