// GUPPI raw voltages: blocks, each with a header of FITS cards.
#include <fmt/format.h>

#include <cmath>
#include <numeric>
#include <utility>

#include "sluice/stages/formats/stretches.hpp"
#include "sluice/stages/formats/telescope.hpp"

namespace sluice {
namespace {

constexpr u64 kMostCards = 2560;
constexpr u64 kSector = 512;  // DIRECTIO pads to these

struct GuppiBlock {
  Header header;
  u64 samples_at = 0;
  u64 end = 0;

  [[nodiscard]] u64 packet() const { return header.count("PKTIDX", 0, 0); }
  [[nodiscard]] bool is_padded() const { return header.number("DIRECTIO", 0) != 0; }
};

// Nothing if no whole header is there.
std::optional<GuppiBlock> guppi_block_at(const InputFile& file, u64 offset) {
  constexpr u64 kCardsAtOnce = 128;
  GuppiBlock block;
  std::string cards;
  for (u64 index = 0; index < kMostCards; ++index) {
    const u64 at = index % kCardsAtOnce * kCardBytes;
    if (at == 0) cards = file.text_at(offset + (index * kCardBytes), kCardsAtOnce * kCardBytes);
    if (cards.size() < at + kCardBytes) return std::nullopt;
    const std::string_view card = std::string_view(cards).substr(at, kCardBytes);
    if (is_end_card(card)) {
      u64 bytes = (index + 1) * kCardBytes;
      if (block.is_padded()) bytes = ceil_to(bytes, kSector);
      block.samples_at = offset + bytes;
      block.end = block.samples_at + block.header.count("BLOCSIZE");
      return block;
    }
    if (!is_plain_ascii(card.substr(0, 8))) break;
    block.header.set_card(card);
  }
  return std::nullopt;
}

class GuppiFrames final : public Stretches {
 public:
  GuppiFrames(std::unique_ptr<InputFile> file, bool growing) : file_(std::move(file)) {
    std::optional<GuppiBlock> first = guppi_block_at(*file_, 0);
    if (!first) throw InputError("it does not begin with a whole GUPPI header: cards of 80 characters, up to END");
    first_ = std::move(*first);
    describe();
    survey(growing);
  }

  bool grow() override { return file_->grow(); }

 private:
  void describe() {
    const Header& header = first_.header;
    const u64 antennas = header.count("NANTS", 1);
    if (header.count("OBSNCHAN") % antennas != 0) throw InputError("its OBSNCHAN is not a multiple of NANTS");
    const u64 channels = header.count("OBSNCHAN") / antennas;
    const u64 pols = header.one_of("NPOL", {1, 2, 4}) == 1 ? 1 : 2;
    stream = voltage_stream("pol", pols, channels, frequencies(channels));
    if (antennas > 1) stream.axes.insert(stream.axes.begin() + 1, {.name = "antenna", .length = antennas});
    stream.complex = true;
    const u64 bits = header.one_of("NBITS", {2, 4, 8, 16}, 8);
    set_sample_bits(stream, bits, /*is_signed=*/true, /*high_first=*/true);
    if (bits == 2) {
      constexpr float kOuter = 3.335875F;
      stream.type = SampleType::float32;
      stream.packing->levels = {kOuter, 1, -1, -kOuter};
    }
    const u64 frame_bits = saturating_mul(stream.values(), bits);
    pad_codes(stream);
    block_frames_ = header.count("BLOCSIZE") * 8 / frame_bits;
    if (block_frames_ * frame_bits != header.count("BLOCSIZE") * 8)
      throw InputError(
          fmt::format("its BLOCSIZE, {}, is not whole frames of {}", header.count("BLOCSIZE"), stream.describe()));
    padding_ = ceil_to(header.count("BLOCSIZE"), kSector) - header.count("BLOCSIZE");
    seam.overlap = header.count("OVERLAP", 0, 0);
    if (seam.overlap >= block_frames_) throw InputError("its OVERLAP is as long as a block");
    set_frame_seconds(stream, header.positive("TBIN"));
    stream.metadata["guppi_frames"] = std::to_string(std::gcd(block_frames_, seam.overlap));
    stream.metadata["bits"] = std::to_string(bits);
    for (const MetadataKey& key : kGuppiMetadataKeys) header.copy_to(stream, {key});

    const bool time_first = header.text("PKTFMT") == "SIMPLE";
    const u64 channel_stride = time_first ? pols : block_frames_ * pols;
    arrangement_ = {bits, {time_first ? stream.cells() : pols, 1, channel_stride}};
    if (antennas > 1) arrangement_.strides.insert(arrangement_.strides.begin() + 1, channels * channel_stride);
    if (const u64 packet_bits = 8 * header.count("PKTSIZE", 0, 0); packet_bits > 0)
      frames_per_packet_ = static_cast<long double>(packet_bits) / frame_bits;
    if (header.has("PIPERBLK")) frames_per_packet_ = advance() / header.count("PIPERBLK");
  }

