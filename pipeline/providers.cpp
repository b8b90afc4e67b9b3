#include "sluice/pipeline/providers.hpp"

#include <fmt/format.h>

#include <map>
#include <optional>
#include <utility>

#include "sluice/pipeline/settings/mistake.hpp"

namespace sluice {
namespace {

struct Enrolled {
  std::map<std::pair<std::string, std::string>, Provider> providers;  // by kind and name
  std::optional<std::vector<Enrolment>> pending;                      // while a library is being loaded
};

Enrolled& enrolled() {
  static Enrolled all;
  return all;
}

}  // namespace

void enrol(Enrolment enrolment) {
  if (enrolled().pending) return enrolled().pending->push_back(std::move(enrolment));
  if (!enrolled().providers.try_emplace({std::string(enrolment.kind), enrolment.name}).second)
    throw std::logic_error("two components are registered as '" + enrolment.name + "'");
  enrolment.add();
}

size_t enrol_from(const Provider& provider, const std::function<void()>& load) {
  enrolled().pending.emplace();
  load();
  const std::vector<Enrolment> enrolments = *std::exchange(enrolled().pending, std::nullopt);
  auto providers = enrolled().providers;
  for (const Enrolment& enrolment : enrolments) {
    const auto [entry, is_new] = providers.try_emplace({std::string(enrolment.kind), enrolment.name}, provider);
    if (is_new) continue;
    const std::filesystem::path& other = entry->second.library;
    const std::string subject = fmt::format("a {} named '{}'", enrolment.kind, enrolment.name);
    if (other == provider.library) throw InputError(subject + " is registered twice");
    throw InputError(fmt::format("it has {}, and so has {}", subject,
                                 other.empty() ? "Sluice itself" : "the plug-in '" + other.string() + "'"));
  }
  enrolled().providers = std::move(providers);
  for (const Enrolment& enrolment : enrolments) enrolment.add();
  return enrolments.size();
}

bool lacks_gpu_kernels(std::string_view stage_type) {
  const auto found = enrolled().providers.find({"stage", std::string(stage_type)});
  return found != enrolled().providers.end() && !found->second.has_gpu_kernels;
}

}  // namespace sluice
