// For stages whose kernels plan FFTs.
#pragma once

#include <fmt/format.h>

#include <memory>
#include <stdexcept>
#include <string_view>

#include "sluice/pipeline/settings/mistake.hpp"

namespace sluice {

// Builds `Kernels(arguments..., on_gpu)`. An FFT that cannot be planned is a mistake in the stage typed at `origin`.
template <class Kernels, class... Arguments>
std::unique_ptr<Kernels> plan_kernels(std::string_view type, const Origin& origin, bool on_gpu,
                                      const Arguments&... arguments) {
  try {
    return std::make_unique<Kernels>(arguments..., on_gpu);
  } catch (const std::runtime_error& error) {
    throw InputError(origin, fmt::format("{}: {}{}", type, error.what(), on_gpu ? ", or try --device cpu" : ""));
  }
}

}  // namespace sluice
