// Parses the JSON that describes a SigMF recording.
#pragma once

#include "sluice/stages/formats/telescope.hpp"

namespace sluice {

// The numbers, strings and booleans of a .sigmf-meta file's `global` and `captures`.
struct SigmfMeta {
  Header global;
  std::vector<Header> captures;  // at least one

  // Throws an InputError.
  static SigmfMeta parse(std::string_view json);
};

}  // namespace sluice
