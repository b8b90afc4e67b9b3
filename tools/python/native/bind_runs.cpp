#include <fmt/format.h>

#include "sluice/pipeline/text/lists.hpp"
#include "sluice/tools/python/native/background.hpp"
#include "sluice/tools/python/native/bindings.hpp"
#include "sluice/tools/python/native/dlpack.hpp"
#include "sluice/tools/python/native/job.hpp"
#include "sluice/tools/python/native/planned.hpp"

namespace sluice::python {
namespace {

void await_start(Job& job) {
  await(readiness_of(job.started()));
  job.started().get();
}

// Returns false if the run ended first.
bool push(Job& job, const BorrowedArray& block, std::optional<u64> first) {
  const StreamInfo given = block.stream();
  const StreamInfo& wanted = job.stream();
  if (given.type != wanted.type || given.complex != wanted.complex || given.frame_shape() != wanted.frame_shape())
    throw InputError(fmt::format("the block is {}, and the stream is {}", given.describe(), wanted.describe()));
  const PushSlot::PushedArray pushed{block, first};
  job.slot().offer(pushed);
  try {
    await([&](Duration timeout) { return job.slot().wait_until_taken(timeout); });
  } catch (...) {
    job.slot().withdraw();
    throw;
  }
  return job.slot().withdraw();
}

void await_candidates(Job& job, std::optional<double> timeout) {
  await([&](Duration slice) { return job.candidates().wait(slice); }, duration_of(timeout));
}

// A Batch of _columns.py.
nb::list to_python(std::vector<ColumnSink::Table> tables) {
  nb::list batch;
  for (ColumnSink::Table& table : tables) {
    nb::list columns;
    for (ColumnSink::Column& column : table.columns) {
      columns.append(nb::make_tuple(to_text(column.name), column.kind,
                                    std::visit([](auto& values) { return to_numpy(std::move(values)); }, column.values),
                                    column.absent.empty() ? nb::tuple() : to_numpy(std::move(column.absent))));
    }
    batch.append(nb::make_tuple(to_text(table.stage), to_numpy(std::move(table.rows)), columns, to_text(table.lines)));
  }
  return batch;
}

// Ctrl-C can come between a call's return and the use of its result, so there is none.
void take_into(Job& job, nb::list batches) {
  std::vector<ColumnSink::Table> tables;
  without_gil([&] { tables = job.candidates().take(); });
  batches.append(to_python(std::move(tables)));
}

// The caller's thread may have chosen another GPU.
nb::object search(Planned& planned, const BorrowedArray& array) {
  bool is_done = false;
  const auto work = [&](const auto&... /*interrupted*/) { is_done = planned.search(array); };
  planned.uses_gpu() ? run_interruptibly(work) : without_gil(work);
  if (!is_done) return nb::none();
  return to_python(planned.candidates().take());
}

nb::object change(Job& job, const std::vector<std::string>& settings) {
  return to_text(run_interruptibly([&](const auto& /*interrupted*/) { return job.change(settings); }));
}

void create_request(Request* request, const NamedPipeline& pipeline, const std::vector<std::string>& inputs,
                    const BorrowedArray* array, const std::vector<std::string>& settings,
                    const std::optional<std::string>& device, const std::optional<std::string>& record,
                    bool publishes) {
  new (request) Request{
      pipeline,
      {.inputs = inputs, .input_origin = Origin("data"), .record = record, .device = device, .settings = settings},
      array != nullptr ? std::optional<Samples>(*array) : std::nullopt,
      publishes};
}

void add_column(Request& request, const std::string& name, const BorrowedArray* numbers) {
  request.table.push_back({name, numbers != nullptr ? std::optional<Samples>(*numbers) : std::nullopt});
}

}  // namespace

void bind_runs(nb::module_& module) {
  using nb::arg;
  nb::class_<Request>(module, "Request")
      .def("__init__", create_request, arg("pipeline"), arg("inputs"), arg("array").none(), arg("settings"),
           arg("device").none(), arg("record").none(), arg("publishes"), nb::keep_alive<1, 4>())
      .def("add_column", add_column, arg("name"), arg("numbers").none(), nb::keep_alive<1, 3>())
      .def("plan", [](const Request& request) {
        return run_interruptibly([&](const auto& /*interrupted*/) { return std::make_unique<Planned>(request); })
            .release();
      });
  nb::class_<Planned>(module, "Planned")
      .def("fits", [](const Planned& planned, const BorrowedArray& array) { return planned.fits(array); })
      .def("search", search);
  nb::class_<Job>(module, "Job")
      .def(nb::init<Request, bool>(), nb::keep_alive<1, 2>())
      .def_prop_ro("axis_names", [](const Job& job) { return names_of(job.stream().axes, &Axis::name); })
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
