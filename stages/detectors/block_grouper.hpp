// Lets `threshold` and `zero_suppress` do the work of the `group` after them, so that few hits leave the device.
#pragma once

#include <utility>

#include "sluice/kernels/device/atomics.hpp"
#include "sluice/kernels/group/block_groups.hpp"
#include "sluice/kernels/select/select.hpp"
#include "sluice/pipeline/grouping.hpp"

namespace sluice {

// Until it has accepted an offer, it is a plain selection.
class BlockGrouper {
 public:
  // `longest_hit` is in frames. Of `hits`, what differs between blocks is not yet set.
  void consider(Grouper& grouper, bool may_hold, const BlockHits& hits, u64 longest_hit);
  // Adds its own needs to those of the selection, which stay at the start of the scratch and the constants.
  void prepare(Form form, u64 most_frames, Needs& needs);
  void adopt(const BlockGrouper& replacement) { pairs_ = replacement.pairs_; }

  // `min_width` is the detector's present one. With kUnbounded, its pieces are not all hits, and stay as they are.
  template <class Search>
  void search(const Work& work, const Search& search, SearchArea area, Page page, u64 min_width) const {
    const bool on_gpu = work.queue.on_gpu();
    if (page.resume_at == kResumeUngrouped) {
      page.resume_at = 0;
      if (on_gpu) area.nans = nullptr;  // it has counted them all
    } else if (page.resume_at == 0 && min_width != kUnbounded && suits(work)) {
      const BlockGrouping job = job_for(work, page, min_width);
      u64 nans = 0;  // the CPU stops counting where a page overflows
      u64* all_nans = on_gpu ? nullptr : std::exchange(area.nans, &nans);
      select(work.queue, search, area, work.scratch, job.scratch.page());
      group_block(work.queue, job);
      if (all_nans != nullptr && !page.end->more) tally(all_nans, nans);
      return;
    }
    select(work.queue, search, area, work.scratch, page);
  }

  // Passes a page's groups on, and returns the pieces that are left.
  std::span<std::byte> take_groups(std::span<std::byte> pieces, Emitter& out) const;

 private:
  [[nodiscard]] bool suits(const Work& work) const;
  [[nodiscard]] BlockGrouping job_for(const Work& work, const Page& page, u64 min_width) const;

  Grouper* grouper_ = nullptr;
  BlockHits hits_;
  u64 reach_ = 0;        // the frames at each end of a block in which no group is complete
  u64 most_frames_ = 0;  // 0 if this process's kernels do not group
  u64 scratch_offset_ = 0;
  std::vector<std::byte> constants_;
  ConstantTable<u32> pairs_;
};

}  // namespace sluice
