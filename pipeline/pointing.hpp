// Where a telescope looks, from a header or from the key `pointing`.
#pragma once

#include <map>

#include "sluice/pipeline/settings/parameters.hpp"

namespace sluice {

// J2000, in degrees.
struct SkyPosition {
  double ra = 0;
  double dec = 0;
};

// Either part may be unknown.
struct Pointing {
  std::string name;
  std::optional<double> ra;  // in degrees
  std::optional<double> dec;
  std::vector<SkyPosition> beams;

  // From `source_name`, `ra`, `dec` and `beam_positions`. What cannot be read is left unknown.
  static Pointing in_metadata(const std::map<std::string, std::string>& metadata);
  void write_to(std::map<std::string, std::string>& metadata) const;

  // Takes what `later` knows. Beams move with the telescope, so a new position without them leaves them unknown.
  void update(const Pointing& later);
  // That beam's, if there are beams, or else the telescope's.
  [[nodiscard]] std::optional<SkyPosition> position_of(std::optional<u64> beam) const;
};

template <>
struct Reader<Pointing> {
  static Pointing read(const Value& value);
  static std::string type() { return "{name, ra, dec, beams}"; }
  static std::string show(const Pointing& /*pointing*/) { return ""; }
};

}  // namespace sluice
