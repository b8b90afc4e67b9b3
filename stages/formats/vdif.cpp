// VDIF. What the standard calls a data frame is a packet here, and a set is every thread's packet for one time.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>
#include <tuple>
#include <utility>

#include "sluice/stages/formats/stretches.hpp"
#include "sluice/stages/formats/telescope.hpp"

namespace sluice {
namespace {

struct VdifHeader {
  std::array<u32, 8> words{};

  VdifHeader(const InputFile& file, u64 offset) {
    std::ignore = file.read_at(offset, std::as_writable_bytes(std::span(words)));
  }

  [[nodiscard]] u64 field(size_t word, u32 lowest, u32 bits) const {
    return (words.at(word) >> lowest) & ((u64{1} << bits) - 1);
  }
  // Recorders write this pattern in place of a packet that never came.
  [[nodiscard]] bool is_fill() const { return words[0] == 0x11223344 && words[1] == words[0]; }
  [[nodiscard]] bool valid() const { return field(0, 31, 1) == 0 && !is_fill(); }
  [[nodiscard]] u64 header_bytes() const { return field(0, 30, 1) == 1 ? 16 : 32; }
  [[nodiscard]] u64 second() const { return field(0, 0, 30); }
  [[nodiscard]] u64 epoch() const { return field(1, 24, 6); }
  [[nodiscard]] u64 number() const { return field(1, 0, 24); }
  [[nodiscard]] u64 channels() const { return u64{1} << field(2, 24, 5); }
  [[nodiscard]] u64 bytes() const { return 8 * field(2, 0, 24); }
  [[nodiscard]] bool complex() const { return field(3, 31, 1) == 1; }
  [[nodiscard]] u64 bits() const { return field(3, 26, 5) + 1; }
  [[nodiscard]] u64 thread() const { return field(3, 16, 10); }
  [[nodiscard]] std::pair<u64, u64> time() const { return {second(), number()}; }

  [[nodiscard]] bool shaped_like(const VdifHeader& other) const {
    return words[2] == other.words[2] && field(3, 26, 6) == other.field(3, 26, 6) &&
           header_bytes() == other.header_bytes() && epoch() == other.epoch();
  }

  // The field is a bandwidth.
  [[nodiscard]] std::optional<double> sample_hertz() const {
    const u64 extension = header_bytes() == 32 ? field(4, 24, 8) : 0;
    if ((extension != 1 && extension != 3) || field(4, 0, 23) == 0) return std::nullopt;
    return static_cast<double>(field(4, 0, 23)) * (field(4, 23, 1) == 1 ? 1e6 : 1e3) * (complex() ? 1 : 2);
  }
};

// Codes are offset binary. These are the customary levels, for noise with a deviation near 1 or 2.
std::vector<float> vdif_levels(u64 bits) {
  constexpr float kOuter = 3.316505F;
  if (bits == 1) return {-1, 1};
  if (bits == 2) return {-kOuter, -1, 1, kOuter};
  std::vector<float> levels = Packing::of_unsigned(static_cast<u32>(bits), /*high_first=*/false).levels;
  for (float& level : levels) level = bits == 4 ? (level - 8) / 2.95F : (level - 127.5F) / 35.5F;
  return levels;
}

class VdifFrames final : public Stretches {
 public:
  VdifFrames(std::unique_ptr<InputFile> file, const FormatOptions& options)
      : file_(std::move(file)), first_(*file_, 0), packet_bytes_(first_.bytes()), growing_(options.growing) {
    if (first_.is_fill() || packet_bytes_ <= first_.header_bytes() || packet_bytes_ > file_->size())
      throw InputError(
          fmt::format("it does not begin with a whole VDIF frame: the first header claims {} bytes", packet_bytes_));
    survey_start(options.threads);
    describe();
    find_rate(options);
    sets_ = (u64{1} << 60U) / packet_frames_;
    if (growing_) return;
    u64 end = 0;
    for (u64 packet = packets(), seen = 0; packet-- > 0 && seen < kSurveyPackets;) {
      if (const std::optional<VdifHeader> header = wanted_header(packet); header && header->time() >= start_) {
        ++seen;
        if (set_of(*header) < sets_) end = std::max(end, set_of(*header) + 1);
      }
    }
    sets_ = end;
    stream.axes[0].length = sets_ * packet_frames_;
    note_any_cut();
  }

