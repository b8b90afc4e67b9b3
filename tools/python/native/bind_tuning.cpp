// Makes a tune::Request of the arguments of `sluice.tune`, and Python's values of its result.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/variant.h>

#include "sluice/tools/common/settings.hpp"
#include "sluice/tools/python/native/background.hpp"
#include "sluice/tools/python/native/bindings.hpp"
#include "sluice/tools/python/native/dlpack.hpp"
#include "sluice/tools/python/native/documents.hpp"
#include "sluice/tools/tune/tune.hpp"

namespace sluice::python {
namespace {

using Arrays = std::map<std::string, const BorrowedArray*>;          // by the names that stand for them as inputs
using Values = std::variant<std::string, std::vector<std::string>>;  // as in "80:400:4 GeV", or a list
template <class T>
using Named = std::vector<std::pair<std::string, T>>;  // a dict, in its own order

// Runs in this process, with arrays in place of the inputs that stand for them.
class ArrayRunner final : public Runner {
 public:
  explicit ArrayRunner(const Arrays& arrays) : arrays_(arrays) {}

  Plan plan(PipelineSpec spec, const PlanOptions& options) override {
    const Value* paths = spec.source.typed.map.find("path");
    const auto array =
        paths != nullptr && paths->items.size() == 1 ? arrays_.find(paths->items[0].text) : arrays_.end();
    if (array != arrays_.end()) {
      Value document;
      document.set(spec.source.typed.map);
      forget_file(document, /*keeps_frame_keys=*/false);
      PipelineSpec own = read_spec(document, std::move(spec.findings), std::make_unique<ArraySource>(*array->second));
      spec.source = std::move(own.source);
      spec.findings = std::move(own.findings);
    }
    return make_plan(std::move(spec), options);
  }

 private:
  const Arrays& arrays_;
};

tune::Request tuning_request(const nb::kwargs& given) {
  const auto take = [&]<class T>(const char* keyword, T& target) { target = nb::cast<T>(given[keyword]); };
  const auto text = [&](const char* keyword) { return nb::cast<std::optional<std::string>>(given[keyword]); };
  const auto expanded = [](const nb::handle& values, const Origin& origin) {
    if (values.is_none()) return std::vector<std::string>{};
    return std::visit([&](const auto& typed) { return tune::expand_values(typed, origin); }, nb::cast<Values>(values));
  };
  const auto ranges = [&](const char* keyword) {
    std::vector<tune::NamedRange> all;
    for (const auto& [name, ends] : nb::cast<Named<std::vector<std::string>>>(given[keyword]))
      all.push_back(tune::NamedRange::of(name, ends, {keyword}));
    return all;
  };
  tune::Request request{.target = read_typed<Rate>("target_rate", text("target_rate")),
                        .background = {read_typed<tune::Counted>("count", text("count")),
                                       read_typed<Rate>("frame_rate", text("frame_rate")), ranges("range")},
                        .truth_filters = ranges("where"),
                        .bin_edges = expanded(given["bins"], {"bins"}),
                        .amplitudes = expanded(given["amplitude"], {"amplitude"})};
  for (const auto& [name, values] : nb::cast<Named<nb::object>>(given["vary"]))
    request.variations.push_back(tune::Variation::of(name, expanded(values, {"vary " + name})));
  for (const auto& [axis, distance] : nb::cast<Named<std::string>>(given["tolerance"]))
    request.tolerances[axis] = read_typed<Quantity>("tolerance", distance);
  take("background", request.overrides.inputs);
  take("settings", request.overrides.settings);
  take("device", request.overrides.device);
  take("block", request.overrides.block);
  take("signal", request.signal_inputs);
  take("weights", request.weights);
  take("signal_weights", request.signal_weights);
  take("truth", request.truth);
  take("turn_on", request.turn_on);
  take("inject", request.injected);
  take("out", request.folder);
  take("overwrite", request.overwrite);
  return request;
}

nb::tuple run_tune(const NamedPipeline& pipeline, const Arrays& arrays, const nb::kwargs& given) {
  tune::Request request = tuning_request(given);
  tune::Result result;
  run_interruptibly([&](const std::atomic<bool>& interrupted) {
    request.pipeline = pipeline.text ? PipelineText{pipeline.name, *pipeline.text} : PipelineText::load(pipeline.name);
    request.keep_going = [&](const Progress& /*progress*/) { return !interrupted; };
    ArrayRunner runner(arrays);
    result = tune::tune(request, runner);
    if (!result.objection.empty()) log_warning("there is no tuned.yaml, as " + result.objection);
  });
  const auto table = [](const tune::Table& made) { return std::pair(made.names, made.rows); };
  return nb::make_tuple(table(result.results), table(result.turn_on), table(result.overlaps), to_text(result.pipeline),
                        to_text(result.page));
}

}  // namespace

void bind_tuning(nb::module_& module) {
  module.def("tune", run_tune);
}

}  // namespace sluice::python
