// A ZeroMQ endpoint whose CURVE keys are named outside a pipeline file.
#pragma once

#include "sluice/stages/io/endpoint.hpp"
#include "sluice/tools/common/log.hpp"

namespace sluice {

// Reads the keys, which mistakes call by `names`, and logs any warnings. Throws an InputError.
inline Endpoint endpoint_with_keys(const std::string& address, bool binds, const KeyFiles& files,
                                   const KeyNames& names) {
  Typed typed;
  for (const std::string& name : {names.own, names.server, names.clients})
    typed.map.set({.key = name, .origin = {name}});
  Findings findings;
  Checker check(typed, findings);
  Endpoint endpoint{address, binds, files.load(binds, names, check)};
  findings.mistakes.throw_if_any();
  std::ranges::for_each(findings.warnings, log_warning);
  return endpoint;
}

}  // namespace sluice
