#include <fmt/format.h>

#include "sluice/tools/python/native/background.hpp"
#include "sluice/tools/python/native/bindings.hpp"
#include "sluice/tools/python/native/dlpack.hpp"
#include "sluice/tools/python/native/job.hpp"

namespace sluice::python {
namespace {

void await_start(Job& job) {
  await(readiness_of(job.started()));
  job.started().get();
}

std::vector<std::string> axis_names(const Job& job) {
  std::vector<std::string> names;
  for (const Axis& axis : job.stream().axes) names.push_back(axis.name);
  return names;
}

// Returns false if the run ended first.
bool push(Job& job, const BorrowedArray& block, std::optional<u64> first) {
  const StreamInfo given = block.samples().stream();
  const StreamInfo& wanted = job.stream();
  if (given.type != wanted.type || given.complex != wanted.complex || given.frame_shape() != wanted.frame_shape())
    throw InputError(fmt::format("the block is {}, and the stream is {}", given.describe(), wanted.describe()));
  const PushSlot::PushedArray pushed{block.samples(), first};
  job.slot().offer(pushed);
  try {
    await([&](Duration timeout) { return job.slot().wait_until_taken(timeout); });
  } catch (...) {
    job.slot().withdraw();
    throw;
  }
  return job.slot().withdraw();
}

nb::object to_python(ColumnSink::Values values) {
  return std::visit([](auto& vector) { return to_numpy(std::move(vector)); }, values);
}

void await_candidates(Job& job, std::optional<double> timeout) {
  await([&](Duration slice) { return job.candidates().wait(slice); }, duration_of(timeout));
}

// Ctrl-C can come between a call's return and the use of its result, so there is none.
void take_into(Job& job, nb::list batches) {
  std::vector<ColumnSink::Table> tables;
  without_gil([&] { tables = job.candidates().take(); });
  nb::list taken;
  for (ColumnSink::Table& table : tables) {
    nb::list columns;
    for (ColumnSink::Column& column : table.columns) {
      columns.append(nb::make_tuple(to_text(column.name), column.kind, to_python(std::move(column.values)),
                                    to_numpy(std::move(column.absent))));
    }
    taken.append(nb::make_tuple(to_text(table.stage), to_numpy(std::move(table.rows)), columns, to_text(table.lines)));
  }
  batches.append(taken);
}

nb::object change(Job& job, const std::vector<std::string>& settings) {
  std::string made;
  run_interruptibly([&](const std::atomic<bool>& /*interrupted*/) { made = job.change(settings); });
  return to_text(made);
}

void create_job(Job* job, const NamedPipeline& pipeline, const std::vector<std::string>& inputs,
                const BorrowedArray* array, bool is_pushed, const std::vector<std::string>& settings,
                const std::optional<std::string>& device, const std::optional<std::string>& record, bool publishes) {
  Overrides overrides{
      .inputs = inputs, .input_origin = Origin("data"), .record = record, .device = device, .settings = settings};
  const std::optional<Samples> samples = array != nullptr ? std::optional(array->samples()) : std::nullopt;
  new (job) Job({pipeline, std::move(overrides), samples, is_pushed, publishes});
}

}  // namespace

void bind_runs(nb::module_& module) {
  using nb::arg;
  nb::class_<Job>(module, "Job")
      .def("__init__", create_job, arg("pipeline"), arg("inputs"), arg("array").none(), arg("is_pushed"),
           arg("settings"), arg("device").none(), arg("record").none(), arg("publishes"), nb::keep_alive<1, 4>())
      .def_prop_ro("axis_names", axis_names)
      .def("await_start", await_start)
      .def("push", push, arg("block"), arg("first").none())
      .def("await_candidates", await_candidates, arg("timeout").none())
      .def("take_into", take_into)
      .def("change", change)
      .def("report", [](const Job& job) { return to_text(job.report()); })
      .def("close", [](Job& job) { job.slot().close(); })
      .def("stop", &Job::stop)
      .def("await_end", [](const Job& job) { await(readiness_of(job.ended())); });
}

}  // namespace sluice::python