  bool grow() override { return file_->grow(); }

 private:
  static constexpr u64 kSurveyPackets = 2048;  // at each end; two for each thread that there can be
  static constexpr u64 kReorderBytes = u64{64} << 20U;
  static constexpr u64 kReorderSets = 256;

  struct Set {
    std::vector<std::byte> payloads;  // [thread][time][channel]
    std::vector<bool> present;
    u64 lacking = 0;
  };

  [[nodiscard]] u64 packets() const { return file_->size() / packet_bytes_; }
  [[nodiscard]] u64 payload_bytes() const { return packet_bytes_ - first_.header_bytes(); }
  [[nodiscard]] VdifHeader header_of(u64 packet) const { return {*file_, packet * packet_bytes_}; }

  // Nothing for an invalid packet, whose other fields cannot be trusted, or one of a thread that is not read.
  [[nodiscard]] std::optional<VdifHeader> wanted_header(u64 packet) const {
    const VdifHeader header = header_of(packet);
    if (!header.valid() || !header.shaped_like(first_) || !std::ranges::binary_search(threads_, header.thread()))
      return std::nullopt;
    return header;
  }

  void survey_start(const std::vector<u64>& chosen) {
    std::set<u64> found;
    std::set<std::pair<u64, u64>> times;
    for (u64 packet = 0, seen = 0; packet < packets() && seen < kSurveyPackets; ++packet) {
      const VdifHeader header = header_of(packet);
      if (!header.valid() || header.bytes() != packet_bytes_) continue;
      if (seen++ == 0) first_ = header;
      found.insert(header.thread());
      // A damaged header must not move the start far back.
      if (header.second() + 1 >= first_.second()) times.insert(header.time());
    }
    if (found.empty()) throw InputError("all its VDIF frames are marked invalid");
    start_ = *times.begin();
    if (growing_ && chosen.empty() && times.size() < 2)
      throw InputError("it is still too short to show all its threads; list them in 'threads'");
    for (const u64 thread : chosen) {
      if (!growing_ && !found.contains(thread))
        throw InputError(fmt::format("it has no thread {}; its threads are {}", thread, fmt::join(found, ", ")));
    }
    all_threads_ = chosen.empty();
    if (!all_threads_) found = {chosen.begin(), chosen.end()};
    threads_.assign(found.begin(), found.end());
  }

  void describe() {
    const u64 bits = first_.bits();
    if (!std::has_single_bit(bits))
      throw InputError(fmt::format("it has {} bits a sample; 1, 2, 4, 8, 16 and 32 are supported", bits));
    const u64 row_bits = first_.channels() * bits * (first_.complex() ? 2 : 1);
    if (payload_bytes() * 8 % row_bits != 0 || packet_bytes_ <= first_.header_bytes())
      throw InputError(fmt::format("its frames of {} bytes do not hold whole samples of {} channels", packet_bytes_,
                                   first_.channels()));
    packet_frames_ = payload_bytes() * 8 / row_bits;
    stream = voltage_stream("thread", threads_.size(), first_.channels(), std::nullopt);
    stream.complex = first_.complex();
    if (bits <= 8) stream.packing = Packing{static_cast<u32>(bits), false, vdif_levels(bits)};
    if (bits > 8) stream.type = bits == 16 ? SampleType::int16 : SampleType::int32;
    pad_codes(stream);
    stream.metadata["threads"] = fmt::format("{}", fmt::join(threads_, ", "));
    stream.metadata["station"] = std::to_string(first_.field(3, 0, 16));
    gatherer_.emplace(stream, Arrangement{bits, {first_.channels(), packet_frames_ * first_.channels(), 1}});
  }

