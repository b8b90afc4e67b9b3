#pragma once

#include "sluice/pipeline/sink.hpp"

namespace sluice {

// A sink whose format holds only some kinds of candidate.
class ParticularSink {
 public:
  // Called for each stage that publishes, once the stages are free of mistakes. Throws an InputError to refuse it.
  virtual void accept(const Schema& schema) const = 0;

 protected:
  ~ParticularSink() = default;
};

}  // namespace sluice
