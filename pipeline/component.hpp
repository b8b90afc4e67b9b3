// What sources, stages and sinks have in common.
#pragma once

#include "sluice/kernels/device/device.hpp"
#include "sluice/pipeline/settings/checker.hpp"
#include "sluice/pipeline/settings/parameters.hpp"

namespace sluice {

// A source, a stage or a sink: something that a pipeline file names by `type` and gives parameters.
class Component : Immovable {
 public:
  virtual ~Component() = default;
  virtual void declare(Parameters& parameters) = 0;

  bool overwrites = false;  // `run.overwrite`, for a source or a sink that writes files. It is set before plan().
};

}  // namespace sluice
