#pragma once

namespace sluice {

// Marks a stage whose GPU form needs cuFFT, so that `device: auto` can keep to the CPU where that is missing.
class UsesFft {
 protected:
  ~UsesFft() = default;
};

}  // namespace sluice
