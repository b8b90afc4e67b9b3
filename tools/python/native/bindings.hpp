// Each adds one part of the module `sluice._native`, which _native.pyi describes.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace sluice::python {

void bind_runs(nanobind::module_& module);
void bind_files(nanobind::module_& module);
void bind_peaks(nanobind::module_& module);
void bind_tuning(nanobind::module_& module);
void bind_subscription(nanobind::module_& module);

// Files and senders may hold any bytes, and nanobind refuses what is not UTF-8.
inline nanobind::object to_text(std::string_view bytes) {
  return nanobind::steal(PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "replace"));
}

}  // namespace sluice::python
