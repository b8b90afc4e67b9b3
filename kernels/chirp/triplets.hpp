// Three evenly spaced bursts in a segment.
#pragma once

#include "sluice/kernels/chirp/segments.hpp"

namespace sluice {

struct TripletTest {
  float threshold = 0;
  u32 most = 0;  // of one segment: any more would not fit the list
};

struct FindTriplets {
  Segments segments;
  TripletTest test;
  Desk desk;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 row, u64 first_bin) const {
    const SegmentSummary* summaries = segments.summaries + (row * segments.powers.length);
    for (u64 bin = first_bin == 0 ? 1 : first_bin; bin < first_bin + Lanes; ++bin) {
      const float level = test.threshold * summaries[bin].mean;
      if (summaries[bin].third >= level && level > 0)
        search({segments.at(static_cast<u32>(row), static_cast<u32>(bin)), segments.powers.pitch, segments.shape.width,
                level});
    }
  }

 private:
  struct Bursts {
    BinSegment segment;
    u64 pitch;
    u32 width;
    float level;

    [[nodiscard]] SLUICE_HOST_DEVICE float at(u32 index) const { return segment.powers[index * pitch]; }
    [[nodiscard]] SLUICE_HOST_DEVICE bool is_hot(u32 index) const { return at(index) >= level; }

    // It looks at many at once, so that a lone GPU thread waits for memory less often.
    [[nodiscard]] SLUICE_HOST_DEVICE u32 next_hot(u32 index) const {
      constexpr u32 kAtOnce = 32;
      for (; index + kAtOnce <= width; index += kAtOnce) {
        u32 hot = 0;
        for (u32 ahead = 0; ahead < kAtOnce; ++ahead) hot += is_hot(index + ahead) ? 1 : 0;
        if (hot != 0) break;
      }
      while (index < width && !is_hot(index)) ++index;
      return index;
    }
  };

  SLUICE_HOST_DEVICE void search(const Bursts& bursts) const {
    if (bursts.segment.order >= desk.sieve.cutoff) return;
    u32 found = 0;
    for (u32 first = bursts.next_hot(0); first < bursts.width && found < test.most; first = bursts.next_hot(first + 1))
      search_from(bursts, first, found);
  }

  SLUICE_HOST_DEVICE void search_from(const Bursts& bursts, u32 first, u32& found) const {
    u32 cold_after_first = first + 1;
    while (cold_after_first < bursts.width && bursts.is_hot(cold_after_first)) ++cold_after_first;
    u32 cold_before_last = 0;
    for (u32 last = bursts.next_hot(cold_after_first); last < bursts.width && found < test.most;
         last = bursts.next_hot(last + 1)) {
      if (!bursts.is_hot(last - 1)) cold_before_last = last - 1;
      const u32 middle = (first + last) / 2;
      if (cold_after_first >= middle || cold_before_last <= middle) continue;
      float peak = std::max(bursts.at(first), bursts.at(last));
      for (u32 index = middle; index <= (first + last + 1) / 2; ++index) {
        peak = std::max(peak, bursts.at(index));
        if (bursts.is_hot(index)) report(bursts.segment, first, last, peak, found++);
      }
    }
  }

  SLUICE_HOST_DEVICE void report(const BinSegment& segment, u32 first, u32 last, float peak, u32 rank) const {
    const float mean = segment.summary->mean;
    desk.offer({.standing = {peak / mean, segment.order + rank},
                .kind = SignalKind::triplet,
                .reported = true,
                .bin = segment.bin,
                .place = segment.start + first,
                .detail = last - first,
                .peak = peak / mean,
                .mean = mean});
  }
};

}  // namespace sluice
