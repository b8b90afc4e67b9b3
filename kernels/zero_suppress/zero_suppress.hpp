// The search for every element beyond a level.
#pragma once

#include "sluice/kernels/base/located_sample.hpp"
#include "sluice/kernels/base/series_layout.hpp"
#include "sluice/kernels/select/find_passing.hpp"
#include "sluice/kernels/select/stepped_samples.hpp"

namespace sluice {

struct ZeroSuppressSearch {
  using Piece = LocatedSample;
  template <SteppedType T>
  using Stepped = SteppedSamples<T>;

  Screen screen;
  Narrowing narrowing;
  SeriesLayout layout;
  const Level* levels = nullptr;  // on the device that searches, if each channel has its own

  template <class Samples>
  SLUICE_HOST_DEVICE bool examine(const Samples& samples, u64 element, Piece& piece) const {
    using T = SampleOf<Samples>;
    const T oriented = orient(samples[element], screen.polarity);
    piece = {to_key(oriented), element};
    return levels == nullptr || levels[layout.channel_of(element)].as<T>().passes(oriented);
  }
};

}  // namespace sluice
