// Loads libraries that add stages, sources, sinks and formats. They stay until the process ends.
#pragma once

#include <filesystem>
#include <functional>

#include "sluice/pipeline/settings/value.hpp"

namespace sluice {

// An entry of `plugins` is a path, or else a name to look for among the installed plug-ins.
bool names_plugin_by_path(std::string_view entry);

// Not while a pipeline runs. A second time, it does nothing. Returns the library's path, or throws an InputError
// and registers none of what the library holds.
std::filesystem::path load_plugin(const Value& entry);
// Those of the `--plugin` options of a command that searches nothing. From then on, load_plugin() refuses any other
// path, so that a look at a stranger's pipeline runs none of their code.
void load_plugins(const std::vector<std::string>& entries);

// An addition to one of the registries.
struct Enrolment {
  std::string_view kind;  // as in "stage" or "format"
  std::string name;
  std::function<void()> add;
};

// Makes it at once, or for a plug-in when all its names have proved free.
void enrol(Enrolment enrolment);

// Whether this stage type comes from a plug-in that was built without CUDA.
bool lacks_gpu_kernels(std::string_view stage_type);

}  // namespace sluice
