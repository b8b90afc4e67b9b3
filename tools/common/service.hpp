// The monitor and the control socket register here, so that a run starts them without naming them.
#pragma once

#include "sluice/pipeline/control/run.hpp"

namespace sluice {

// Serves a run to the outside, on threads of its own, from before it starts until it is destroyed.
class Service : Immovable {
 public:
  virtual ~Service() = default;
};

struct ServiceType {
  // Objects to keys of `run`, and claims nothing.
  void (*check)(const RunSettings& settings, Checker& check);
  // Gives null if the settings do not ask for it. An InputError refuses the run.
  std::unique_ptr<Service> (*start)(Run& run);
};

inline std::vector<ServiceType>& service_types() {
  static std::vector<ServiceType> types;
  return types;
}

inline std::vector<std::unique_ptr<Service>> start_services(Run& run) {
  std::vector<std::unique_ptr<Service>> services;
  for (const ServiceType& type : service_types()) services.push_back(type.start(run));
  return services;
}

// Whether this key of `run` asks for a service, or configures one.
inline bool is_service_key(std::string_view key) {
  return key == "monitor" || key.starts_with("control");
}

struct ServiceRegistration {
  explicit ServiceRegistration(const ServiceType& type) noexcept { service_types().push_back(type); }
};

}  // namespace sluice