  std::optional<Coordinate> frequencies(u64 channels) {
    const Header& header = first_.header;
    const auto count = static_cast<double>(channels);
    const double step = header.number("CHAN_BW", header.number("OBSBW", 0) / count);
    const double band = header.number("OBSBW", step * count);
    if (step == 0 || !header.has("OBSFREQ")) return std::nullopt;
    if (std::abs(band - (step * count)) > std::abs(step) / 2)
      doubts.push_back(fmt::format("its OBSBW is not {} times CHAN_BW, so its frequencies are doubtful", channels));
    return channel_centres(header.number("OBSFREQ"), band, step);
  }

  // From the start of one block to that of the next.
  [[nodiscard]] long double advance() const { return block_frames_ - seam.overlap; }

  // Finds the length, and what PKTIDX counts: packets in most files, but frames or blocks in some.
  void survey(bool growing) {
    u64 blocks = 0;
    u64 least_step = kUnbounded;
    u64 packet = first_.packet();
    u64 offset = 0;
    for (std::optional<GuppiBlock> block; (block = whole_block_at(offset)); offset = block->end, ++blocks) {
      if (block->packet() < packet)
        throw InputError(fmt::format("its PKTIDX goes back from {} to {} at byte {}", packet, block->packet(), offset));
      if (blocks > 0) least_step = std::min(least_step, block->packet() - packet);
      packet = block->packet();
    }
    if (growing) damage.clear();
    if (blocks > 1) {
      const long double blocks_in_step = least_step * frames_per_packet_ / advance();
      const bool in_packets = blocks_in_step >= 0.5 && std::abs(blocks_in_step - std::round(blocks_in_step)) < 1e-6 &&
                              least_step != advance();
      if (!in_packets) frames_per_packet_ = least_step == 0 ? 0 : advance() / least_step;
    }
    find_start();
    if (!growing) stream.axes[0].length = blocks == 0 ? 0 : first_frame_of(packet, blocks - 1) + block_frames_;
  }

  // The STT_ keys give the time of packet PKTSTART, which is packet 0 where there is no such key, as at Green Bank.
  void find_start() {
    stream.start_mjd = mjd_of_stt(first_.header);
    if (!stream.start_mjd) return;
    const long double packets = static_cast<long double>(first_.packet()) - first_.header.count("PKTSTART", 0, 0);
    *stream.start_mjd += packets * frames_per_packet_ * *stream.frame_seconds() / kSecondsPerDay;
    if (packets == 0 || frames_per_packet_ != 0) return;
    stream.start_mjd.reset();
    doubts.emplace_back("nothing shows how long a step of its PKTIDX is, so it has no start time");
  }

