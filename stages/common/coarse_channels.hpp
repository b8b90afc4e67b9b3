// Finds the width of a spectrometer's coarse channels, at the middle of which its second FFT leaves a spike.
#pragma once

#include <cmath>

#include "sluice/pipeline/settings/parameters.hpp"
#include "sluice/stages/common/streams.hpp"

namespace sluice {

// The key `coarse_channel` of a search along the last axis.
class CoarseChannels {
 public:
  void declare(Parameters& parameters) {
    parameters.add("coarse_channel", typed_,
                   "Leaves out the middle of each so many channels, where an FFT leaves a spike; 0 for none. By "
                   "default it follows from the file.");
  }

  // In fine channels, or 0. Without `nfpc` it follows blimpy: Breakthrough Listen's finest spectra have 2^20, and Green
  // Bank's coarse channels are 187.5 / 64 MHz wide. A cut from a band no longer says where they begin.
  [[nodiscard]] u64 width_in(const StreamInfo& stream) const {
    constexpr double kFinest = 1 << 20;
    constexpr double kGreenBankMegahertz = 187.5 / 64;
    if (typed_) return *typed_;
    const Axis& axis = stream.axes.back();
    const auto if_whole = [&](double width) {
      const double whole = std::round(width);
      const bool fits = whole > 1 && whole <= static_cast<double>(axis.length) && std::abs(width / whole - 1) < 1e-7;
      return fits && axis.length % static_cast<u64>(whole) == 0 ? static_cast<u64>(whole) : 0;
    };
    if (const auto stated = parse_quantity(metadata_of(stream, "nfpc")); stated && stated->number > 0)
      return if_whole(static_cast<double>(stated->number));
    const std::optional<Coordinate> megahertz = axis.coordinate_in("MHz");
    const bool is_green_bank = metadata_of(stream, "telescope_id") == "6" && megahertz && megahertz->table.empty();
    const u64 of_green_bank = is_green_bank ? if_whole(kGreenBankMegahertz / std::abs(megahertz->step)) : 0;
    return of_green_bank != 0 ? of_green_bank : if_whole(kFinest);
  }

 private:
  std::optional<u64> typed_;
};

}  // namespace sluice
