#include "sluice/tools/tune/tune.hpp"

#include "sluice/config/yaml_edit.hpp"
#include "sluice/pipeline/planning/document.hpp"
#include "sluice/stages/io/result_file.hpp"
#include "sluice/tools/tune/reports.hpp"
#include "sluice/tools/tune/sweep.hpp"

namespace sluice::tune {
namespace {

struct Output {
  const char* name;
  ResultKind kind;
};

constexpr std::array<Output, 5> kOutputs{
    {{"results.csv", {"a sweep's results", ".*,background_pass,"}},
     {"turn_on.csv", {"a sweep's turn-on curves", ".*,bin_low,"}},
     {"overlaps.csv", {"a sweep's overlaps", ".*,menu,line,other_line,"}},
     {"tuned.yaml", {"a sweep's pipeline", "(?!)"}},
     {"report.html", {"a sweep's report", R"(<!DOCTYPE html>[^]*href="data:,")"}}}};

// The files are claimed before the sweep begins, since it may be long.
std::deque<ResultFile> claim_outputs(const std::filesystem::path& folder, bool overwrite) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw InputError({"--out"}, fmt::format("cannot create '{}': {}", folder.string(), error.message()));
  // A tuned pipeline looks like any other, so only the results beside it show that a sweep wrote it.
  const bool holds_sweep = holds_result(folder / kOutputs[0].name, kOutputs[0].kind);
  std::deque<ResultFile> files;
  for (const Output& output : kOutputs) {
    const bool is_ours = holds_sweep && std::string_view(output.name) == "tuned.yaml";
    files.emplace_back(folder / output.name, ResultClaim{output.kind, overwrite || is_ours});
  }
  return files;
}

// With nothing to write, an earlier sweep's file must not stay beside this one's.
void write_outputs(const Result& made, const std::filesystem::path& folder, std::deque<ResultFile>& files) {
  for (size_t at = 0; const std::string& text :
                      {to_csv(made.results), to_csv(made.turn_on), to_csv(made.overlaps), made.pipeline, made.page}) {
    text.empty() ? void(std::filesystem::remove(folder / kOutputs[at].name)) : files[at].write_whole(text);
    ++at;
  }
}

bool is_for_injector(const std::string& setting) {
  return setting.starts_with("inject.");
}

// Refuses parts that lack another, or that would have no effect.
void check_request(const Request& request) {
  if (request.variations.empty()) throw InputError("--vary is required");
  const bool has_file = !request.signal_inputs.empty();
  const bool has_truth = request.truth.has_value();
  const bool has_curve = !request.turn_on.empty();
  const bool injects = request.injected.has_value();
  const auto need = [](bool given, const char* name, bool met, const char* what) {
    if (given && !met) throw InputError({name}, what);
  };
  need(injects, "--inject", !has_file, "give it or --signal, not both");
  need(!request.amplitudes.empty(), "--amplitude", injects, "it needs --inject");
  need(injects, "--inject", !request.amplitudes.empty(), "it needs --amplitude, as in 100:600:50");
  need(request.signal_weights.has_value(), "--signal-weights", has_file, "it needs --signal");
  need(has_truth, "--truth", has_file, "it needs --signal");
  need(has_truth, "--truth", has_curve || !request.tolerances.empty(),
       "give --tolerance to match its rows, or --turn-on to label events");
  need(!request.truth_filters.empty(), "--where", has_truth, "it needs --truth");
  need(has_curve, "--turn-on", has_truth, "it needs --truth");
  need(!request.tolerances.empty(), "--tolerance", has_truth || injects, "it needs --truth or --inject");
  need(!request.bin_edges.empty(), "--bins", has_curve || injects, "it needs --turn-on or --inject");
  for (const Variation& variation : request.variations) {
    need(injects, "--vary", !is_for_injector(variation.keys[0]),
         "the injected signal cannot be varied; --amplitude takes a list, and --set its other keys");
  }
  for (const NamedRange& range : request.background.ranges) {
    if (std::ranges::count(request.background.ranges, range.name, &NamedRange::name) > 1)
      throw InputError({"--range"}, fmt::format("'{}' is given twice", range.name));
  }
}

SignalOptions signal_options(const Request& request) {
  SignalOptions signal{.tolerances = request.tolerances, .quantity = request.turn_on};
  if (request.truth) std::visit([&](const auto& source) { signal.truth.emplace(source); }, *request.truth);
  for (const NamedRange& filter : request.truth_filters) signal.truth->keep_only(filter);
  std::vector<double>& edges = signal.bin_edges;
  for (const std::string& edge : request.bin_edges)
    edges.push_back(static_cast<double>(read_typed<Quantity>("--bins", edge).number));
  if (edges.size() == 1 || std::ranges::adjacent_find(edges, std::greater_equal{}) != edges.end())
    throw InputError({"--bins"}, "it takes two or more edges, rising");
  return signal;
}

// The `inject` stage that the request describes. Its own settings are taken out of `settings`.
Value injector(const Request& request, std::vector<std::string>& settings) {
  const Origin origin{"--inject"};
  Value stage{.origin = origin};
  stage.set(Value::of_text("type", "inject", origin));
  stage.set(Value::of_text("signal", *request.injected, origin));
  stage.set(list_of_texts("amplitude", request.amplitudes, {"--amplitude"}));

  const auto own = std::ranges::stable_partition(settings, std::not_fn(is_for_injector));
  Value alone;
  alone.set({.kind = Value::Kind::list, .key = "stages", .items = {stage}});
  apply_settings(alone, {own.begin(), own.end()});
  settings.erase(own.begin(), own.end());
  return alone.items[0].items[0];
}

SweepOptions sweep_options(const Request& request) {
  SweepOptions options{.pipeline = request.pipeline.parse(),
                       .overrides = request.overrides,
                       .signal = signal_options(request),
                       .weights = {request.weights, {"--weights"}},
                       .signal_weights = {request.signal_weights, {"--signal-weights"}},
                       .files = {{request.pipeline.path, {"the pipeline itself"}}}};
  if (request.injected) options.injection = injector(request, options.overrides.settings);
  if (request.truth && std::holds_alternative<std::filesystem::path>(*request.truth))
    options.files.push_back({options.signal.truth->path(), {"--truth"}});
  for (const Output& output : kOutputs) {
    if (request.folder) options.files.push_back({*request.folder / output.name, {"--out"}, /*written=*/true});
  }
  return options;
}

// The pipeline's own text, comments and all, with the request's settings and the chosen ones.
std::string tuned_pipeline(const std::string& text, const SweepOptions& options,
                           const std::vector<std::string>& chosen) {
  std::vector<std::string> settings = options.overrides.settings;
  settings.insert(settings.end(), chosen.begin(), chosen.end());
  // Most keys of the file that --input named would not suit the pipeline's own source.
  const auto suits_own_source = [&](const std::string& setting) {
    return options.overrides.inputs.empty() || !setting.starts_with("source.") ||
           (options.pipeline.find("source") != nullptr &&
            (setting.starts_with("source.axes") || setting.starts_with("source.scale")));
  };
  const auto left_out = std::ranges::stable_partition(settings, suits_own_source);
  if (!left_out.empty())
    log_warning(fmt::format("tuned.yaml keeps the pipeline's own source. With --input, give it --set '{}'",
                            fmt::join(left_out, "' --set '")));
  settings.erase(left_out.begin(), left_out.end());
  Value wanted = options.pipeline;
  apply_settings(wanted, settings);
  wanted = with_absolute_paths(std::move(wanted));
  if (std::optional<std::string> edited = edit_yaml(text, wanted)) return *edited;
  log_warning("tuned.yaml is written afresh, without comments: its settings could not be changed in place");
  return write_yaml(wanted);
}

}  // namespace

Result tune(const Request& request, Runner& runner) {
  check_request(request);
  const Points points(request.variations);
  const SweepOptions options = sweep_options(request);
  Sweep sweep(request, points, options, runner);
  auto files = request.folder ? claim_outputs(*request.folder, request.overwrite) : std::deque<ResultFile>();

  const Choice choice(points, sweep.run(), sweep.level_axis(), request.target);
  Result result{.results = results_table(choice),
                .turn_on = turn_on_table(choice),
                .overlaps = overlaps_table(choice),
                .pipeline = choice.chosen
                                ? tuned_pipeline(request.pipeline.text, options, points.settings_at(*choice.chosen))
                                : "",
                .objection = choice.objection,
                .page = report_page(choice, request.pipeline.path, request.injected ? "amplitude" : request.turn_on),
                .summary = fmt::format("{}\n{}", sweep.describe(), fmt::join(choice.findings(), "\n"))};
  if (request.folder) write_outputs(result, *request.folder, files);
  if (!choice.warning().empty()) log_warning(choice.warning());
  return result;
}

}  // namespace sluice::tune
