#include "sluice/kernels/base/level.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace sluice {
namespace {

static_assert(std::numeric_limits<long double>::digits >= 64, "levels must hold any 64-bit integer");

template <class T>
Level float_level(long double value, Polarity polarity, bool strict) {
  constexpr T kInfinity = std::numeric_limits<T>::infinity();
  const long double oriented = orient(value, polarity);
  T least = static_cast<T>(oriented);
  if (least < oriented || (strict && least == oriented)) {
    if (least == kInfinity) return {to_key(least), false};
    least = std::nextafter(least, kInfinity);
  }
  return {to_key(least), true};
}

template <class T>
Level integer_level(long double value, Polarity polarity, bool strict) {
  const i128 lowest = number(std::numeric_limits<T>::min()).integer;
  const i128 highest = number(std::numeric_limits<T>::max()).integer;
  const long double bounded = std::clamp(value, -0x1p65L, 0x1p65L);
  const auto down = static_cast<i128>(std::floor(bounded));
  const auto up = static_cast<i128>(std::ceil(bounded));
  if (polarity == Polarity::positive) {
    const i128 least = strict ? down + 1 : up;
    return {to_key(static_cast<T>(std::clamp(least, lowest, highest))), least <= highest};
  }
  const i128 most = strict ? up - 1 : down;
  return {to_key(orient(static_cast<T>(std::clamp(most, lowest, highest)), polarity)), most >= lowest};
}

Level make_level(SampleType type, long double value, Polarity polarity, bool strict) {
  return visit_sample_type(type, [&]<class T>(T) {
    if constexpr (std::is_floating_point_v<T>) {
      return float_level<T>(value, polarity, strict);
    } else {
      return integer_level<T>(value, polarity, strict);
    }
  });
}

}  // namespace

Level level_beyond(SampleType type, long double value, Polarity polarity) {
  return make_level(type, value, polarity, /*strict=*/true);
}

Level level_reaching(SampleType type, long double value, Polarity polarity) {
  return make_level(type, value, polarity, /*strict=*/false);
}

Level lowest_level(SampleType type) {
  return level_reaching(type, -std::numeric_limits<long double>::infinity(), Polarity::positive);
}

Level looser(Level a, Level b) {
  return a.reachable && (!b.reachable || a.least_key < b.least_key) ? a : b;
}

}  // namespace sluice
