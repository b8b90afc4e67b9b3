#include <fmt/format.h>

#include "sluice/config/load.hpp"
#include "sluice/config/yaml_edit.hpp"
#include "sluice/pipeline/planning/paths.hpp"
#include "sluice/stages/io/result_file.hpp"
#include "sluice/tools/cli/common_options.hpp"
#include "sluice/tools/cli/console.hpp"
#include "sluice/tools/cli/option_values.hpp"
#include "sluice/tools/tune/report_page.hpp"
#include "sluice/tools/tune/sweep.hpp"
#include "sluice/tools/tune/tables.hpp"

namespace sluice::tune {
namespace {

struct Output {
  const char* name;
  ResultKind kind;
};

// A tuned pipeline looks like any other, so only the results beside it show that a sweep wrote it.
constexpr Output kTunedPipeline{"tuned.yaml", {"a sweep's pipeline", "(?!)"}};
constexpr Output kResultsTable{"results.csv", {"a sweep's results", ".*,background_pass,"}};
constexpr std::array kOutputs{kResultsTable, Output{"turn_on.csv", {"a sweep's turn-on curves", ".*,bin_low,"}},
                              Output{"overlaps.csv", {"a sweep's overlaps", ".*,menu,line,other_line,"}},
                              kTunedPipeline,
                              Output{"report.html", {"a sweep's report", R"(<!DOCTYPE html>[^]*href="data:,")"}}};

class TuneCommand final : public Command {
 public:
  std::vector<Option> options() override {
    Overrides& overrides = options_.overrides;
    return {
        pipeline_option(path_),
        {"--input", &overrides.inputs, "The background; by default the pipeline's source", "PATH"},
        {"--vary", &variations_, "A key, with FIRST:LAST:STEP or a list", "NAME.KEY=VALUES", true},
        {"--out", &folder_, "The folder for results.csv, tuned.yaml and report.html", "DIR", true},
        {"--target-rate", &target_, "The most that the background may fire, as in 100kHz", "RATE"},
        {"--frame-rate", &frame_rate_, "The rate of frames, as in 40MHz", "RATE"},
        {"--count", &counted_, "What a rate is made of; by default as suits the data", "frames|candidates"},
        {"--range", &ranges_, "Count background only here, as in sample=0:150", "AXIS=LOW:HIGH"},
        {"--signal", &options_.signal_inputs, "Signal data. Each frame is one event, unless there is a --tolerance",
         "PATH"},
        {"--truth", &truth_, "The signals in it, as a table or as JSON Lines", "FILE"},
        {"--where", &filters_, "Keep only these rows of the truth, and the events that have one", "COLUMN=LOW:HIGH"},
        {"--tolerance", &tolerances_, "How far from a signal its candidate may lie", "[AXIS=]DISTANCE"},
        {"--turn-on", &options_.signal.quantity, "The truth's column to draw efficiency against", "COLUMN"},
        {"--bins", &bins_, "The edges of that curve's bins", "VALUES"},
        {"--inject", &injected_, "Add signals to the background; --set inject.KEY=VALUE shapes them",
         "jets|pulses|dispersed"},
        {"--amplitude", &amplitudes_, "Their amplitudes, used in turn", "VALUES"},
        {"--set", &overrides.settings, "Change a key of a stage, `source` or `run`", "NAME.KEY=VALUE"},
        {"--device", &overrides.device, "Where to run", "auto|cpu|gpu|hybrid"},
        {"--block", &overrides.block, "The most frames in a block", "FRAMES"},
        overwrite_option(overwrite_),
        {"--quiet", &options_.quiet, "Show no progress bar and no summary"}};
  }

