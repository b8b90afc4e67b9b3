#include "sluice/tools/hdf5/library.hpp"

#include <sys/time.h>

#include <algorithm>
#include <cmath>
#include <string>

namespace sluice::hdf5 {

std::runtime_error latest_error() {
  std::string cause = "no cause is given";
  const auto keep_deepest = [](unsigned /*depth*/, const H5E_error2_t* error, void* text) -> herr_t {
    if (error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_DOWNWARD, keep_deepest, &cause);
  return std::runtime_error("HDF5 cannot read it: " + cause);
}

void allow_work(double more_seconds) {
  constexpr double kLongest = 3600;
  const itimerval limit{.it_value = {.tv_sec = 2 + std::lround(std::min(more_seconds, kLongest))}};
  setitimer(ITIMER_PROF, &limit, nullptr);
}

}  // namespace sluice::hdf5
