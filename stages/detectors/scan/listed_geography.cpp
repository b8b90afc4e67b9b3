#include <fmt/format.h>

#include <numbers>
#include <numeric>

#include "sluice/kernels/device/carver.hpp"
#include "sluice/stages/common/streams.hpp"
#include "sluice/stages/detectors/scan/geography.hpp"
#include "sluice/stages/formats/satscan/records.hpp"
#include "sluice/stages/io/json_quoted.hpp"

namespace sluice {
namespace {

constexpr double kEarthRadiusKm = 6367;  // as SaTScan has it
constexpr u64 kMostNeighbours = u64{1} << 29U;

using Point = std::vector<double>;

double squared_distance(const Point& from, const Point& to) {
  double sum = 0;
  for (size_t axis = 0; axis < from.size(); ++axis) sum += (from[axis] - to[axis]) * (from[axis] - to[axis]);
  return sum;
}

class ListedGeography final : public Geography {
 public:
  ListedGeography(Places locations, Places given_centres, const ScanSettings& settings)
      : ids_(std::move(locations.ids)),
        given_centres_(std::move(given_centres.coordinates)),
        is_latlon_(settings.coordinates == Coordinates::latlon) {
    if (ids_.size() != settings.places)
      throw InputError(fmt::format("there are {} locations, and a frame has {} places", ids_.size(), settings.places));
    merge(locations.coordinates);
    for (const Point& point : given_centres_) centre_points_.push_back(in_space(point));
    if (given_centres_.empty()) centre_points_ = site_points_;
    if (centre_points_[0].size() != site_points_[0].size())
      throw InputError("the centres and the locations have different numbers of coordinates");
    sites = static_cast<u32>(site_points_.size());
    centres = static_cast<u32>(centre_points_.size());
    list_neighbours(settings.radius.value_or(HUGE_VAL) * kLeeway);
  }

  [[nodiscard]] Zones zones_in(const std::byte* copy) const override {
    return {.neighbours = neighbours_.in(copy), .starts = starts_.in(copy)};
  }

  [[nodiscard]] u32 site_of(u64 place) const override { return site_of_place_[place]; }
  [[nodiscard]] u64 place_of(u32 site) const override { return places_of_site_[site][0]; }
  [[nodiscard]] bool is_named_before(u32 site, u32 other) const override {
    return ids_[place_of(site)] < ids_[place_of(other)];
  }

  // Circles are ordered and limited by the chord, and reported by the arc.
  [[nodiscard]] double distance(u32 centre, u32 site) const override {
    const double chord = std::sqrt(squared_distance(centre_points_[centre], site_points_[site]));
    return is_latlon_ ? 2 * kEarthRadiusKm * std::asin(std::min(chord / (2 * kEarthRadiusKm), 1.0)) : chord;
  }

  [[nodiscard]] std::string name_of_site(u32 site) const override {
    std::string names;
    for (const u64 place : places_of_site_[site]) names += (names.empty() ? "" : ",") + json_quoted(ids_[place]);
    return names;
  }

  [[nodiscard]] std::string name_of_centre(u32 centre) const override {
    return given_centres_.empty() ? json_quoted(ids_[place_of(centre)])
                                  : fmt::format("[{}]", fmt::join(given_centres_[centre], ","));
  }

 private:
  [[nodiscard]] Point in_space(const Point& point) const {
    if (!is_latlon_) return point;
    if (point.size() != 2) throw InputError("`latlon` needs two coordinates");
    const double latitude = point[0] * std::numbers::pi / 180;
    const double longitude = point[1] * std::numbers::pi / 180;
    return {kEarthRadiusKm * std::cos(longitude) * std::cos(latitude),
            kEarthRadiusKm * std::sin(longitude) * std::cos(latitude), kEarthRadiusKm * std::sin(latitude)};
  }

  void merge(const std::vector<Point>& points) {
    std::map<Point, u32> known;
    for (const Point& point : points) {
      const auto [entry, is_new] = known.emplace(point, known.size());
      if (is_new) {
        site_points_.push_back(in_space(point));
        places_of_site_.emplace_back();
      }
      places_of_site_[entry->second].push_back(site_of_place_.size());
      site_of_place_.push_back(entry->second);
    }
    for (std::vector<u64>& places : places_of_site_)
      std::ranges::sort(places, {}, [&](u64 place) -> const std::string& { return ids_[place]; });
  }

  [[nodiscard]] size_t widest_axis() const {
    std::vector<double> widths;
    for (size_t axis = 0; axis < site_points_[0].size(); ++axis) {
      const auto [least, most] =
          std::ranges::minmax_element(site_points_, {}, [&](const Point& at) { return at[axis]; });
      widths.push_back((*most)[axis] - (*least)[axis]);
    }
    return std::ranges::max_element(widths) - widths.begin();
  }

  void list_neighbours(double radius) {
    const auto refuse = [] { throw InputError("so many locations need a `radius` that leaves each fewer neighbours"); };
    if (std::isinf(radius) && u64{centres} * sites > kMostNeighbours) refuse();
    // Only the sites in a slab about each centre need be measured.
    const size_t axis = widest_axis();
    const auto along_axis = [&](u32 site) { return site_points_[site][axis]; };
    std::vector<u32> in_order(sites);
    std::iota(in_order.begin(), in_order.end(), 0);
    std::ranges::sort(in_order, {}, along_axis);
    std::vector<u32> neighbours;
    std::vector<u64> starts{0};
    std::vector<std::pair<double, u32>> near;
    for (const Point& centre : centre_points_) {
      near.clear();
      const auto first = std::ranges::lower_bound(in_order, centre[axis] - radius, {}, along_axis);
      const auto end = std::ranges::upper_bound(in_order, centre[axis] + radius, {}, along_axis);
      for (const u32 site : std::span(first, end)) {
        if (const double square = squared_distance(centre, site_points_[site]); square <= radius * radius)
          near.emplace_back(square, site);
      }
      std::ranges::sort(near, [&](const auto& one, const auto& other) {
        return one.first != other.first ? one.first < other.first
                                        : site_points_[one.second] < site_points_[other.second];
      });
      for (const auto& [square, site] : near) neighbours.push_back(site);
      if (neighbours.size() > kMostNeighbours) refuse();
      starts.push_back(neighbours.size());
      longest_zone = std::max(longest_zone, near.size());
    }
    starts_ = {starts, tables};
    neighbours_ = {neighbours, tables};
  }

  std::vector<std::string> ids_;
  std::vector<Point> given_centres_;
  bool is_latlon_;
  std::vector<u32> site_of_place_;
  std::vector<std::vector<u64>> places_of_site_;  // in the order of their ids
  std::vector<Point> site_points_;
  std::vector<Point> centre_points_;
  ConstantTable<u64> starts_;
  ConstantTable<u32> neighbours_;
};

}  // namespace

std::shared_ptr<const Geography> listed_geography(const ScanSettings& settings, const StreamInfo& input) {
  const auto places_from = [&](const std::filesystem::path& file, const char* entry, bool has_ids) {
    return file.empty() ? Places::of_text(metadata_of(input, entry), has_ids)
                        : Places::read(file, has_ids, settings.coordinates == Coordinates::latlon);
  };
  return std::make_shared<ListedGeography>(places_from(settings.locations_file, "location_list", /*has_ids=*/true),
                                           places_from(settings.centres_file, "centre_list", /*has_ids=*/false),
                                           settings);
}

}  // namespace sluice