  // The numbers begin again each second, so the highest shows the rate. A second turn guards against a lost packet.
  [[nodiscard]] u64 count_sets_per_second() const {
    const auto passes_a_second = [&] {
      for (u64 packet = packets(); packet-- > 0;) {
        if (const auto header = wanted_header(packet)) return header->second() > start_.first;
      }
      return false;
    };
    if (!passes_a_second()) return 0;
    u64 highest = 0;
    for (u64 packet = 0; packet < packets(); ++packet) {
      const std::optional<VdifHeader> header = wanted_header(packet);
      if (header && header->second() > start_.first + 1) break;
      if (header) highest = std::max(highest, header->number());
    }
    return highest + 1;
  }

  void find_rate(const FormatOptions& options) {
    std::optional<double> hertz = choose_sample_rate(first_.sample_hertz(), options, *this);
    if (const u64 counted = hertz ? 0 : count_sets_per_second(); counted > 0) {
      hertz = static_cast<double>(counted * packet_frames_);
      doubts.push_back(fmt::format(
          "its headers give no rate; its frame numbers imply {} Hz, which is used unless 'sample_rate' is set",
          *hertz));
    }
    if (!hertz) {
      if (growing_) throw InputError("its headers give no rate, so following it needs 'sample_rate'");
      doubts.emplace_back("its headers give no rate, so time has no unit; set 'sample_rate'");
      return;
    }
    const double sets = *hertz / static_cast<double>(packet_frames_);
    if (sets < 1 || sets > static_cast<double>(sets_per_second_) || std::abs(sets - std::round(sets)) > 1e-6)
      throw InputError(
          fmt::format("at {} Hz, a second is not a whole number of its frames of {} samples", *hertz, packet_frames_));
    sets_per_second_ = std::llround(sets);
    set_frame_seconds(stream, 1 / *hertz);
    const i64 epoch = mjd_of_date(2000 + static_cast<int>(first_.epoch() / 2), first_.epoch() % 2 == 0 ? 1 : 7, 1);
    stream.start_mjd = mjd_after(epoch, start_.first + (static_cast<long double>(start_.second) / sets_per_second_));
  }

  // For a packet from the start on.
  [[nodiscard]] u64 set_of(const VdifHeader& header) const {
    if (header.number() >= sets_per_second_)
      throw InputError(fmt::format("it has a frame numbered {}, and its sample rate allows {} in a second",
                                   header.number(), sets_per_second_));
    return ((header.second() - start_.first) * sets_per_second_) + header.number() - start_.second;
  }

  void note_any_cut() {
    if (const u64 spare = file_->size() % packet_bytes_; spare != 0)
      damage = fmt::format("it is cut off in mid-frame (truncated), and its last {} bytes are not used", spare);
  }

  void pass_over(const char* cause, std::string_view what, u64 packet) {
    incidents.emplace_back(cause,
                           fmt::format("the VDIF frame at byte {} {}, and is not used. Any more are only counted",
                                       packet * packet_bytes_, what));
  }

  void take(u64 packet) {
    const VdifHeader header = header_of(packet);
    if (!header.valid()) return pass_over("invalid_vdif_frames", "is marked invalid", packet);
    if (!header.shaped_like(first_))
      throw InputError(
          fmt::format("the VDIF frame at byte {} differs from the first in its length, channels, bits or epoch",
                      packet * packet_bytes_));
    const auto thread = static_cast<u64>(std::ranges::find(threads_, header.thread()) - threads_.begin());
    if (thread == threads_.size()) {
      if (all_threads_) pass_over("stray_vdif_frames", "is of a thread that the file does not begin with", packet);
      return;
    }
    const u64 number = header.time() < start_ ? kUnbounded : set_of(header);
    if (number < next_set_ || number >= sets_) return pass_over("stray_vdif_frames", "is too far out of order", packet);
    Set& set = pending_[number];
    if (set.present.empty()) set = {std::move(spare_), std::vector<bool>(threads_.size()), threads_.size()};
    if (set.present[thread]) return pass_over("stray_vdif_frames", "repeats another", packet);
    set.payloads.resize(threads_.size() * payload_bytes());
    const std::span payload = std::span(set.payloads).subspan(thread * payload_bytes(), payload_bytes());
    std::ignore = file_->read_at((packet * packet_bytes_) + header.header_bytes(), payload);
    // Flipping the top bit turns offset binary into two's complement.
    if (const u64 size = header.bits() / 8; size > 1) {
      for (u64 top = size - 1; top < payload.size(); top += size) payload[top] ^= std::byte{0x80};
    }
    set.present[thread] = true;
    --set.lacking;
  }

