// The HDF5 library's handles and errors, and the limit on how long it may work.
#pragma once

#include <hdf5.h>

#include <stdexcept>

#include "sluice/kernels/portable.hpp"

namespace sluice::hdf5 {

// The deepest cause on the library's error stack, which any further call of the library clears.
std::runtime_error latest_error();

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
void allow_work(double more_seconds = 0);

}  // namespace sluice::hdf5
