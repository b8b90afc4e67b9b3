// Where a study's places are. Those with the same coordinates are one *site*.
#pragma once

#include "sluice/stages/detectors/scan/scan_settings.hpp"

namespace sluice {

class Geography : Immovable {
 public:
  // So that a place at exactly the radius, or a circle with exactly its share, is not lost to rounding.
  static constexpr double kLeeway = 1 + 1e-12;

  virtual ~Geography() = default;

  // From a copy of `tables` on any device.
  [[nodiscard]] virtual Zones zones_in(const std::byte* copy) const = 0;
  [[nodiscard]] virtual u32 site_of(u64 place) const = 0;
  [[nodiscard]] virtual u64 place_of(u32 site) const = 0;
  [[nodiscard]] virtual double distance(u32 centre, u32 site) const = 0;
  [[nodiscard]] virtual bool is_named_before(u32 site, u32 other) const = 0;
  // As JSON. A site gives the name of each of its places, parted by commas.
  [[nodiscard]] virtual std::string name_of_site(u32 site) const = 0;
  [[nodiscard]] virtual std::string name_of_centre(u32 centre) const = 0;

  [[nodiscard]] std::vector<u32> zone(u32 centre, u32 size) const {
    std::vector<u32> members;
    zones_in(tables.data()).walk(centre, [&](u32 site) {
      members.push_back(site);
      return members.size() < size;
    });
    return members;
  }

  u32 sites = 0;
  u32 centres = 0;
  u64 longest_zone = 1;
  std::vector<std::byte> tables;
};

// Both throw an InputError.
std::shared_ptr<const Geography> grid_geography(const ScanSettings& settings);
std::shared_ptr<const Geography> listed_geography(const ScanSettings& settings, const StreamInfo& input);

}  // namespace sluice
