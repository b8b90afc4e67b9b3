#include "sluice/stages/formats/stretches.hpp"

#include <cstring>
#include <utility>

#include "sluice/stages/formats/packed_frames.hpp"

namespace sluice {
namespace {

// Few enough that a tile's rows stay in the cache while its columns are written.
constexpr u64 kTileFrames = 64;

class ArrangedFrames final : public Stretches {
 public:
  ArrangedFrames(std::unique_ptr<InputFile> file, StreamInfo described, Arrangement arrangement, u64 run, bool growing)
      : file_(std::move(file)),
        arrangement_(std::move(arrangement)),
        run_(run),
        frame_bits_(described.values() * arrangement_.bits) {
    stream = std::move(described);
    if (!growing) stream.axes[0].length = whole_frames();
    if (!growing) note_any_cut();
  }

  bool grow() override { return file_->grow(); }

 private:
  static constexpr u64 kStretchBits = u64{32} << 20U;

  [[nodiscard]] u64 whole_frames() const { return *file_->remaining() * 8 / frame_bits_ / run_ * run_; }

  void note_any_cut() {
    const u64 spare = *file_->remaining() - ceil_div(whole_frames() * frame_bits_, 8);
    if (spare != 0) damage = describe_cut(whole_frames(), spare);
  }

  std::optional<Stretch> next_stretch() override {
    if (next_frame() == whole_frames()) {
      note_any_cut();
      return std::nullopt;
    }
    // Every eighth frame begins a byte.
    const u64 first = run_ == 1 ? next_frame() / 8 * 8 : next_frame();
    const u64 frames = run_ == 1 ? std::min(8 * ceil_div(kStretchBits, 8 * frame_bits_), whole_frames() - first) : run_;
    stored_.resize(ceil_div(frames * frame_bits_, 8));
    unread_at_ = file_->position() + (first * frame_bits_ / 8);
    if (!gatherer_) gatherer_.emplace(stream, arrangement_);
    return Stretch{first, frames};
  }

  void copy(u64 first, u64 frames, std::byte* into) override {
    if (unread_at_) file_->read_at(*std::exchange(unread_at_, std::nullopt), stored_, *helpers);
    gatherer_->gather(stored_.data(), first, frames, into, *helpers);
  }

