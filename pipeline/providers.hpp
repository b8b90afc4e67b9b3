// Who provides each registered name: Sluice itself, or a plug-in.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace sluice {

// An addition to one of the registries.
struct RegistryEntry {
  std::string_view kind;  // as in "stage" or "format"
  std::string name;
  std::function<void()> add;
};

// Makes the addition at once, or for a plug-in when all its names have proved free.
void register_entry(RegistryEntry entry);

struct Provider {
  std::filesystem::path library;  // empty for what is built in
  bool has_gpu_kernels = true;
};

// Calls `load`, which must not throw, and makes all the additions that it registers. If a name is taken, it makes none
// and throws an InputError. Returns how many there were.
size_t register_from(const Provider& provider, const std::function<void()>& load);

// Whether this stage type comes from a plug-in that was built without CUDA.
bool lacks_gpu_kernels(std::string_view stage_type);

}  // namespace sluice
