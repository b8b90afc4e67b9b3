#include <fmt/format.h>

#include "sluice/kernels/device/carver.hpp"
#include "sluice/stages/detectors/scan/geography.hpp"

namespace sluice {
namespace {

constexpr u64 kMostGridOffsets = u64{1} << 26U;

class GridGeography final : public Geography {
 public:
  explicit GridGeography(const ScanSettings& settings) : axes_(settings.place_axes) {
    if (axes_.size() > kMostZoneAxes) throw InputError("a grid may have up to three axes");
    steps_.fill(1);
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      const Axis& own = axes_[axis];
      if (own.coordinate && (!own.coordinate->table.empty() || own.coordinate->step == 0))
        throw InputError(fmt::format("axis '{}' has no even step, so its places need `locations`", own.name));
      zones_.shape.at(slot_of(axis)) = static_cast<u32>(own.length);
      zones_.wraps.at(slot_of(axis)) = own.wraps;
      if (own.coordinate) steps_.at(slot_of(axis)) = own.coordinate->step;
    }
    // In square cells, distances that are equal then compare so.
    unit_ = std::abs(steps_.back());
    for (double& step : steps_) step /= unit_;
    sites = centres = static_cast<u32>(settings.places);
    const std::vector<GridOffset> offsets = offsets_within(settings.radius.value_or(HUGE_VAL) / unit_ * kLeeway);
    offsets_ = {offsets, tables};
    longest_zone = zones_.offset_count = static_cast<u32>(offsets.size());
  }

  [[nodiscard]] Zones zones_in(const std::byte* copy) const override {
    Zones zones = zones_;
    zones.offsets = offsets_.in(copy);
    return zones;
  }

  [[nodiscard]] u32 site_of(u64 place) const override { return static_cast<u32>(place); }
  [[nodiscard]] u64 place_of(u32 site) const override { return site; }
  [[nodiscard]] bool is_named_before(u32 site, u32 other) const override { return site < other; }

  [[nodiscard]] double distance(u32 centre, u32 site) const override {
    const auto from = zones_.position_of(centre);
    const auto to = zones_.position_of(site);
    GridOffset offset{};
    for (size_t axis = 0; axis < kMostZoneAxes; ++axis) {
      const u32 apart = std::max(from[axis], to[axis]) - std::min(from[axis], to[axis]);
      offset.along[axis] =
          static_cast<std::int32_t>(zones_.wraps[axis] ? std::min(apart, zones_.shape[axis] - apart) : apart);
    }
    return std::sqrt(std::get<0>(order_of(offset))) * unit_;
  }

  [[nodiscard]] std::string name_of_site(u32 site) const override {
    const auto position = zones_.position_of(site);
    std::vector<u64> indices;
    indices.reserve(axes_.size());
    for (size_t axis = 0; axis < axes_.size(); ++axis)
      indices.push_back(axes_[axis].first_index + position.at(slot_of(axis)));
    return fmt::format("[{}]", fmt::join(indices, ","));
  }

  [[nodiscard]] std::string name_of_centre(u32 centre) const override { return name_of_site(centre); }

 private:
  [[nodiscard]] size_t slot_of(size_t axis) const { return kMostZoneAxes - axes_.size() + axis; }

  // The squared distance, and for equals the coordinates.
  [[nodiscard]] std::tuple<double, double, double, double> order_of(const GridOffset& offset) const {
    const double x = offset.along[0] * steps_[0];
    const double y = offset.along[1] * steps_[1];
    const double z = offset.along[2] * steps_[2];
    return {(x * x) + (y * y) + (z * z), x, y, z};
  }

  [[nodiscard]] std::vector<GridOffset> offsets_within(double radius) const {
    GridOffset least{};
    GridOffset most{};
    double box = 1;
    for (size_t axis = 0; axis < kMostZoneAxes; ++axis) {
      const double length = zones_.shape[axis];
      const double reach = radius / std::abs(steps_[axis]);
      least.along[axis] = -static_cast<std::int32_t>(std::min(zones_.wraps[axis] ? length / 2 : length - 1, reach));
      most.along[axis] = static_cast<std::int32_t>(std::min((length - 1) / (zones_.wraps[axis] ? 2 : 1), reach));
      box *= 1.0 + most.along[axis] - least.along[axis];
    }
    if (box > kMostGridOffsets) throw InputError("the circles are too wide for a grid this large; set `radius`");
    std::vector<GridOffset> offsets;
    for (std::int32_t x = least.along[0]; x <= most.along[0]; ++x) {
      for (std::int32_t y = least.along[1]; y <= most.along[1]; ++y) {
        for (std::int32_t z = least.along[2]; z <= most.along[2]; ++z) {
          if (const GridOffset offset{{x, y, z}}; std::get<0>(order_of(offset)) <= radius * radius)
            offsets.push_back(offset);
        }
      }
    }
    std::ranges::sort(offsets, {}, [&](const GridOffset& offset) { return order_of(offset); });
    return offsets;
  }

  std::vector<Axis> axes_;
  Zones zones_;
  std::array<double, kMostZoneAxes> steps_{};
  double unit_ = 1;
  ConstantTable<GridOffset> offsets_;
};

}  // namespace

std::shared_ptr<const Geography> grid_geography(const ScanSettings& settings) {
  return std::make_shared<GridGeography>(settings);
}

}  // namespace sluice
