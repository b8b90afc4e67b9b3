#include "sluice/stages/formats/hdf5/dataset_frames.hpp"

#include <cstring>

namespace sluice::hdf5 {

DatasetFrames::DatasetFrames(std::unique_ptr<LibraryProcess> library, std::vector<u64> shape, StreamInfo described)
    : library_(std::move(library)),
      shape_(std::move(shape)),
      sample_bytes_(size_of(described.type) * (described.complex ? 2 : 1)) {
  stream = std::move(described);
  finished = stream.frames() == 0;
}

// The largest that begins where the latest ended.
void DatasetFrames::request_box() {
  std::vector<u64> start(shape_.size());
  std::vector<u64> count(shape_.size(), 1);
  i128 rest = latest_.end;
  u64 samples = 1;
  bool is_growing = true;
  for (size_t axis = shape_.size(); axis-- > 0; rest /= shape_[axis]) {
    start[axis] = static_cast<u64>(rest % shape_[axis]);
    if (is_growing) count[axis] = std::min(shape_[axis] - start[axis], kSlotBytes / sample_bytes_ / samples);
    samples *= count[axis];
    is_growing = is_growing && count[axis] == shape_[axis];
  }
  latest_ = {latest_.end, latest_.end + samples, (latest_.slot + 1) % kSlots};
  library_->request(Ask::read, {{"start", start}, {"count", count}, {"slot", latest_.slot}});
  requested_.push_back(latest_);
}

// Makes `held_` a box that has this sample.
void DatasetFrames::fetch_box(i128 sample) {
  for (; !requested_.empty() && requested_.front().end <= sample; requested_.pop_front()) library_->discard_answer();
  if (requested_.empty()) latest_.end = sample;
  while (requested_.size() < kSlots && latest_.end < i128{stream.frames()} * stream.cells()) request_box();
  const Box box = requested_.front();
  requested_.pop_front();
  library_->answer();
  held_ = box;
}

u64 DatasetFrames::read(std::span<std::byte> into, std::vector<FrameLabel>& /*labels*/) {
  const u64 cells = stream.cells();
  i128 sample = i128{next_} * cells;
  if (finished) return 0;
  if (sample >= held_.end) fetch_box(sample);
  // No more boxes than one frame needs, so that the frames before a damaged one are given first.
  const u64 frames =
      std::min(into.size() / stream.frame_bytes(), std::max<u64>(static_cast<u64>(held_.end - sample) / cells, 1));
  for (into = into.first(frames * stream.frame_bytes()); !into.empty();) {
    if (sample >= held_.end) fetch_box(sample);
    const u64 bytes = std::min(into.size(), static_cast<u64>(held_.end - sample) * sample_bytes_);
    std::memcpy(into.data(), library_->slot(held_.slot) + (static_cast<u64>(sample - held_.first) * sample_bytes_),
                bytes);
    into = into.subspan(bytes);
    sample += bytes / sample_bytes_;
  }
  return skip(frames);
}

void DatasetFrames::read_band(const Band& band, std::span<std::byte> into, Crew& /*crew*/) {
  const auto on_axes = [&](u64 time, u64 between, u64 cell) {
    std::vector<u64> place(shape_.size(), between);
    place.front() = time;
    place.back() = cell;
    return place;
  };
  if (band.cells > cached_cells_) {
    cached_cells_ = band.cells;
    library_->call(Ask::cache, {{"count", on_axes(band.frames, 1, band.cells)}});
  }
  // Each box is a part of one row, or whole rows.
  const u64 slot_cells = kSlotBytes / sample_bytes_;
  const u64 box_rows = std::max<u64>(slot_cells / band.cells, 1);
  for (u64 row = 0; row < band.frames; row += box_rows) {
    for (u64 cell = 0; cell < band.cells; cell += slot_cells) {
      const u64 rows = std::min(box_rows, band.frames - row);
      const u64 cells = std::min(slot_cells, band.cells - cell);
      library_->call(Ask::read, {{"start", on_axes(band.first_frame + row, 0, band.first_cell + cell)},
                                 {"count", on_axes(rows, 1, cells)},
                                 {"slot", 0}});
      std::memcpy(&into[((row * band.cells) + cell) * sample_bytes_], library_->slot(0), rows * cells * sample_bytes_);
    }
  }
}

u64 DatasetFrames::skip(u64 frames) {
  frames = std::min(frames, stream.frames() - next_);
  next_ += frames;
  finished = next_ == stream.frames();
  return frames;
}

}  // namespace sluice::hdf5
