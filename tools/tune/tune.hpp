// Finds the settings of a pipeline that keep the most signal within a rate, for the command, a farm and Python alike.
#pragma once

#include <variant>

#include "sluice/tools/common/runner.hpp"
#include "sluice/tools/tune/variation.hpp"

namespace sluice::tune {

using Columns = std::map<std::string, std::vector<double>>;  // of one length, by name

using GivenWeights = std::variant<std::filesystem::path, std::vector<double>>;

enum class Counted : std::uint8_t { frames, candidates };
constexpr auto enum_names(Counted /*tag*/) {
  return std::array<std::string_view, 2>{"frames", "candidates"};
}

struct BackgroundOptions {
  std::optional<Counted> counted;
  std::optional<Rate> frame_rate;
  std::vector<NamedRange> ranges;
};

// docs/tuning.md describes each part, and mistakes call it by the name that it has there.
struct Request {
  PipelineText pipeline;
  Overrides overrides;  // its inputs are the background, and its settings inject.KEY shape the injected signals
  std::vector<Variation> variations;
  std::optional<Rate> target;
  BackgroundOptions background;
  std::optional<GivenWeights> weights;

  std::vector<std::string> signal_inputs;
  std::optional<GivenWeights> signal_weights;
  std::optional<std::variant<std::filesystem::path, Columns>> truth;
  std::vector<NamedRange> truth_filters;
  std::map<std::string, Quantity> tolerances;  // by axis
  std::string turn_on;                         // the truth's column that efficiency is drawn against
  std::vector<std::string> bin_edges;
  std::optional<std::string> injected;  // the kind of signal
  std::vector<std::string> amplitudes;

  std::optional<std::filesystem::path> folder;  // with none, no file is written
  bool overwrite = false;
  // Returning false abandons the sweep, with an exception.
  std::function<bool(const Progress&)> keep_going = RunHooks{}.keep_going;
};

// Reals are rounded to the digits that a file keeps, so every front end has the same numbers.
using Cell = std::variant<std::monostate, bool, u64, double, std::string>;

struct Table {
  std::vector<std::string> names;
  std::vector<std::vector<Cell>> rows;
};

struct Result {
  Table results;
  Table turn_on;
  Table overlaps;
  std::string pipeline;   // YAML with the chosen settings; empty if none is chosen
  std::string objection;  // why none is chosen
  std::string page;       // the report, as HTML
  std::string summary;    // a few lines on the sweep and the choice
};

// Logs its warnings. Throws an InputError for a bad request, where it can before any data is read.
Result tune(const Request& request, Runner& runner);

}  // namespace sluice::tune
