#include <CLI/CLI.hpp>
#include <csignal>

#include "sluice/pipeline/plugins/plugins.hpp"
#include "sluice/tools/bench/bench.hpp"
#include "sluice/tools/cli/command.hpp"
#include "sluice/tools/cli/console.hpp"
#include "sluice/tools/cli/venue.hpp"

namespace sluice {
namespace {

class CommandLine {
 public:
  explicit CommandLine(Venue& venue) : venue_(venue) {
    app_.set_version_flag("--version", venue.program() + " " SLUICE_VERSION + (kWithCuda ? "" : " (CPU only)"));
    add_pipeline_options(add("run", "Run a pipeline", [&] { return venue_.run(pipeline_); }));
    add_pipeline_options(
        add("check", "Validate a pipeline, and show how it would run", [&] { return venue_.check(pipeline_); }));

    CLI::App& stages = add("stages", "Show the reference of sources, stages and sinks",
                           [&] { return stages_command(first_, markdown_); });
    stages.add_option("TYPE", first_, "One type, or `run` or `farm` for those settings");
    stages.add_flag("--markdown", markdown_, "Print the whole reference as Markdown");
    add_plugin_option(stages);

    add_file_options(
        add("info", "Show a file's format, axes, sample type and metadata", [&] { return info_command(file_); }));
    CLI::App& convert = add("convert", "Write a file's samples as the pipeline would see them",
                            [&] { return convert_command(file_, first_); });
    add_file_options(convert);
    convert.add_option("OUT.npy", first_, "The NumPy file to write")->required();

    CLI::App& diff =
        add("diff", "Compare two files of candidates", [&] { return diff_command(first_, second_, tolerance_); });
    diff.add_option("A.jsonl", first_)->required();
    diff.add_option("B.jsonl", second_)->required();
    diff.add_option("--tolerance", tolerance_, "The share by which measured floats may differ, as in 1e-4");

    CLI::App& bench = add("bench", "Measure this machine's limits, and Sluice against them",
                          [&] { return first_.empty() ? bench::bench_command(bench_) : bench::time_messages(first_); });
    bench.add_option("--only", bench_.only, "A figure, or the start of its name, as in latency or throughput.host")
        ->type_name("NAME");
    bench.add_option("--set", bench_.settings, "Change a key of `run` in every pipeline")->type_name("run.KEY=VALUE");
    bench.add_option("--json", bench_.json, "Write the figures here too")->type_name("FILE");
    bench.add_option("--peers", bench_.peers, "What tools/peers.py measured, for the targets that depend on it")
        ->type_name("FILE");
    bench
        .add_option("--work-units", bench_.work_units, "SETI@home's test units, to analyse in place of simulated noise")
        ->type_name("FOLDER");
    bench.add_option("--studies", bench_.studies, "SaTScan's sample data, for the New Mexico study")
        ->type_name("FOLDER");
    bench.add_flag("--quick", bench_.quick, "Check the results on small inputs");
    bench.add_option("--time-messages", first_)->group("");  // how it starts its own subscriber
    for (const CommandType& type : command_types()) add_registered(type);
    app_.require_subcommand(0, 1);
    std::erase_if(names_, [&](const std::string& name) {
      return !venue.offers(name) && app_.remove_subcommand(app_.get_subcommand(name));
    });
  }

  int run(int argc, char** argv) {
    if (argc > 1 && argv[1][0] != '-' && std::ranges::find(names_, argv[1]) == names_.end()) {
      throw InputError(unknown_name("command", argv[1], names_));
    }
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? kExitDone : kExitBadInput;
    }
    load_plugins(plugins_);
    if (chosen_) return chosen_();
    std::cerr << app_.help();
    return kExitBadInput;
  }

 private:
  CLI::App& add(const std::string& name, const std::string& help, const std::function<int()>& command) {
    names_.push_back(name);
    return *app_.add_subcommand(name, help)->callback([this, command] { chosen_ = command; });
  }

