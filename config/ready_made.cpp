#include "sluice/config/ready_made.hpp"

#include <algorithm>

#include "sluice/pipeline/plugins/plugins.hpp"
#include "sluice/pipeline/settings/mistake.hpp"

namespace sluice {
namespace {

// A build folder has a link of its own.
std::filesystem::path ready_made_folder() {
  const std::filesystem::path beside = core_folder();
  std::error_code error;
  const std::filesystem::path built = std::filesystem::canonical(beside / SLUICE_BUILT_PIPELINES, error);
  return error ? (beside / SLUICE_INSTALLED_PIPELINES).lexically_normal() : built;
}

bool is_ready_made(const std::string& name) {
  return std::ranges::count(ready_made_names(), name) != 0;
}

std::string why_not_ready_made(const std::string& name) {
  const std::vector<std::string> names = ready_made_names();
  if (names.empty()) return "the ready-made pipelines are missing from " + ready_made_folder().string();
  return unknown_name("ready-made pipeline", name, names);
}

}  // namespace

std::vector<std::string> ready_made_names() {
  std::vector<std::string> names;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(ready_made_folder(), absent)) {
    if (entry.path().extension() == ".yaml") names.push_back(entry.path().stem());
  }
  std::ranges::sort(names);
  return names;
}

std::filesystem::path find_ready_made(const std::string& name) {
  if (!is_ready_made(name)) throw InputError(why_not_ready_made(name));
  return ready_made_folder() / (name + ".yaml");
}

std::filesystem::path find_pipeline(const std::string& typed) {
  std::filesystem::path path(typed);
  std::error_code error;
  const std::filesystem::file_type type = std::filesystem::status(path, error).type();
  const bool is_absent = type == std::filesystem::file_type::not_found;
  // A folder of results may well be named after its pipeline.
  if ((is_absent || type == std::filesystem::file_type::directory) && is_ready_made(typed))
    return find_ready_made(typed);
  if (!is_absent) return path;

  std::string cause = "cannot read the pipeline: " + error.message();
  if (const std::string stem = path.stem(); is_ready_made(stem)) {
    cause += "; for the ready-made one, give just '" + stem + "'";
  } else if (stem == typed) {
    cause += "; " + why_not_ready_made(typed);
  }
  throw InputError({typed}, cause);
}

}  // namespace sluice
