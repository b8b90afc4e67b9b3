// The positions and weights that all trials share, computed once.
#pragma once

#include "files/star_file.hpp"
#include "model.hpp"

namespace sluice::milkyway {

// In kpc.
double distance_of(double magnitude);

// All that no trial changes, in one block for the device.
class Tables {
 public:
  Tables(const Model& model, std::span<const CatalogueStar> catalogue, Precision precision);

  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }

  // These point into a copy of the bytes.
  [[nodiscard]] AreaTables area(size_t index, Precision precision, const std::byte* copy) const;
  [[nodiscard]] const Node* nodes(const std::byte* copy) const { return reinterpret_cast<const Node*>(copy + nodes_); }
  [[nodiscard]] const Star* stars(const std::byte* copy) const { return reinterpret_cast<const Star*>(copy + stars_); }

  [[nodiscard]] Precision precision() const { return precision_; }
  [[nodiscard]] u64 star_count() const { return star_count_; }
  // Of the background's quadratic term, over the stripe less its cuts.
  [[nodiscard]] double quadratic_integral() const { return quadratic_integral_; }

 private:
  class Convolution;

  struct AreaPlaces {
    AreaTables sizes;
    u64 points;
    u64 float_points;
    u64 equator;
    u64 bands;
  };

  void add_area(const Area& area, u64 wedge, const Convolution& convolution);
  // Returns their offset.
  template <class T>
  u64 append(const std::vector<T>& items);

  Precision precision_;
  u64 star_count_;
  std::vector<std::byte> bytes_;
  std::vector<AreaPlaces> areas_;
  u64 nodes_ = 0;
  u64 stars_ = 0;
  double quadratic_integral_ = 0;
};

}  // namespace sluice::milkyway