  void add_registered(const CommandType& type) {
    const std::shared_ptr<Command> command = type.create();
    command->venue = &venue_;
    CLI::App& app = add(type.name, type.help, [command] { return command->run(); });
    for (const Command::Option& option : command->options()) {
      const auto bind = [&]<class T>(T* target) {
        if constexpr (std::is_same_v<T, bool>) return app.add_flag(option.name, *target, option.help);
        return app.add_option(option.name, *target, option.help)->type_name(option.type_name);
      };
      CLI::Option* added = std::visit(bind, option.target)->required(option.required);
      if (option.name.starts_with('-')) added->allow_extra_args(false);
    }
  }

  void add_pipeline_options(CLI::App& command) {
    Overrides& overrides = pipeline_.overrides;
    command.add_option("PIPELINE", pipeline_.path, "The pipeline's YAML file")->required();
    command
        .add_option("--input", overrides.inputs, "Read this file in place of the source; several follow one another")
        ->type_name("PATH")
        ->allow_extra_args(false);
    command
        .add_option("--output", overrides.output, "Write JSON Lines here in place of the sinks; - is standard output")
        ->type_name("FILE");
    command.add_option("--report", pipeline_.report, "Write counts and latencies here as JSON")->type_name("FILE");
    command.add_option("--record", overrides.record, "Keep the stream and every change here, for `sluice replay`")
        ->type_name("PATH");
    CLI::Option* checkpoint =
        command.add_option("--checkpoint", pipeline_.checkpoint, "Save progress here, and resume from it if it exists")
            ->type_name("PATH");
    command.add_option("--checkpoint-every", pipeline_.checkpoint_period, "How often; by default 1 s")
        ->type_name("TIME")
        ->needs(checkpoint);
    command.add_option("--device", overrides.device, "Where to run")->type_name("auto|cpu|gpu|hybrid");
    command.add_option("--block", overrides.block, "The most frames in a block")->type_name("FRAMES");
    command.add_option("--set", overrides.settings, "Change a key of a stage, `source` or `run`")
        ->type_name("NAME.KEY=VALUE")
        ->allow_extra_args(false);
    command.add_option("--monitor", overrides.monitor, "Serve the page, /metrics and /healthz here")
        ->type_name("HOST:PORT");
    command.add_option("--control", overrides.control, "Listen for `sluice control` here")->type_name("ADDRESS");
    command.add_flag("--quiet", pipeline_.quiet, "Show no progress bar and no summary");
  }

  void add_file_options(CLI::App& command) {
    command.add_option("FILE", file_.path, "The file to read")->required();
    command.add_option("--set", file_.settings, "A key of the file source, as in dtype=int16 or columns=counts")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false);
    add_plugin_option(command);
  }

  void add_plugin_option(CLI::App& command) {
    command.add_option("--plugin", plugins_, "Load this plug-in first")
        ->type_name("NAME|PATH")
        ->allow_extra_args(false);
  }

  Venue& venue_;
  CLI::App app_{"Sluice: a real-time streaming trigger", venue_.program()};
  std::vector<std::string> names_;
  std::function<int()> chosen_;
  PipelineArguments pipeline_;
  FileArguments file_;
  bench::Options bench_;
  std::vector<std::string> plugins_;
  std::string first_;
  std::string second_;
  double tolerance_ = 0;
  bool markdown_ = false;
};

}  // namespace

int run_command_line(int argc, char** argv, Venue& venue) {
  std::signal(SIGPIPE, SIG_IGN);  // a closed pipe is then a write error, with a message and a report
  try {
    return CommandLine(venue).run(argc, argv);
  } catch (const InputError& error) {
    print_mistakes(error);
    return kExitBadInput;
  } catch (const std::bad_alloc&) {
    print_error("out of memory");
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  return kExitFailure;
}

}  // namespace sluice
