#include "sluice/tools/cli/common_options.hpp"
#include "sluice/tools/cli/console.hpp"
#include "sluice/tools/common/typed_value.hpp"
#include "sluice/tools/tune/tune.hpp"

namespace sluice::tune {
namespace {

class TuneCommand final : public Command {
 public:
  std::vector<Option> options() override {
    Overrides& overrides = request_.overrides;
    return {
        pipeline_option(path_),
        {"--input", &overrides.inputs, "The background; by default the pipeline's source", "PATH"},
        {"--vary", &variations_, "A key, with FIRST:LAST:STEP or a list", "NAME.KEY=VALUES", true},
        {"--out", &folder_, "The folder for results.csv, tuned.yaml and report.html", "DIR", true},
        {"--target-rate", &target_, "The most that the background may fire, as in 100kHz", "RATE"},
        {"--frame-rate", &frame_rate_, "The rate of frames, as in 40MHz", "RATE"},
        {"--count", &counted_, "What a rate is made of; by default as suits the data", "frames|candidates"},
        {"--range", &ranges_, "Count background only here, as in sample=0:150", "AXIS=LOW:HIGH"},
        {"--signal", &request_.signal_inputs, "Signal data. Each frame is one event, unless there is a --tolerance",
         "PATH"},
        {"--truth", &truth_, "The signals in it, as a table or as JSON Lines", "FILE"},
        {"--where", &filters_, "Keep only these rows of the truth, and the events that have one", "COLUMN=LOW:HIGH"},
        {"--tolerance", &tolerances_, "How far from a signal its candidate may lie", "[AXIS=]DISTANCE"},
        {"--turn-on", &request_.turn_on, "The truth's column to draw efficiency against", "COLUMN"},
        {"--bins", &bins_, "The edges of that curve's bins", "VALUES"},
        {"--inject", &request_.injected, "Add signals to the background; --set inject.KEY=VALUE shapes them",
         "jets|pulses|dispersed"},
        {"--amplitude", &amplitudes_, "Their amplitudes, used in turn", "VALUES"},
        {"--set", &overrides.settings, "Change a key of a stage, `source` or `run`", "NAME.KEY=VALUE"},
        {"--device", &overrides.device, "Where to run", "auto|cpu|gpu|hybrid"},
        {"--block", &overrides.block, "The most frames in a block", "FRAMES"},
        overwrite_option(request_.overwrite),
        {"--quiet", &quiet_, "Show no progress bar and no summary"}};
  }

  int run() override {
    return program->with_runner(request_.overrides, [&](Runner& runner) {
      read_options();
      const Result result = tune(request_, runner);
      if (!quiet_) print_note(result.summary + "\nWritten to " + folder_ + "\n");
      if (result.objection.empty()) return kExitDone;
      print_error("there is no tuned.yaml, as " + result.objection);
      return kExitFailure;
    });
  }

 private:
  // Completes the request from the options that are not plain text.
  void read_options() {
    std::ranges::transform(variations_, std::back_inserter(request_.variations), Variation::parse);
    request_.target = read_typed<Rate>("--target-rate", target_);
    request_.pipeline = PipelineText::load(path_);
    request_.background = {read_typed<Counted>("--count", counted_), read_typed<Rate>("--frame-rate", frame_rate_)};
    for (const std::string& range : ranges_)
      request_.background.ranges.push_back(NamedRange::parse(range, {"--range"}));
    if (truth_) request_.truth = std::filesystem::path(*truth_);
    for (const std::string& filter : filters_) request_.truth_filters.push_back(NamedRange::parse(filter, {"--where"}));
    for (const std::string& tolerance : tolerances_) {
      const size_t equals = tolerance.find('=');
      request_.tolerances[equals == std::string::npos ? "time" : tolerance.substr(0, equals)] =
          read_typed<Quantity>("--tolerance", tolerance.substr(equals + 1));
    }
    if (bins_) request_.bin_edges = expand_values(*bins_, {"--bins"});
    if (amplitudes_) request_.amplitudes = expand_values(*amplitudes_, {"--amplitude"});
    request_.folder = folder_;
    request_.keep_going = [this](const Progress& progress) {
      if (!quiet_) show_progress(progress);
      return true;
    };
  }

  Request request_;
  std::string path_;
  std::string folder_;
  std::vector<std::string> variations_;
  std::optional<std::string> target_;
  std::optional<std::string> frame_rate_;
  std::optional<std::string> counted_;
  std::vector<std::string> ranges_;
  std::optional<std::string> truth_;
  std::vector<std::string> filters_;
  std::vector<std::string> tolerances_;
  std::optional<std::string> bins_;
  std::optional<std::string> amplitudes_;
  bool quiet_ = false;
};

const CommandRegistration<TuneCommand> kRegistration("tune",
                                                     "Find the settings that keep the most signal within a rate");

}  // namespace
}  // namespace sluice::tune
