#include "sluice/config/ready_made.hpp"
#include "sluice/tools/python/native/background.hpp"
#include "sluice/tools/python/native/bindings.hpp"
#include "sluice/tools/python/native/dlpack.hpp"
#include "sluice/tools/python/native/documents.hpp"

namespace sluice::python {
namespace {

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  const auto raise = [](const char* type, const std::exception& error) {
    PyErr_SetObject(nb::module_::import_("sluice._errors").attr(type).ptr(), to_text(error.what()).ptr());
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const InputError& error) {
    raise("InputError", error);
  } catch (const std::runtime_error& error) {
    raise("RunError", error);
  }
}

void bind(nb::module_& module) {
  keep_notes_for_python();
  nb::set_leak_warnings(false);  // a notebook leaves objects alive at its exit
  nb::register_exception_translator(translate);
  module.attr("version") = SLUICE_VERSION;
  module.def("pipelines", ready_made_names);
  module.def("disown",
             [](const nb::handle& object) { nb::inst_set_state(object, /*ready=*/false, /*destruct=*/false); });
  nb::class_<BorrowedArray>(module, "Array")
      .def(nb::init<const nb::handle&, const std::string&, const std::string&>())
      .def_ro("shape", &BorrowedArray::shape)
      .def_ro("is_complex", &BorrowedArray::complex);
  nb::class_<NamedPipeline>(module, "Pipeline")
      .def(nb::init<std::string, std::optional<std::string>>(), nb::arg("name"), nb::arg("text").none())
      .def_prop_ro("columns", &NamedPipeline::source_columns)
      .def("takes_hits", &NamedPipeline::takes_hits);
  bind_runs(module);
  bind_files(module);
  bind_peaks(module);
  bind_tuning(module);
  bind_subscription(module);
}

}  // namespace
}  // namespace sluice::python

NB_MODULE(_native, module) {
  sluice::python::bind(module);
}
