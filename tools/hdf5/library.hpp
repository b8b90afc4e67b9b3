// The HDF5 library's handles and errors, and the limit on how long it may work.
#pragma once

#include <hdf5.h>
#include <sys/time.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>

#include "sluice/kernels/portable.hpp"

namespace sluice::hdf5 {

// The deepest cause on the library's error stack, which any further call of the library clears.
inline std::runtime_error latest_error() {
  std::string cause = "no cause is given";
  const auto keep_deepest = [](unsigned /*depth*/, const H5E_error2_t* error, void* text) -> herr_t {
    if (error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_DOWNWARD, keep_deepest, &cause);
  return std::runtime_error("HDF5 cannot read it: " + cause);
}

template <class Result>
Result checked(Result result) {
  if (result < 0) throw latest_error();
  return result;
}

class Handle : Immovable {
 public:
  explicit Handle(hid_t id) : id_(checked(id)) {}
  ~Handle() { H5Idec_ref(id_); }
  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

// SIGPROF ends the process unless this is called again within 2 s and `more_seconds`. Only the processor's time counts,
// so a slow disk or a busy machine is not taken for a loop.
inline void allow_work(double more_seconds = 0) {
  constexpr double kLongest = 3600;
  const itimerval limit{.it_value = {.tv_sec = 2 + std::lround(std::min(more_seconds, kLongest))}};
  setitimer(ITIMER_PROF, &limit, nullptr);
}

}  // namespace sluice::hdf5
