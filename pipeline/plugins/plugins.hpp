// Loads libraries that add stages, sources, sinks and formats. They stay until the process ends.
#pragma once

#include <filesystem>

#include "sluice/pipeline/providers.hpp"
#include "sluice/pipeline/settings/value.hpp"

namespace sluice {

// Where libsluice.so is. What is installed with it is found from there, so that a prefix can be moved.
std::filesystem::path core_folder();

// An entry of `plugins` is a path, or else a name to look for among the installed plug-ins.
bool names_plugin_by_path(std::string_view entry);

// Loads a plug-in, unless it is loaded already, and returns its path. No pipeline may be running. If it throws an
// InputError, it has registered none of what the library holds.
std::filesystem::path load_plugin(const Value& entry);
// Loads the `--plugin` options of a command that searches nothing. From then on, load_plugin() refuses any other
// path, so that a look at a stranger's pipeline runs none of their code.
void load_plugins(const std::vector<std::string>& entries);

}  // namespace sluice