  std::unique_ptr<InputFile> file_;
  Arrangement arrangement_;
  u64 run_;
  u64 frame_bits_;
  std::optional<Gatherer> gatherer_;  // made once a frame is known to exist, as its size goes with a frame's
  std::vector<std::byte> stored_;
  std::optional<u64> unread_at_;  // a stretch that is skipped is never read
};

}  // namespace

void pad_codes(StreamInfo& stream) {
  if (!stream.packing) return;
  while (stream.values() * stream.packing->bits % 8 != 0) stream.packing->bits *= 2;
  stream.packing->levels.resize(size_t{1} << stream.packing->bits);
}

Gatherer::Gatherer(const StreamInfo& stream, const Arrangement& arrangement)
    : code_bits_(stream.packing ? stream.packing->bits : arrangement.bits),
      high_first_(stream.packing && stream.packing->high_first),
      frame_bytes_(stream.frame_bytes()) {
  const u64 sample_bits = arrangement.bits * (stream.complex ? 2 : 1);
  time_stride_ = arrangement.strides[0] * sample_bits;
  size_t axes = stream.axes.size();  // those outside a unit
  unit_bits_ = sample_bits;
  while (axes > 1 && (stream.axes[axes - 1].length == 1 || arrangement.strides[axes - 1] * sample_bits == unit_bits_))
    unit_bits_ *= stream.axes[--axes].length;
  offsets_ = {0};
  const auto add_axis = [&](u64 length, u64 stride_bits) {
    std::vector<u64> finer;
    for (const u64 offset : offsets_) {
      for (u64 index = 0; index < length; ++index) finer.push_back(offset + (index * stride_bits));
    }
    offsets_ = std::move(finer);
  };
  for (size_t axis = 1; axis < axes; ++axis)
    add_axis(stream.axes[axis].length, arrangement.strides[axis] * sample_bits);
  if (unit_bits_ % 8 != 0) {
    add_axis(unit_bits_ / arrangement.bits, arrangement.bits);
    unit_bits_ = arrangement.bits;
  }
}

void Gatherer::gather(const std::byte* stretch, u64 first, u64 frames, std::byte* into, Crew& crew) const {
  const u64 share = std::max(ceil_div(frames, crew.threads()), ceil_div(InputFile::kBytesPerThread, frame_bytes_));
  crew.for_each(ceil_div(frames, share), [&](u64 part) {
    const u64 end = std::min((part + 1) * share, frames);
    for (u64 frame = part * share; frame < end; frame += kTileFrames)
      gather_tile(stretch, first + frame, std::min(kTileFrames, end - frame), into + (frame * frame_bytes_));
  });
}

void Gatherer::gather_tile(const std::byte* stretch, u64 first, u64 frames, std::byte* into) const {
  if (unit_bits_ % 8 != 0) return gather_codes(stretch, first, frames, into);
  const auto gather_units = [&, from_step = time_stride_ / 8, to_step = frame_bytes_](auto unit_bytes) {
    for (const u64 offset : offsets_) {
      const std::byte* from = stretch + (first * from_step) + (offset / 8);
      for (u64 frame = 0; frame < frames; ++frame)
        std::memcpy(into + (frame * to_step), from + (frame * from_step), unit_bytes);
      into += unit_bytes;
    }
  };
  switch (unit_bits_ / 8) {
    case 1: return gather_units(std::integral_constant<u64, 1>{});
    case 2: return gather_units(std::integral_constant<u64, 2>{});
    case 4: return gather_units(std::integral_constant<u64, 4>{});
    default: return gather_units(unit_bits_ / 8);
  }
}

void Gatherer::gather_codes(const std::byte* stretch, u64 first, u64 frames, std::byte* into) const {
  const auto shift = [high_first = high_first_](u64 bit, u64 width) {
    return high_first ? 8 - width - (bit % 8) : bit % 8;
  };
  const auto mask = static_cast<std::byte>((1U << unit_bits_) - 1);
  std::memset(into, 0, frames * frame_bytes_);
  u64 to = 0;
  for (u64 frame = first; frame < first + frames; ++frame) {
    for (const u64 offset : offsets_) {
      const u64 from = (frame * time_stride_) + offset;
      into[to / 8] |= ((stretch[from / 8] >> shift(from, unit_bits_)) & mask) << shift(to, code_bits_);
      to += code_bits_;
    }
  }
}

// Returns false at the end of the file.
bool Stretches::find_frames() {
  if (next_ < stretch_.first + stretch_.frames || lost_ != 0) return true;
  const std::optional<Stretch> stretch = next_stretch();
  if (!stretch) return false;
  stretch_ = *stretch;
  lost_ = saturating_sub(stretch_.first, next_);
  next_ += lost_;
  return true;
}

u64 Stretches::skip(u64 frames) {
  if (!find_frames() || lost_ != 0) return 0;
  frames = std::min(frames, saturating_sub(stretch_.first + stretch_.frames, next_));
  next_ += frames;
  return frames;
}

u64 Stretches::read(std::span<std::byte> into, std::vector<FrameLabel>& /*labels*/) {
  finished = !find_frames();
  gap = std::exchange(lost_, 0);
  if (finished || gap > 0 || next_ >= stretch_.first + stretch_.frames) return 0;
  const u64 frames = std::min(into.size() / stream.frame_bytes(), stretch_.first + stretch_.frames - next_);
  copy(next_ - stretch_.first, frames, into.data());
  next_ += frames;
  return frames;
}

std::unique_ptr<FrameReader> open_arranged(std::unique_ptr<InputFile> file, StreamInfo stream, Arrangement arrangement,
                                           u64 run, bool growing) {
  return std::make_unique<ArrangedFrames>(std::move(file), std::move(stream), std::move(arrangement), run, growing);
}

}  // namespace sluice
