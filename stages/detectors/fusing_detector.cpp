#include "sluice/stages/detectors/fusing_detector.hpp"

#include "sluice/kernels/base/located_sample.hpp"
#include "sluice/kernels/fused/frame_sums_cpu.hpp"
#include "sluice/kernels/select/search_in_parts.hpp"
#include "sluice/kernels/select/stepped_samples.hpp"
#include "sluice/stages/common/sample_input.hpp"
#include "sluice/stages/transforms/window_sum.hpp"

namespace sluice {
namespace {

// Each band of rows starts its running sums afresh, and has scratch of its own.
u64 most_bands(const FrameWindow& window) {
  constexpr u64 kLeastRows = 8;
  return std::min(most_parts_of_frame(window.sums_per_frame()), window.down.sums / kLeastRows);
}

}  // namespace

void FusingDetector::declare(Parameters& parameters) {
  parameters.add("above", above_, "Only elements strictly over this level are candidates.").changeable();
  false_alarms_.declare(parameters);
}

void FusingDetector::plan_samples(const StreamInfo& input, Checker& check, Polarity polarity,
                                  const std::optional<Quantity>& below) {
  polarity_ = polarity;
  type_ = input.type;
  cells_ = input.cells();
  level_ = lowest_level(type_);
  const bool is_positive = polarity == Polarity::positive;
  std::optional<Quantity> level = false_alarms_.plan(input, polarity, check);
  if (!level) level = is_positive ? above_ : below;
  if (level)
    check.attempt(is_positive ? "above" : "below",
                  [&] { level_ = level_beyond(type_, input.counts_in(*level), polarity); });
}

bool FusingDetector::absorb(const Transform& producer) {
  const auto* summing = dynamic_cast<const SummingTransform*>(&producer);
  // A sum that may overflow must be able to stop the run in its own name.
  if (summing == nullptr || summing->sum().may_overflow() || polarity_ == Polarity::negative) return false;
  sum_ = summing->sum();
  return true;
}

bool FusingDetector::take_steps(SampleType stored, Form /*form*/) {
  if (sum_) stored_ = stored;
  return sum_ || is_stepped_type(type_);
}

bool FusingDetector::prepare_fused(Epilogue ending, u64 most_frames, Needs& needs) {
  if (const std::optional<FrameWindow> hot = hot_case()) {
    tiles_.emplace(*hot, ending, level_);
    sums_offset_ = tiles_->scratch_bytes(most_frames);
    needs.mailbox_bytes = sizeof(Mailbox);
  } else {
    planes_ = PlaneSearch::of(*sum_, stored(), ending, most_frames);
    if (!planes_) return false;
    sums_offset_ = kPlaneSearchScratchBytes;
    needs.counts_nans = true;
  }
  needs.signs_receipt = true;
  return true;
}

Needs FusingDetector::prepare(Form form, u64 most_frames) {
  constexpr u64 kCachedSums = 32768;
  Needs needs = prepare_search(form, most_frames);
  needs.piece_bytes = sizeof(LocatedSample);
  least_pieces_ = needs.least_pieces;
  if (!sum_) return needs;

  needs.counts_nans = false;  // it sees the sums' NaNs, not the source's
  const std::optional<Epilogue> ending = epilogue(form);
  batch_frames_ = most_frames;
  if (form == Form::cpu) {
    cpu_window_ = hot_case();
    band_bytes_ = cpu_window_ ? frame_sums_scratch_bytes(*cpu_window_) : 0;
    batch_frames_ = cpu_window_ ? 1 : std::min(ceil_div(kCachedSums, cells_), most_frames);
  } else if (ending && prepare_fused(*ending, most_frames, needs) && *ending != Epilogue::local_maxima) {
    // Its page cannot overflow, so it never needs the sums.
    needs.least_pieces = tiles_ ? tiles_->most_maxima(most_frames) : planes_->most_maxima(most_frames);
    needs.scratch_bytes = sums_offset_;
    return needs;
  }
  summing_offset_ = sums_offset_ + padded(batch_frames_ * cells_ * size_of(type_));
  search_offset_ = summing_offset_ +
                   (cpu_window_ ? band_bytes_ * most_bands(*cpu_window_) : sum_->over(batch_frames_).scratch_bytes());
  needs.scratch_bytes += search_offset_;
  return needs;
}

void FusingDetector::adopt(const Stage& replacement) {
  const auto& changed = static_cast<const FusingDetector&>(replacement);
  level_ = changed.level_;
  tiles_ = changed.tiles_;
  false_alarms_ = changed.false_alarms_;
}

bool FusingDetector::sum_into_scratch(const Work& work) const {
  if (cpu_window_) return sum_frame_into_scratch(work);
  window_sum(work.queue, sum_->over(work.window.frames),
             {reader_of(work, sum_->type), work.scratch + sums_offset_, work.scratch + summing_offset_, nullptr});
  return true;
}

bool FusingDetector::sum_frame_into_scratch(const Work& work) const {
  const FrameWindow& window = *cpu_window_;
  Crew& crew = work.queue.crew();
  const u64 bands = std::min(parts_of_frame(cells_, crew), most_bands(window));
  const auto in_any_band = [&](const auto& holds) {
    std::atomic<bool> any = false;
    crew.for_each(bands, [&](u64 band) {
      if (holds(Slice::of(window.down.sums, band, bands), work.scratch + summing_offset_ + (band * band_bytes_), any))
        any.store(true, std::memory_order_relaxed);
    });
    return any.load(std::memory_order_relaxed);
  };
  const auto may_pass = [&](Slice rows, std::byte* scratch, bool already) {
    return already || may_reach_on_cpu(window, work.window.samples, rows, level_, scratch);
  };
  const auto passes = [&](Slice rows, std::byte* scratch, bool /*already*/) {
    auto* sums = reinterpret_cast<std::int32_t*>(work.scratch + sums_offset_);
    const std::int32_t greatest = sum_frame_on_cpu(window, work.window.samples, rows, sums, scratch);
    return (is_signed(type_) ? to_key(greatest) : to_key(static_cast<u32>(greatest))) >= level_.least_key;
  };
  return in_any_band(may_pass) && in_any_band(passes);
}

void FusingDetector::search_window(const Work& work, const Page& page) const {
  Crew& crew = work.queue.crew();
  u64 parts = work.queue.on_gpu() ? 1 : parts_of_frame(cells_, crew);
  if (parts > 1) parts = std::min(parts, page.capacity / least_pieces_);
  search_in_parts<LocatedSample>(crew, parts, through_steps(area_of(work, type_, cells_), work.steps), page,
                                 [&](const SearchArea& area, const Page& room) { search_samples(work, area, room); });
}

Work FusingDetector::work_on_sums(const Work& work) const {
  Work on_sums{work.queue, work.window, work.scratch + search_offset_, work.constants};
  on_sums.window.samples = work.scratch + sums_offset_;
  return on_sums;
}

void FusingDetector::search_in_batches(const Work& work, const Page& page) const {
  const auto pieces = as<LocatedSample>({page.pieces, page.capacity * sizeof(LocatedSample)});
  const u64 frame_bytes = sum_->over(1).elements() * size_of(stored());
  *page.end = {};
  for (u64 done = page.resume_at / cells_ / batch_frames_ * batch_frames_; done < work.window.frames;
       done += batch_frames_) {
    const u64 first = work.window.first + done;
    const u64 frames = std::min(batch_frames_, work.window.frames - done);
    Work batch = work;
    batch.window = {work.window.samples + (done * frame_bytes), first, frames, first, first + frames};
    if (!sum_into_scratch(batch)) continue;

    const u64 offset = done * cells_;
    const std::span<LocatedSample> room = pieces.subspan(page.end->pieces);
    PageEnd end;
    search_window(work_on_sums(batch),
                  {std::as_writable_bytes(room).data(), room.size(), &end, std::max(page.resume_at, offset) - offset});
    for (LocatedSample& piece : room.first(end.pieces)) piece.element += offset;
    *page.end = {page.end->pieces + end.pieces, offset + end.resume_at, end.more};
    if (end.more) return;
  }
}

void FusingDetector::search(const Work& work, const Page& page) const {
  if (!sum_) return search_window(work, page);
  if (!work.queue.on_gpu()) return search_in_batches(work, page);
  if constexpr (kWithCuda) {
    if (page.receipt != nullptr && planes_) {
      return search_planes(work.queue, planes_->job(reader_of(work, sum_->type), work.window.frames, level_, work.nans),
                           work.scratch, page);
    }
    if (page.receipt != nullptr) {
      return search_tiles(work.queue, *tiles_, work.window.samples, work.window.frames, work.scratch, page,
                          reinterpret_cast<Mailbox*>(work.mailbox));
    }
  }
  if (work.mailbox != nullptr) dismiss(work.mailbox);
  if (sum_into_scratch(work)) search_window(work_on_sums(work), page);
}

void FusingDetector::dismiss(std::byte* mailbox) const {
  dismiss_resident(*reinterpret_cast<Mailbox*>(mailbox));
}

}  // namespace sluice