  // Whether the earliest set has nothing more to wait for.
  [[nodiscard]] bool settled() const {
    if (pending_.empty()) return false;
    const auto& [number, set] = *pending_.begin();
    const u64 most_pending = std::clamp<u64>(kReorderBytes / set.payloads.size(), 2, kReorderSets);
    return (number == next_set_ && set.lacking == 0) || pending_.size() > most_pending;
  }

  std::optional<Stretch> next_stretch() override {
    while (!settled() && next_packet_ < packets() && incidents.size() < kReorderSets) take(next_packet_++);
    if (!settled() && next_packet_ < packets()) return Stretch{next_frame(), 0};
    if (pending_.empty() || (growing_ && !settled())) {
      note_any_cut();
      return std::nullopt;
    }
    auto earliest = pending_.extract(pending_.begin());
    next_set_ = earliest.key() + 1;
    spare_ = std::exchange(current_, std::move(earliest.mapped().payloads));
    // A time that any thread lacks is lost for all.
    if (earliest.mapped().lacking > 0) return Stretch{next_set_ * packet_frames_, 0};
    return Stretch{earliest.key() * packet_frames_, packet_frames_};
  }

  void stop_growing() override { growing_ = false; }

  void copy(u64 first, u64 frames, std::byte* into) override {
    gatherer_->gather(current_.data(), first, frames, into, *helpers);
  }

  std::unique_ptr<InputFile> file_;
  VdifHeader first_;
  u64 packet_bytes_;
  bool growing_;
  bool all_threads_ = true;
  std::vector<u64> threads_;  // in order
  std::pair<u64, u64> start_;
  u64 packet_frames_ = 0;
  u64 sets_per_second_ = u64{1} << 24U;  // the most that there can be, until the rate is known
  u64 sets_ = 0;                         // none is numbered this high
  std::optional<Gatherer> gatherer_;

  u64 next_packet_ = 0;
  u64 next_set_ = 0;
  std::map<u64, Set> pending_;
  std::vector<std::byte> current_;
  std::vector<std::byte> spare_;
};

// There is no magic number, so this goes by the first headers agreeing, and each having a place of its own.
Evidence recognise_vdif(const InputFile& file) {
  constexpr u64 kLooks = 8;
  const VdifHeader first(file, 0);
  if (first.bytes() <= first.header_bytes()) return Evidence::none;
  const u64 packets = std::min(file.size() / first.bytes(), kLooks);
  std::set<std::tuple<u64, u64, u64>> places;
  for (u64 packet = 0; packet < packets; ++packet) {
    const VdifHeader header(file, packet * first.bytes());
    if (!header.valid()) continue;
    const bool near = header.second() + 1 >= first.second() && header.second() <= first.second() + kLooks;
    if (!header.shaped_like(first) || !near || header.field(3, 0, 16) != first.field(3, 0, 16) ||
        !places.emplace(header.second(), header.number(), header.thread()).second) {
      return Evidence::none;
    }
  }
  return places.size() >= kLooks / 2 ? Evidence::plausible : Evidence::none;
}

std::unique_ptr<FrameReader> open_vdif(std::unique_ptr<InputFile> file, const FormatOptions& options) {
  return std::make_unique<VdifFrames>(std::move(file), options);
}

const FormatRegistration kRegistration({"vdif", {"sample_rate", "threads", "follow"}, recognise_vdif, open_vdif});

}  // namespace
}  // namespace sluice
