// The requests that a run answers on its control socket. docs/control.md describes them.
#pragma once

#include <map>

#include "sluice/pipeline/control/run.hpp"

namespace sluice {

inline constexpr u64 kLargestControlRequest = u64{1} << 20U;

enum class ControlVerb : std::uint8_t { get, set, pause, resume, dump, stop };
constexpr auto enum_names(ControlVerb /*tag*/) {
  return std::array<std::string_view, 6>{"get", "set", "pause", "resume", "dump", "stop"};
}

// Throws an InputError.
ControlVerb read_verb(const std::string& name);
// The MJD of a UTC time, or of an MJD as text. Throws an InputError.
double read_date(const std::string& text);

struct ControlRequest {
  ControlVerb verb = ControlVerb::get;
  std::optional<std::string> setting;  // to get
  std::vector<std::string> settings;   // to set
  DumpRequest dump;

  // Throws an InputError.
  static ControlRequest parse(std::string_view text);
  // Throws an InputError if it holds text that is not UTF-8.
  [[nodiscard]] std::string to_json() const;

  // It may wait for as long as the pipeline is held up.
  [[nodiscard]] bool may_wait() const { return verb != ControlVerb::get && verb != ControlVerb::stop; }
  // Returns the reply, whatever goes wrong. `troubles` are the control socket's own, for the status.
  std::string carry_out(Run& run, const std::map<std::string, u64>& troubles) const;
};

std::string rejection(const std::string& cause);

// The result in a reply, as indented JSON. Throws an InputError with the cause of a rejection.
std::string result_of(std::string_view reply);

}  // namespace sluice
