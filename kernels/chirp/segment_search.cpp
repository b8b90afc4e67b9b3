#include "sluice/kernels/chirp/segment_search.hpp"

#include "sluice/kernels/chirp/folds.hpp"
#include "sluice/kernels/device/grid_cpu.hpp"

namespace sluice {
namespace {

void fold_segments([[maybe_unused]] const Queue& queue, const FoldJob& job, std::byte* scratch) {
  if constexpr (kWithCuda) {
    if (queue.on_gpu()) return fold_on_gpu(queue, job);
  }
  fold_on_cpu(job, scratch);
}

}  // namespace

SegmentSearch::SegmentSearch(u32 length, const SegmentShape& shape, std::optional<TripletTest> triplets,
                             std::optional<double> pulse_threshold, std::vector<std::byte>& constants)
    : length_(length), shape_(shape), triplets_(triplets) {
  if (pulse_threshold) fold_levels_ = {folds_.emplace(shape.width).levels(*pulse_threshold), constants};
}

u64 SegmentSearch::scratch_bytes(u64 most_rows) const {
  return padded(most_rows / shape_.spectra * shape_.count() * length_ * sizeof(SegmentSummary)) +
         (folds_ ? fold_scratch_bytes(shape_.width) : 0);
}

void SegmentSearch::run(const PowerJob& job) const {
  const u64 folded_rows = folds_ ? job.pairs_with_pulses * shape_.count() : 0;
  const u64 rows = triplets_ ? job.powers.whole_pairs() * shape_.count() : folded_rows;
  Carver scratch(job.scratch);
  const Segments segments{job.powers, shape_, shape_.count(), scratch.take<SegmentSummary>(rows * length_)};
  run_grid(job.queue, {rows, length_, shape_.width}, SummariseSegments{segments});
  if (triplets_) run_grid(job.queue, {rows, length_}, FindTriplets{segments, *triplets_, job.desk});
  if (!folds_ || folded_rows == 0) return;
  const FoldJob folds{segments, static_cast<u32>(folded_rows * (length_ - 1)), *folds_, fold_levels_.in(job.constants),
                      job.desk};
  fold_segments(job.queue, folds, scratch.take<std::byte>(0));
  run_grid(job.queue, {folded_rows, length_}, JudgePulses{folds});
}

}  // namespace sluice
