#pragma once

#include "sluice/pipeline/stage.hpp"

namespace sluice {

// A stage type that, with certain keys, is a stage of another kind.
class HasVariant {
 public:
  // The stage that is to read these settings in this one's place, if any.
  [[nodiscard]] virtual std::unique_ptr<Stage> variant_for(const Value& settings) const = 0;

 protected:
  ~HasVariant() = default;
};

}  // namespace sluice