  int run() override {
    if (!runner->join(options_.overrides)) return kExitDone;
    refuse_idle_options();
    std::vector<Variation> variations;
    std::ranges::transform(variations_, std::back_inserter(variations), Variation::parse);
    for (const Variation& variation : variations) {
      if (injected_ && variation.keys[0].starts_with("inject."))
        throw InputError({"--vary"},
                         "the injected signal cannot be varied; --amplitude takes a list, and --set its other keys");
    }
    const Points points(std::move(variations));
    const std::optional<Rate> target = read_option<Rate>("--target-rate", target_);
    options_.needs_rate = target.has_value();
    read_pipeline();
    read_background_options();
    read_signal_options();
    if (injected_) read_injection();

    Sweep sweep(points, options_, *runner);
    claim_folder();
    const Verdict verdict(points, sweep.run(), sweep.level_axis(), target);
    write("results.csv", results_table(verdict));
    write("turn_on.csv", turn_on_table(verdict));
    write("overlaps.csv", overlaps_table(verdict));
    write("tuned.yaml", verdict.chosen ? tuned_pipeline(points.settings_at(*verdict.chosen)) : "");
    write("report.html", report_page(verdict, path_, injected_ ? "amplitude" : options_.signal.quantity));

    if (!verdict.doubt().empty()) print_warning(verdict.doubt());
    if (!options_.quiet) {
      print_note(fmt::format("{} in {}, with {} over the data.\n{}\nWritten to {}\n", counted(points.size(), "setting"),
                             counted(sweep.stages(), "stage"),
                             sweep.passes() == 1 ? "one pass" : fmt::format("{} passes", sweep.passes()),
                             fmt::join(verdict.findings(), "\n"), folder_));
    }
    if (!verdict.chosen) print_error("there is no tuned.yaml, as " + verdict.objection);
    return verdict.chosen ? kExitDone : kExitFailure;
  }

 private:
  void refuse_idle_options() const {
    const bool has_file = !options_.signal_inputs.empty();
    const bool has_curve = !options_.signal.quantity.empty();
    const auto need = [](bool given, const char* option, bool met, const char* what) {
      if (given && !met) throw InputError({option}, what);
    };
    need(injected_.has_value(), "--inject", !has_file, "give it or --signal, not both");
    need(amplitudes_.has_value(), "--amplitude", injected_.has_value(), "it needs --inject");
    need(injected_.has_value(), "--inject", amplitudes_.has_value(), "it needs --amplitude, as in 100:600:50");
    need(truth_.has_value(), "--truth", has_file, "it needs --signal");
    need(truth_.has_value(), "--truth", has_curve || !tolerances_.empty(),
         "give --tolerance to match its rows, or --turn-on to label events");
    need(!filters_.empty(), "--where", truth_.has_value(), "it needs --truth");
    need(has_curve, "--turn-on", truth_.has_value(), "it needs --truth");
    need(!tolerances_.empty(), "--tolerance", truth_ || injected_, "it needs --truth or --inject");
    need(bins_.has_value(), "--bins", has_curve || injected_, "it needs --turn-on or --inject");
  }

  void read_pipeline() {
    PipelineText found = runner->pipeline_text(path_);
    path_ = std::move(found.path);
    text_ = std::move(found.text);
    Mistakes mistakes;
    options_.pipeline = parse_document(text_, path_, mistakes);
    mistakes.throw_if_any();
    options_.files.push_back({path_, {"the pipeline itself"}});
    if (truth_) options_.files.push_back({*truth_, {"--truth"}});
    for (const Output& output : kOutputs) options_.files.push_back({path_of(output.name), {"--out"}, /*written=*/true});
  }

  void read_background_options() {
    options_.background = {read_option<Counted>("--count", counted_), read_option<Rate>("--frame-rate", frame_rate_)};
    std::vector<NamedRange>& ranges = options_.background.ranges;
    for (const std::string& typed : ranges_) {
      const NamedRange range = NamedRange::parse(typed, {"--range"});
      if (std::ranges::count(ranges, range.name, &NamedRange::name) != 0)
        throw InputError({"--range"}, fmt::format("'{}' is given twice", range.name));
      ranges.push_back(range);
    }
  }

