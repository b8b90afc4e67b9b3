// The keys of `group` that say which hits are linked.
#pragma once

#include "sluice/kernels/group/links.hpp"
#include "sluice/stages/common/span.hpp"

namespace sluice {

class Linking {
 public:
  void declare(Parameters& parameters);
  // The result points into this object.
  Links plan(const std::vector<Axis>& axes, Checker& check);

  // See Links::pairs.
  [[nodiscard]] std::span<const u32> pair_table() const { return pairs_; }
  // The most sites that are linked to one.
  [[nodiscard]] u64 most_neighbours() const { return most_neighbours_; }

 private:
  [[nodiscard]] std::vector<u64> read_distances(const StreamInfo& stream) const;
  void read_pairs(u64 cells);

  KeyedList<SpanLength> within_;
  bool diagonal_ = true;
  std::filesystem::path neighbours_;

  std::vector<u32> pairs_;
  u64 most_neighbours_ = 1;
};

}  // namespace sluice
