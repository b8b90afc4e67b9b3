// What a menu and a coincidence share to pass on the pulses behind their decisions.
#pragma once

#include <queue>

#include "sluice/pipeline/combiner.hpp"

namespace sluice {

inline void add_pulse_fields(std::vector<Field>& fields) {
  for (const char* name : {"high from", "high to", "made from", "made to"})
    fields.push_back({.name = name, .is_hidden = true});
}

// The starts of the pulses that are not yet decided on. A veto that reads the decision must wait from the earliest.
class OpenPulses {
 public:
  [[nodiscard]] u64 earliest() const { return opened_.empty() ? kUnbounded : opened_.top(); }

  void open(u64 start) { opened_.push(start); }

  void close(u64 start) {
    for (closed_.push(start); !closed_.empty() && closed_.top() <= earliest(); closed_.pop()) {
      if (closed_.top() == earliest()) opened_.pop();
    }
  }

  void keep(Archive& state) { state(opened_, closed_); }

 private:
  using Heap = std::priority_queue<u64, std::vector<u64>, std::greater<>>;

  Heap opened_;
  Heap closed_;  // of those, the ones that are not yet at its top
};

}  // namespace sluice
