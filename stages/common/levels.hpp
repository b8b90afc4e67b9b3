// Reads a stage's levels, typed in counts or in the source's unit.
#pragma once

#include <fmt/format.h>

#include "sluice/kernels/base/level.hpp"
#include "sluice/pipeline/component.hpp"
#include "sluice/pipeline/stream.hpp"

namespace sluice {

// Levels in counts: one for all channels, or one for each.
class ChannelLevels {
 public:
  // Empty if the key is absent or wrong.
  ChannelLevels(const std::string& key, const OneOrMore<Quantity>& typed, const StreamInfo& input, u64 channels,
                Checker& check) {
    if (typed.size() > 1 && typed.size() != channels) {
      check.refuse(key, fmt::format("{} levels are listed, and the stream has {} channel{}", typed.size(), channels,
                                    channels == 1 ? "" : "s"));
    } else if (!check.attempt(key, [&] {
                 for (const Quantity& level : typed) counts_.push_back(input.counts_in(level));
               })) {
      counts_.clear();
    }
  }

  [[nodiscard]] size_t size() const { return counts_.size(); }
  [[nodiscard]] bool empty() const { return counts_.empty(); }
  [[nodiscard]] long double operator[](size_t channel) const { return counts_[size() == 1 ? 0 : channel]; }

 private:
  std::vector<long double> counts_;
};

}  // namespace sluice
