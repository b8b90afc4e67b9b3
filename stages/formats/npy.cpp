#include "sluice/stages/formats/npy.hpp"

#include <fmt/format.h>

#include <tuple>

#include "sluice/stages/formats/packed_frames.hpp"

namespace sluice {
namespace {

// In Fortran order each cell's whole series lies apart, so frames are gathered a slab of time at once.
class ColumnMajorFrames final : public FrameReader {
 public:
  ColumnMajorFrames(std::unique_ptr<InputFile> file, StreamInfo described, bool big_endian)
      : file_(std::move(file)), big_endian_(big_endian), stored_frames_(described.frames()) {
    stream = std::move(described);
    // A cut takes the end off the last series first.
    const u64 samples = file_->remaining().value_or(0) / sample_bytes();
    const u64 before_last = saturating_mul(stored_frames_, stream.cells() - 1);
    if (samples <= before_last)
      throw InputError("it is cut off (truncated), and in Fortran order that leaves no frame whole");
    if (samples - before_last < stored_frames_) {
      stream.axes[0].length = samples - before_last;
      damage = fmt::format("it is cut off (truncated): it holds {} whole frames of the {} that its header promises",
                           stream.frames(), stored_frames_);
    }
  }

  u64 read(std::span<std::byte> into, std::vector<FrameLabel>& /*labels*/) override {
    if (next_ == slab_end_) load_slab();
    const u64 frames = std::min(into.size() / stream.frame_bytes(), slab_end_ - next_);
    const u64 cells = stream.cells();
    const auto gather = [&]<class T>(T) {
      const T* from = reinterpret_cast<const T*>(slab_.data()) + (next_ - slab_first_);
      T* to = reinterpret_cast<T*>(into.data());
      for (u64 cell = 0; cell < cells; ++cell, from += slab_end_ - slab_first_) {
        for (u64 frame = 0; frame < frames; ++frame) to[(frame * cells) + cell] = from[frame];
      }
    };
    visit_sample_type(stream.type, [&]<class T>(T) { stream.complex ? gather(std::array<T, 2>{}) : gather(T{}); });
    next_ += frames;
    finished = next_ == stream.frames();
    return frames;
  }

 private:
  static constexpr u64 kSlabBytes = u64{16} << 20U;

  [[nodiscard]] u64 sample_bytes() const { return stream.frame_bytes() / stream.cells(); }

  // A cell's place among the series in the file, from its row-major number.
  [[nodiscard]] u64 series_of(u64 cell) const {
    u64 series = 0;
    for (size_t axis = stream.axes.size() - 1; axis > 0; --axis) {
      series = (series * stream.axes[axis].length) + (cell % stream.axes[axis].length);
      cell /= stream.axes[axis].length;
    }
    return series;
  }

  void load_slab() {
    const u64 frames = std::min(ceil_div(kSlabBytes, stream.frame_bytes()), stream.frames() - next_);
    const u64 size = sample_bytes();
    slab_.resize(frames * stream.frame_bytes());
    for (u64 cell = 0; cell < stream.cells(); ++cell) {
      const u64 offset = file_->position() + (((series_of(cell) * stored_frames_) + next_) * size);
      std::ignore = file_->read_at(offset, std::span(slab_).subspan(cell * frames * size, frames * size));
    }
    if (big_endian_) swap_bytes(slab_, size_of(stream.type));
    slab_first_ = next_;
    slab_end_ = next_ + frames;
  }

  std::unique_ptr<InputFile> file_;
  bool big_endian_;
  u64 stored_frames_;
  std::vector<std::byte> slab_;  // [cell][frame]
  u64 slab_first_ = 0;
  u64 slab_end_ = 0;
  u64 next_ = 0;
};

// Tells a header that is nonsense from a file that was merely cut off.
void refuse_absurd_size(const NpyHeader& header, const StreamInfo& stream, u64 present) {
  constexpr u64 kBeyondDoubt = u64{1} << 36U;
  const u64 promised = saturating_mul(header.shape[0], stream.frame_bytes());
  if (promised > kBeyondDoubt && present < promised / 10000) {
    throw InputError(fmt::format("its header promises shape ({}), which is {}, and it holds {}",
                                 fmt::join(header.shape, ", "), format_bytes(promised), format_bytes(present)));
  }
}

Evidence recognise_npy(const InputFile& file) {
  return file.head(kNpyMagic.size()) == kNpyMagic ? Evidence::signature : Evidence::none;
}

const FormatRegistration kRegistration(
    {"npy", {}, recognise_npy, [](std::unique_ptr<InputFile> file, const FormatOptions& /*options*/) {
       return open_npy(std::move(file));
     }});

}  // namespace

std::unique_ptr<FrameReader> open_npy(std::unique_ptr<ByteStream> bytes) {
  const NpyHeader header = read_npy_header(*bytes);
  return open_npy(std::move(bytes), header);
}

std::unique_ptr<FrameReader> open_npy(std::unique_ptr<ByteStream> bytes, const NpyHeader& header) {
  if (!header.members.empty()) {
    throw InputError(
        "it holds records (a structured dtype); read them with the source's 'hits', or save one field as a plain "
        "array");
  }
  StreamInfo stream =
      StreamInfo::of_shape(header.type, {header.shape.begin() + 1, header.shape.end()}, header.shape[0]);
  stream.complex = header.complex;
  refuse_absurd_size(header, stream, bytes->remaining().value_or(kUnbounded));
  stream.metadata["byte_order"] = header.big_endian ? "big" : "little";
  stream.metadata["axis_order"] = header.fortran_order ? "Fortran" : "C";
  if (!header.fortran_order || stream.cells() == 1 || stream.frames() == 0) {
    return std::make_unique<PackedFrames>(std::move(bytes), std::move(stream), header.big_endian);
  }
  // Gathering needs to seek, which a compressed member cannot.
  std::unique_ptr<InputFile> file = dynamic_cast<InputFile*>(bytes.get()) != nullptr
                                        ? std::unique_ptr<InputFile>(static_cast<InputFile*>(bytes.release()))
                                        : InputFile::spool(*bytes);
  return std::make_unique<ColumnMajorFrames>(std::move(file), std::move(stream), header.big_endian);
}

}  // namespace sluice
