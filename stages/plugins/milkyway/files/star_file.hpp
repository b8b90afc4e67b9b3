// MilkyWay@home's star file: a count, and then the position of each star.
#pragma once

#include <filesystem>
#include <vector>

namespace sluice::milkyway {

struct CatalogueStar {
  double longitude;  // Galactic, in degrees
  double latitude;
  double distance;  // apparent, in kpc
};

// At least one star, or an InputError.
std::vector<CatalogueStar> read_star_file(const std::filesystem::path& path);

}  // namespace sluice::milkyway
