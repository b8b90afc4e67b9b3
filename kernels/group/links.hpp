// Which hits `group` links: those that are near each other in time, and on each frame axis or by a table of pairs.
#pragma once

#include <algorithm>
#include <array>

#include "sluice/kernels/base/divisor.hpp"

namespace sluice {

inline constexpr u32 kMostGroupedAxes = 6;

// A *site* is a cell's place on the axes that count. An axis on which any distance links does not.
struct Links {
  struct Axis {
    Divisor length{1};
    u32 within = 0;
    u32 site_stride = 0;  // 0 if it does not count
    bool wraps = false;
  };

  // An index on each axis.
  using Place = std::array<u32, kMostGroupedAxes>;

  std::array<Axis, kMostGroupedAxes> axes{};  // the innermost first
  u32 rank = 0;
  u32 sites = 1;
  u64 frames = 0;  // the most from one hit's last frame to the other's first
  bool diagonal = true;
  // If set, it replaces `within`: the neighbours of site s are pairs[i], for pairs[s] <= i < pairs[s + 1].
  const u32* pairs = nullptr;

  [[nodiscard]] SLUICE_HOST_DEVICE Place place_of(u32 cell) const {
    Place place{};
    for (u32 axis = 0; axis < rank; ++axis) {
      const auto outer = static_cast<u32>(axis + 1 == rank ? 0 : axes[axis].length.quotient(cell));
      place[axis] = cell - (outer * axes[axis].length.value());
      cell = outer;
    }
    return place;
  }

  [[nodiscard]] SLUICE_HOST_DEVICE u32 site_of(const Place& place) const {
    u32 site = 0;
    for (u32 axis = 0; axis < rank; ++axis) site += place[axis] * axes[axis].site_stride;
    return site;
  }

  // The shortest way from one index to another.
  [[nodiscard]] SLUICE_HOST_DEVICE i64 offset_on(u32 axis, u32 from, u32 to) const {
    const i64 length = axes[axis].length.value();
    const i64 offset = i64{to} - from;
    if (!axes[axis].wraps || (2 * offset <= length && 2 * offset > -length)) return offset;
    return offset > 0 ? offset - length : offset + length;
  }

  // Calls `visit(site, frames)` for each site that is linked to this place, its own too, with the frames that may lie
  // between two hits there.
  template <class Visit>
  SLUICE_HOST_DEVICE void for_each_neighbour(const Place& place, const Visit& visit) const {
    const u32 own = site_of(place);
    const auto visit_other = [&](u32 site) {
      if (site != own) visit(site, diagonal ? frames : 0);
    };
    visit(own, frames);
    if (pairs != nullptr) {
      for (u32 pair = pairs[own]; pair < pairs[own + 1]; ++pair) visit_other(pairs[pair]);
    } else if (diagonal && rank > 1) {
      visit_box(place, visit_other);
    } else {
      for (u32 axis = 0; axis < rank; ++axis)
        visit_row(axis, place[axis], own - (place[axis] * axes[axis].site_stride), visit_other);
    }
  }

 private:
  // Indices on one axis, which may go on over its end.
  struct Range {
    u32 first;
    u32 count;
  };

  [[nodiscard]] SLUICE_HOST_DEVICE Range range_around(u32 axis, u32 index) const {
    const u32 length = axes[axis].length.value();
    const u32 within = axes[axis].within;
    if (axes[axis].wraps)
      return {index >= within ? index - within : index + length - within, std::min((2 * within) + 1, length)};
    const u32 first = index - std::min(index, within);
    return {first, std::min(index + within + 1, length) - first};
  }

  [[nodiscard]] SLUICE_HOST_DEVICE u32 site_offset(u32 axis, u32 index) const {
    const u32 length = axes[axis].length.value();
    return (index < length ? index : index - length) * axes[axis].site_stride;
  }

  template <class Visit>
  SLUICE_HOST_DEVICE void visit_row(u32 axis, u32 index, u32 row, const Visit& visit) const {
    const Range range = range_around(axis, index);
    for (u32 step = 0; step < range.count; ++step) visit(row + site_offset(axis, range.first + step));
  }

  template <class Visit>
  SLUICE_HOST_DEVICE void visit_box(const Place& place, const Visit& visit) const {
    Place steps{};
    for (bool is_done = false; !is_done;) {
      u32 row = 0;
      is_done = true;
      for (u32 axis = 1; axis < rank; ++axis) {
        const Range range = range_around(axis, place[axis]);
        row += site_offset(axis, range.first + steps[axis]);
        if (!is_done) continue;
        is_done = ++steps[axis] == range.count;
        if (is_done) steps[axis] = 0;
      }
      visit_row(0, place[0], row, visit);
    }
  }
};

}  // namespace sluice