  // DIRECTIO pads the samples as it does the header, though not every writer obeys it.
  [[nodiscard]] u64 past_padding(u64 offset) const {
    constexpr u64 kKeyBytes = 9;
    const bool header_follows = file_->text_at(offset, kKeyBytes) == file_->head(kKeyBytes);
    return header_follows || !first_.is_padded() ? offset : offset + padding_;
  }

  [[nodiscard]] u64 first_frame_of(u64 packet, u64 block_number) const {
    if (frames_per_packet_ == 0) return block_number * (block_frames_ - seam.overlap);
    const long double frame = std::round((static_cast<long double>(packet) - first_.packet()) * frames_per_packet_);
    if (frame < block_number * advance() || frame > 0x1p60L)
      throw InputError(
          fmt::format("the PKTIDX of its block {}, {}, does not follow those before it", block_number, packet));
    return static_cast<u64>(frame);
  }

  // A block that is cut short lacks whole channels, so none of it can be used.
  std::optional<GuppiBlock> whole_block_at(u64 offset) {
    offset = past_padding(offset);
    unusable = {};  // the rest of a growing file may have come
    if (offset >= file_->size()) return std::nullopt;
    std::optional<GuppiBlock> block = guppi_block_at(*file_, offset);
    if (!block || block->end > file_->size()) {
      damage = fmt::format(
          "it is cut off (truncated) or damaged: its last {} bytes do not begin with a whole block, and are not used",
          file_->size() - offset);
      unusable = {file_->size() - offset, file_->size()};
      return std::nullopt;
    }
    for (const char* key :
         {"BLOCSIZE", "OBSNCHAN", "NANTS", "NPOL", "NBITS", "OVERLAP", "TBIN", "OBSFREQ", "CHAN_BW"}) {
      if (block->header.if_number(key) != first_.header.if_number(key))
        throw InputError(fmt::format("its {} changes from '{}' to '{}' at byte {}", key, first_.header.text(key),
                                     block->header.text(key), offset));
    }
    return block;
  }

  std::optional<Stretch> next_stretch() override {
    const std::optional<GuppiBlock> block = whole_block_at(file_->position());
    if (!block) return std::nullopt;
    stored_.resize(block->end - block->samples_at);
    unread_at_ = block->samples_at;
    file_->seek(block->end);
    if (!gatherer_) gatherer_.emplace(stream, arrangement_);
    return Stretch{first_frame_of(block->packet(), blocks_read_++), block_frames_};
  }

  void copy(u64 first, u64 frames, std::byte* into) override {
    if (unread_at_) file_->read_at(*std::exchange(unread_at_, std::nullopt), stored_, *helpers);
    gatherer_->gather(stored_.data(), first, frames, into, *helpers);
  }

  std::unique_ptr<InputFile> file_;
  GuppiBlock first_;
  u64 block_frames_ = 0;
  u64 padding_ = 0;                    // that DIRECTIO puts after a block's samples
  long double frames_per_packet_ = 0;  // 0 if PKTIDX says nothing
  Arrangement arrangement_{};
  std::optional<Gatherer> gatherer_;
  std::vector<std::byte> stored_;
  std::optional<u64> unread_at_;  // a block that is skipped is never read
  u64 blocks_read_ = 0;
};

Evidence recognise_guppi(const InputFile& file) {
  const std::string first = file.head(kCardBytes);
  if (first.size() < kCardBytes || first[8] != '=' || first.starts_with("SIMPLE ")) return Evidence::none;
  return file.head(kMostCards * kCardBytes).find("BLOCSIZE=") != std::string::npos ? Evidence::signature
                                                                                   : Evidence::none;
}

std::unique_ptr<FrameReader> open_guppi(std::unique_ptr<InputFile> file, const FormatOptions& options) {
  return std::make_unique<GuppiFrames>(std::move(file), options.growing);
}

const FormatRegistration kRegistration({"guppi", {"follow"}, recognise_guppi, open_guppi});

}  // namespace
}  // namespace sluice
