// A table among a detector's constants, by which each channel is screened at its own level.
#pragma once

#include "sluice/kernels/base/series_layout.hpp"
#include "sluice/kernels/select/find_passing.hpp"
#include "sluice/pipeline/stage.hpp"

namespace sluice {

class ScreenTable {
 public:
  ScreenTable() = default;
  // Appends it to `constants`, unless one level serves all or the frames are huge.
  ScreenTable(std::span<const Level> screens, SampleType type, const SeriesLayout& layout, u64 cells,
              std::vector<std::byte>& constants) {
    constexpr u64 kMostCells = u64{1} << 22U;
    if (screens.size() <= 1 || cells > kMostCells) return;
    offset_ = padded(constants.size());
    period_ = ceil_to(Narrowing::kWord, cells);
    visit_sample_type(type, [&]<class T>(T) {
      const u64 entries = period_ + Narrowing::kOverhang;
      constants.resize(offset_ + (entries * sizeof(T)));
      auto* leasts = reinterpret_cast<T*>(constants.data() + offset_);
      for (u64 entry = 0; entry < entries; ++entry) leasts[entry] = screens[layout.channel_of(entry)].as<T>().least;
    });
  }

  [[nodiscard]] Narrowing narrowing(const Work& work, u64 neighbour) const {
    return {period_ == 0 ? nullptr : work.constants + offset_, period_, neighbour};
  }

 private:
  u64 offset_ = 0;
  u64 period_ = 0;  // 0 if there is no table
};

}  // namespace sluice
