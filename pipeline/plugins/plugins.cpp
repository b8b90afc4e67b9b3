#include "sluice/pipeline/plugins/plugins.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <set>

#include "sluice/pipeline/plugins/stamp.hpp"
#include "sluice/pipeline/settings/readers.hpp"
#include "sluice/pipeline/text/lists.hpp"

namespace sluice {
namespace {

using LibraryPath = std::filesystem::path;

std::set<LibraryPath> loaded_libraries;
bool refuses_new_paths = false;

// Never the working folder, nor the pipeline's: a name must only find what was installed on purpose.
std::vector<LibraryPath> plugin_folders() {
  std::vector<LibraryPath> folders;
  const auto add = [&](const LibraryPath& folder) {
    if (!folder.empty() && std::ranges::count(folders, folder) == 0) folders.push_back(folder);
  };
  const char* listed = std::getenv("SLUICE_PLUGIN_PATH");
  std::ranges::for_each(split_text(listed != nullptr ? listed : "", ":"), add);
  std::error_code unknown;
  for (const LibraryPath& beside :
       {core_folder(), std::filesystem::canonical("/proc/self/exe", unknown).parent_path()}) {
    if (!beside.empty()) add(beside / SLUICE_PLUGIN_FOLDER);
  }
  return folders;
}

LibraryPath find_plugin(const Value& entry) {
  std::error_code unknown;
  const std::string name = Reader<std::string>::read(entry);
  if (names_plugin_by_path(name)) {
    const LibraryPath path = Reader<LibraryPath>::read(entry);
    if (std::filesystem::is_regular_file(path, unknown)) return std::filesystem::canonical(path);
    throw InputError(
        fmt::format("cannot load the plug-in '{}': {}", path.string(),
                    std::filesystem::exists(path, unknown) ? "it is not a file" : "there is no such file"));
  }
  std::vector<std::string> searched;
  for (const LibraryPath& folder : plugin_folders()) {
    const LibraryPath path = folder / ("lib" + name + ".so");
    if (std::filesystem::is_regular_file(path, unknown)) return std::filesystem::canonical(path);
    searched.push_back(folder);
  }
  throw InputError(
      fmt::format("no plug-in '{0}' is installed: there is no lib{0}.so in {1}. Give its path, or add its folder to "
                  "SLUICE_PLUGIN_PATH",
                  name, fmt::join(searched, " or ")));
}

template <size_t Size>
std::string stamped_text(const std::array<char, Size>& letters) {
  return {letters.begin(), std::ranges::find(letters, '\0')};
}

void refuse_unless_built_for_this_core(const PluginStamp& stamp) {
  const auto refuse = [](const std::string& cause) { throw InputError(cause + "; rebuild it against this Sluice"); };
  if (stamp.version != kCoreStamp.version) {
    refuse(fmt::format("it was built for Sluice {}, and this is version {}", stamped_text(stamp.version),
                       stamped_text(kCoreStamp.version)));
  }
  if (stamp.headers != kCoreStamp.headers) {
    refuse(fmt::format("it was built against other headers of version {} ({}, and these are {})",
                       stamped_text(stamp.version), stamped_text(stamp.headers), stamped_text(kCoreStamp.headers)));
  }
  if (stamp.standard_library != kCoreStamp.standard_library) {
    refuse(fmt::format("it was built with {}, and Sluice with {}", stamped_text(stamp.standard_library),
                       stamped_text(kCoreStamp.standard_library)));
  }
}

void open_library(const Provider& provider) {
  const void* handle = nullptr;
  const size_t added =
      register_from(provider, [&] { handle = dlopen(provider.library.c_str(), RTLD_NOW | RTLD_LOCAL); });
  if (handle == nullptr) throw InputError(dlerror());
  if (added == 0) throw InputError("it registers nothing");
}

}  // namespace

std::filesystem::path core_folder() {
  // It must be private: the linker moves a public variable into any program that uses it.
  static const char in_core = 0;
  Dl_info core{};
  dladdr(&in_core, &core);
  std::error_code unknown;
  return std::filesystem::canonical(core.dli_fname, unknown).parent_path();
}

bool names_plugin_by_path(std::string_view entry) {
  return entry.find('/') != std::string_view::npos || entry.ends_with(".so");
}

LibraryPath load_plugin(const Value& entry) {
  LibraryPath library = find_plugin(entry);
  if (loaded_libraries.contains(library)) return library;
  if (refuses_new_paths && names_plugin_by_path(entry.text)) {
    throw InputError(
        fmt::format("loading '{0}' would run its code, which this command does only when told to. If you trust it, add "
                    "--plugin {0}",
                    library.string()));
  }
  try {
    const std::optional<PluginStamp> stamp = read_stamp(library);
    if (!stamp) throw InputError("it is not a Sluice plug-in; build it with CMake's sluice_add_plugin()");
    refuse_unless_built_for_this_core(*stamp);
    open_library({library, stamp->has_gpu_kernels != 0});
  } catch (const InputError& error) {
    throw InputError(fmt::format("cannot load the plug-in '{}': {}", library.string(), error.what()));
  }
  loaded_libraries.insert(library);
  return library;
}

void load_plugins(const std::vector<std::string>& entries) {
  for (const std::string& entry : entries) load_plugin(Value::of_text("", entry, {"--plugin"}));
  refuses_new_paths = true;
}

}  // namespace sluice
