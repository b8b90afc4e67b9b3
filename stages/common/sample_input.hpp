// How a stage that takes steps reads its window.
#pragma once

#include "sluice/kernels/device/sample_reader.hpp"
#include "sluice/pipeline/stage.hpp"

namespace sluice {

// `type` is that of the input that the stage was planned for.
inline SampleReader reader_of(const Work& work, SampleType type) {
  return {type, work.window.samples, work.steps};
}

}  // namespace sluice
