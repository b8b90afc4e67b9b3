// Arrays on their way in and out of Python. All of it needs the GIL.
#pragma once

#include <nanobind/ndarray.h>

#include "sluice/tools/python/native/background.hpp"
#include "sluice/tools/python/native/samples.hpp"

namespace sluice::python {

// Keeps an array alive. One on the GPU is complete: the work that was queued to write it has been done.
class BorrowedArray : public Samples {
 public:
  // Throws an InputError.
  BorrowedArray(const nb::handle& array, const std::string& described, const std::string& names);

 private:
  nb::ndarray<nb::ro> held_;
};

// NumPy takes the vector's memory over.
template <class T>
nb::object to_numpy(std::vector<T> values) {
  auto owned = std::make_unique<std::vector<T>>(std::move(values));
  owned->reserve(1);  // NumPy wants an address even for no values
  const nb::capsule owner(owned.get(), [](void* vector) noexcept { delete static_cast<std::vector<T>*>(vector); });
  std::vector<T>& kept = *owned.release();
  return nb::ndarray<nb::numpy, T>(kept.data(), {kept.size()}, owner).cast();
}

}  // namespace sluice::python
