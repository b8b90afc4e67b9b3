// The .json beside a dump or a converted file, which holds what its own format cannot.
#pragma once

#include <filesystem>

#include "sluice/pipeline/stream.hpp"

namespace sluice {

// How every such file begins. It gives the version of their format, and marks the dumps that may be deleted.
inline constexpr std::string_view kDescriptionOpening = "{\n  \"sluice_dump\": 1,";

struct SideFile {
  static constexpr size_t kMostBytes = size_t{256} << 20U;

  std::filesystem::path path;
  std::string format;  // of the data file, as its ending
  StreamInfo stream;
  u64 first = 0;  // the number that its first frame had in the run that dumped it
  // Stages measure on tiles at fixed frame numbers, so a search finds the same again only under that run's numbers.
  bool keeps_numbers = false;

  // A dump's has the data file's stem. This one keeps the ending too, since the user may have a .json of that stem.
  static std::filesystem::path path_for_conversion(const std::filesystem::path& data) {
    return data.string() + ".json";
  }
  // None unless Sluice wrote the .json beside that file. Throws an InputError if it is damaged.
  static std::optional<SideFile> beside(const std::filesystem::path& data);

  // The data file may have been replaced since.
  [[nodiscard]] bool describes(const StreamInfo& data) const {
    return stream.type == data.type && stream.complex == data.complex && stream.frame_shape() == data.frame_shape() &&
           stream.frames() == data.frames();
  }
};

}  // namespace sluice
