#include "sluice/tools/cli/common_options.hpp"
#include "sluice/tools/tune/tune.hpp"

namespace sluice::tune {

SLUICE_COMMAND(tune, "Find the settings that keep the most signal within a rate") {
  Request request;
  bool quiet = false;
  // These become parts of the request only on the rank that leads.
  std::string pipeline;
  std::vector<std::string> variations;
  std::vector<std::string> ranges;
  std::optional<std::string> weights;
  std::optional<std::string> signal_weights;
  std::optional<std::string> truth;
  std::vector<std::string> filters;
  std::vector<std::string> tolerances;
  std::optional<std::string> bins;
  std::optional<std::string> amplitudes;
  std::string folder;
  add_pipeline(line, pipeline);
  line.add("--input", request.overrides.inputs, "The background; by default the pipeline's source", "PATH");
  line.require("--vary", variations, "A key, with FIRST:LAST:STEP or a list", "NAME.KEY=VALUES");
  line.require("--out", folder, "The folder for results.csv, tuned.yaml and report.html", "DIR");
  line.add("--target-rate", request.target, "The most that the background may fire, as in 100kHz", "RATE");
  line.add("--frame-rate", request.background.frame_rate, "The rate of frames, as in 40MHz", "RATE");
  line.add("--count", request.background.counted, "What a rate is made of; by default as suits the data",
           "frames|candidates");
  line.add("--weights", weights, "A weight for each frame of the background, in a .npy or text file", "FILE");
  line.add("--range", ranges, "Count background only here, as in sample=0:150", "AXIS=LOW:HIGH");
  line.add("--signal", request.signal_inputs, "Signal data. Each frame is one event, unless there is a --tolerance",
           "PATH");
  line.add("--signal-weights", signal_weights, "The same for the signal's frames", "FILE");
  line.add("--truth", truth, "The signals in it, as a table or as JSON Lines", "FILE");
  line.add("--where", filters, "Keep only these rows of the truth, and the events that have one", "COLUMN=LOW:HIGH");
  line.add("--tolerance", tolerances, "How far from a signal its candidate may lie", "[AXIS=]DISTANCE");
  line.add("--turn-on", request.turn_on, "The truth's column to draw efficiency against", "COLUMN");
  line.add("--bins", bins, "The edges of that curve's bins", "VALUES");
  line.add("--inject", request.injected, "Add signals to the background; --set inject.KEY=VALUE shapes them",
           "jets|pulses|dispersed");
  line.add("--amplitude", amplitudes, "Their amplitudes, used in turn", "VALUES");
  line.add("--set", request.overrides.settings, "Change a key of a stage, `source` or `run`", "NAME.KEY=VALUE");
  add_search_options(line, request.overrides, request.overwrite, quiet);
  line.parse();

  request.keep_going = [&](const Progress& progress) {
    if (!quiet) show_progress(progress);
    return true;
  };
  line.status = line.program.with_runner(request.overrides, [&](Runner& runner) {
    std::ranges::transform(variations, std::back_inserter(request.variations), Variation::parse);
    request.pipeline = PipelineText::load(pipeline);
    for (const std::string& range : ranges) request.background.ranges.push_back(NamedRange::parse(range, {"--range"}));
    if (weights) request.weights = std::filesystem::path(*weights);
    if (signal_weights) request.signal_weights = std::filesystem::path(*signal_weights);
    if (truth) request.truth = std::filesystem::path(*truth);
    for (const std::string& filter : filters) request.truth_filters.push_back(NamedRange::parse(filter, {"--where"}));
    for (const std::string& tolerance : tolerances) {
      const size_t equals = tolerance.find('=');
      request.tolerances[equals == std::string::npos ? "time" : tolerance.substr(0, equals)] =
          read_typed<Quantity>("--tolerance", tolerance.substr(equals + 1));
    }
    if (bins) request.bin_edges = expand_values(*bins, {"--bins"});
    if (amplitudes) request.amplitudes = expand_values(*amplitudes, {"--amplitude"});
    request.folder = folder;
    const Result result = tune(request, runner);
    if (!quiet) print_note(result.summary + "\nWritten to " + folder + "\n");
    if (result.objection.empty()) return kExitDone;
    print_error("there is no tuned.yaml, as " + result.objection);
    return kExitFailure;
  });
}

}  // namespace sluice::tune