  void read_signal_options() {
    SignalOptions& signal = options_.signal;
    if (truth_) signal.truth.emplace(*truth_);
    for (const std::string& filter : filters_) signal.truth->keep_only(NamedRange::parse(filter, {"--where"}));
    for (const std::string& tolerance : tolerances_) {
      const size_t equals = tolerance.find('=');
      signal.tolerances[equals == std::string::npos ? "time" : tolerance.substr(0, equals)] =
          read_option<Quantity>("--tolerance", tolerance.substr(equals + 1));
    }
    if (!bins_) return;
    for (const std::string& edge : expand_values(*bins_, {"--bins"}))
      signal.bin_edges.push_back(static_cast<double>(read_option<Quantity>("--bins", edge).number));
    if (signal.bin_edges.size() < 2 ||
        std::ranges::adjacent_find(signal.bin_edges, std::greater_equal{}) != signal.bin_edges.end())
      throw InputError({"--bins"}, "it takes two or more edges, rising");
  }

  void read_injection() {
    const Origin origin{"--inject"};
    Value stage{.origin = origin};
    stage.set(Value::of_text("type", "inject", origin));
    stage.set(Value::of_text("signal", *injected_, origin));
    Value amplitudes{.kind = Value::Kind::list, .key = "amplitude", .origin = {"--amplitude"}};
    for (const std::string& value : expand_values(*amplitudes_, amplitudes.origin))
      amplitudes.items.push_back(Value::of_text("", value, amplitudes.origin));
    stage.set(std::move(amplitudes));

    std::vector<std::string>& settings = options_.overrides.settings;
    const auto own = std::stable_partition(settings.begin(), settings.end(),
                                           [](const std::string& setting) { return !setting.starts_with("inject."); });
    Value alone;
    alone.set({.kind = Value::Kind::list, .key = "stages", .items = {stage}});
    apply_settings(alone, {own, settings.end()});
    settings.erase(own, settings.end());
    options_.injection = alone.items[0].items[0];
  }

  [[nodiscard]] std::filesystem::path path_of(const char* name) const { return std::filesystem::path(folder_) / name; }

  // Before the sweep, which may be long.
  void claim_folder() {
    std::error_code error;
    std::filesystem::create_directories(folder_, error);
    if (error) throw InputError({"--out"}, fmt::format("cannot create '{}': {}", folder_, error.message()));
    const bool holds_sweep = holds_result(path_of(kResultsTable.name), kResultsTable.kind);
    for (const auto& [name, kind] : kOutputs) {
      const bool is_ours = holds_sweep && name == std::string_view(kTunedPipeline.name);
      outputs_.try_emplace(name, path_of(name), ResultClaim{kind, overwrite_ || is_ours});
    }
  }

  // With nothing to write, an earlier sweep's file must not stay beside this one's.
  void write(const char* name, const std::string& content) {
    if (content.empty()) return static_cast<void>(std::filesystem::remove(path_of(name)));
    outputs_.at(name).write_whole(content);
  }

  [[nodiscard]] std::string tuned_pipeline(const std::vector<std::string>& chosen) const {
    std::vector<std::string> settings = options_.overrides.settings;
    settings.insert(settings.end(), chosen.begin(), chosen.end());
    // Most keys of the file that --input named would not suit the pipeline's own source.
    const auto suits_own_source = [&](const std::string& setting) {
      return options_.overrides.inputs.empty() || !setting.starts_with("source.") ||
             (options_.pipeline.find("source") != nullptr &&
              (setting.starts_with("source.axes") || setting.starts_with("source.scale")));
    };
    const auto left_out = std::ranges::stable_partition(settings, suits_own_source);
    if (!left_out.empty())
      print_warning(fmt::format("tuned.yaml keeps the pipeline's own source. With --input, give it --set '{}'",
                                fmt::join(left_out, "' --set '")));
    settings.erase(left_out.begin(), left_out.end());
    Value wanted = options_.pipeline;
    apply_settings(wanted, settings);
    wanted = with_absolute_paths(std::move(wanted));
    if (std::optional<std::string> edited = edit_yaml(text_, wanted)) return *edited;
    print_warning("tuned.yaml is written afresh, without comments: its settings could not be changed in place");
    return write_yaml(wanted);
  }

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
  std::optional<std::string> injected_;
  std::optional<std::string> amplitudes_;
  bool overwrite_ = false;

  std::string text_;
  SweepOptions options_;
  std::map<std::string, ResultFile> outputs_;
};

const CommandRegistration<TuneCommand> kRegistration("tune",
                                                     "Find the settings that keep the most signal within a rate");

}  // namespace
}  // namespace sluice::tune
