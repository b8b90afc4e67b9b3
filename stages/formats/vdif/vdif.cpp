// VDIF. What the standard calls a data frame is a packet here, and a set is every thread's packet for one time.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>
#include <tuple>
#include <utility>

#include "sluice/stages/formats/packed_frames.hpp"
#include "sluice/stages/formats/stretches.hpp"
#include "sluice/stages/formats/vdif/thread_clocks.hpp"

namespace sluice {
namespace {

// Codes are offset binary. These are the customary levels, for noise with a deviation near 1 or 2.
std::vector<float> vdif_levels(u64 bits) {
  constexpr float kOuter = 3.316505F;
  if (bits == 1) return {-1, 1};
  if (bits == 2) return {-kOuter, -1, 1, kOuter};
  std::vector<float> levels = Packing::of_unsigned(static_cast<u32>(bits), /*high_first=*/false).levels;
  for (float& level : levels) level = bits == 4 ? (level - 8) / 2.95F : (level - 127.5F) / 35.5F;
  return levels;
}

// The median second of the first three, so that one damaged header cannot move an end of the file far.
i64 opening_second(std::span<const VdifTime> times) {
  if (times.size() < 3) return times[0].second;
  const auto [low, high] = std::minmax(times[0].second, times[1].second);
  return std::clamp(times[2].second, low, high);
}

class VdifFrames final : public Stretches {
 public:
  VdifFrames(std::unique_ptr<InputFile> file, const FormatOptions& options)
      : file_(std::move(file)), packets_(*file_), first_(packets_.model()), growing_(options.growing) {
    survey_start(options.threads);
    describe();
    find_rate(options);
    sets_ = (u64{1} << 60U) / packet_frames_;
    if (growing_) return;
    survey_end();
    stream.axes[0].length = sets_ * packet_frames_;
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

  [[nodiscard]] u64 payload_bytes() const { return first_.bytes() - first_.header_bytes(); }

  [[nodiscard]] bool is_wanted(const VdifPacket& packet) const {
    return packet.is_usable() && std::ranges::binary_search(threads_, packet.header.thread());
  }

  void survey_start(const std::vector<u64>& chosen) {
    std::map<u64, u64> packets_by_thread;
    std::vector<VdifHeader> headers;
    u64 seen = 0;
    for (auto packet = packets_.at(0); packet && seen < kSurveyPackets; packet = packets_.at(packet->end)) {
      if (!packet->is_usable()) continue;
      ++seen;
      ++packets_by_thread[packet->header.thread()];
      if (chosen.empty() || std::ranges::count(chosen, packet->header.thread()) > 0) headers.push_back(packet->header);
    }
    if (seen == 0) throw InputError("it holds no whole VDIF frame that is valid");
    // A thread with one packet, where the others have several, is a damaged header. Waiting for it would lose all.
    std::set<u64> found;
    for (const auto& [thread, packets] : packets_by_thread) {
      if (packets > 1 || seen < 2 * packets_by_thread.size() || !chosen.empty()) found.insert(thread);
    }
    std::erase_if(headers, [&](const VdifHeader& header) { return !found.contains(header.thread()); });
    for (const u64 thread : chosen) {
      if ((!growing_ || headers.empty()) && !found.contains(thread))
        throw InputError(fmt::format("it has no thread {}; its threads are {}", thread, fmt::join(found, ", ")));
    }
    all_threads_ = chosen.empty();
    if (!all_threads_) found = {chosen.begin(), chosen.end()};
    threads_.assign(found.begin(), found.end());
    find_start(headers);
  }

  void find_start(std::span<const VdifHeader> headers) {
    clocks_ = ThreadClocks(headers);
    if (std::string doubt = clocks_.describe_disagreement(); !doubt.empty()) doubts.push_back(std::move(doubt));
    std::vector<VdifTime> in_file_order;
    for (const VdifHeader& header : headers) in_file_order.push_back(clocks_.time_of(header));
    const std::set<VdifTime> times(in_file_order.begin(), in_file_order.end());
    start_ = *times.lower_bound({opening_second(in_file_order) - 1, 0});
    if (growing_ && all_threads_ && times.size() < 2)
      throw InputError("it is still too short to show all its threads; list them in 'threads'");
  }

  // The times in the last stretch of the file that has any from the start on.
  std::vector<VdifTime> last_times() {
    std::vector<VdifTime> times;
    const u64 stretch = kSurveyPackets * first_.bytes();
    for (u64 end = file_->size(); times.empty() && end > 0; end = saturating_sub(end, stretch)) {
      u64 offset = saturating_sub(end, stretch) / first_.bytes() * first_.bytes();
      for (std::optional<VdifPacket> packet; offset < end && (packet = packets_.at(offset)); offset = packet->end) {
        if (is_wanted(*packet) && clocks_.time_of(packet->header) >= start_)
          times.push_back(clocks_.time_of(packet->header));
      }
      if (end == file_->size() && !growing_) note_any_cut(offset);
    }
    if (times.empty()) return times;
    std::ranges::reverse(times);
    std::erase_if(times, [last = opening_second(times)](const VdifTime& time) { return time.second > last + 1; });
    return times;
  }

  void survey_end() {
    u64 end = 0;
    for (const VdifTime& time : last_times()) {
      if (set_of(time) < sets_) end = std::max(end, set_of(time) + 1);
    }
    sets_ = end;
  }

  void describe() {
    const u64 bits = first_.bits();
    if (!std::has_single_bit(bits))
      throw InputError(fmt::format("it has {} bits a sample; 1, 2, 4, 8, 16 and 32 are supported", bits));
    const u64 row_bits = first_.channels() * bits * (first_.complex() ? 2 : 1);
    if (payload_bytes() * 8 % row_bits != 0)
      throw InputError(fmt::format("its frames of {} bytes do not hold whole samples of {} channels", first_.bytes(),
                                   first_.channels()));
    packet_frames_ = payload_bytes() * 8 / row_bits;
    stream = voltage_stream("thread", threads_.size(), first_.channels(), std::nullopt);
    stream.complex = first_.complex();
    if (bits <= 8) stream.packing = Packing{static_cast<u32>(bits), false, vdif_levels(bits)};
    if (bits > 8) stream.type = bits == 16 ? SampleType::int16 : SampleType::int32;
    pad_codes(stream);
    stream.metadata["threads"] = fmt::format("{}", fmt::join(threads_, ", "));
    stream.metadata["packet_frames"] = std::to_string(packet_frames_);
    stream.metadata["bits"] = std::to_string(bits);
    stream.metadata["station"] = std::to_string(first_.field(3, 0, 16));
    gatherer_.emplace(stream, Arrangement{bits, {first_.channels(), packet_frames_ * first_.channels(), 1}});
  }

  // The numbers begin again each second, so the highest shows the rate. A second turn guards against a lost packet.
  u64 count_sets_per_second() {
    const std::vector<VdifTime> last = last_times();
    if (last.empty() || std::ranges::max(last).second == start_.second) return 0;
    u64 highest = 0;
    bool was_later = false;
    for (auto packet = packets_.at(0); packet; packet = packets_.at(packet->end)) {
      if (!is_wanted(*packet)) continue;
      const bool is_later = clocks_.time_of(packet->header).second > start_.second + 1;
      if (std::exchange(was_later, is_later) && is_later) break;
      highest = std::max(highest, packet->header.number());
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
    if (start_.number >= sets_per_second_) refuse_number(start_.number);
    if (!clocks_.agree_on_date()) return;
    stream.start_mjd =
        mjd_after(clocks_.epoch_mjd(), start_.second + (static_cast<long double>(start_.number) / sets_per_second_));
  }

  [[noreturn]] void refuse_number(u64 number) const {
    throw InputError(
        fmt::format("it has a frame numbered {}, and its sample rate allows {} in a second", number, sets_per_second_));
  }

  // kUnbounded for a time that cannot be.
  [[nodiscard]] u64 set_of(const VdifTime& time) const {
    if (time < start_ || time.number >= sets_per_second_) return kUnbounded;
    return ((time.second - start_.second) * sets_per_second_) + time.number - start_.number;
  }

  void note_any_cut(u64 end_of_packets) {
    if (const u64 spare = file_->size() - end_of_packets; spare != 0)
      damage = fmt::format("it is cut off in mid-frame (truncated), and its last {} bytes are not used", spare);
  }

  // By `threads`, as a dead thread is.
  [[nodiscard]] bool may_be_left_out(const VdifHeader& header) const {
    return !all_threads_ &&
           (header.is_fill() || (header.shaped_like(first_) && !std::ranges::binary_search(threads_, header.thread())));
  }

  void pass_over(const char* cause, std::string_view what, const VdifPacket& packet) {
    if (!may_be_left_out(packet.header)) unusable.bytes += packet.end - packet.offset;
    incidents.emplace_back(
        cause,
        fmt::format("the VDIF frame at byte {} {}, and is not used. Any more are only counted", packet.offset, what));
  }

  void take(const VdifPacket& packet) {
    const VdifHeader& header = packet.header;
    if (packets_.changes_shape(packet))
      throw InputError(
          fmt::format("from byte {} on, its VDIF frames differ in their length, channels or bits", packet.offset));
    if (!header.valid()) return pass_over("invalid_vdif_frames", "is marked invalid", packet);
    if (!packet.is_whole) return pass_over("damaged_vdif_frames", "is short or has a damaged header", packet);
    const auto thread = static_cast<u64>(std::ranges::find(threads_, header.thread()) - threads_.begin());
    if (thread == threads_.size()) {
      if (all_threads_) pass_over("stray_vdif_frames", "is of a thread that the file does not begin with", packet);
      return;
    }
    // One number that is too high is damage, and two in a row are a wrong rate.
    const bool is_too_high = header.number() >= sets_per_second_;
    if (std::exchange(was_too_high_, is_too_high) && is_too_high) refuse_number(header.number());
    const u64 number = set_of(clocks_.time_of(header));
    if (number < next_set_ || number >= sets_) return pass_over("stray_vdif_frames", "is too far out of order", packet);
    Set& set = pending_[number];
    if (set.present.empty()) set = {std::move(spare_), std::vector<bool>(threads_.size()), threads_.size()};
    if (set.present[thread]) return pass_over("stray_vdif_frames", "repeats another", packet);
    set.payloads.resize(threads_.size() * payload_bytes());
    const std::span payload = std::span(set.payloads).subspan(thread * payload_bytes(), payload_bytes());
    std::ignore = file_->read_at(packet.offset + header.header_bytes(), payload);
    if (header.bits() > 8) remove_offset(payload, header.bits() / 8);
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
    for (std::optional<VdifPacket> packet; !settled() && (packet = packets_.at(next_offset_));) {
      if (incidents.size() >= kReorderSets) return Stretch{next_frame(), 0};
      take(*packet);
      unusable.of_bytes = next_offset_ = packet->end;
    }
    if (pending_.empty() || (growing_ && !settled())) {
      note_any_cut(next_offset_);
      return std::nullopt;
    }
    auto earliest = pending_.extract(pending_.begin());
    next_set_ = earliest.key() + 1;
    spare_ = std::exchange(current_, std::move(earliest.mapped().payloads));
    // A time that any thread lacks is lost for all.
    if (const u64 lacking = earliest.mapped().lacking; lacking > 0) {
      unusable.bytes += (threads_.size() - lacking) * first_.bytes();
      return Stretch{next_set_ * packet_frames_, 0};
    }
    return Stretch{earliest.key() * packet_frames_, packet_frames_};
  }

  void stop_growing() override { growing_ = false; }

  void copy(u64 first, u64 frames, std::byte* into) override {
    gatherer_->gather(current_.data(), first, frames, into, *helpers);
  }

  std::unique_ptr<InputFile> file_;
  VdifPackets packets_;
  VdifHeader first_;
  bool growing_;
  bool all_threads_ = true;
  std::vector<u64> threads_;  // in order
  ThreadClocks clocks_;
  VdifTime start_;
  u64 packet_frames_ = 0;
  u64 sets_per_second_ = u64{1} << 24U;  // the most that there can be, until the rate is known
  u64 sets_ = 0;                         // none is numbered this high
  std::optional<Gatherer> gatherer_;

  u64 next_offset_ = 0;
  bool was_too_high_ = false;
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
  std::map<u64, u64> first_seconds;  // by thread
  for (u64 packet = 0; packet < packets; ++packet) {
    const VdifHeader header(file, packet * first.bytes());
    if (!header.valid()) continue;
    if (!header.shaped_like(first) || header.epoch() != first.epoch()) break;
    const u64 second = first_seconds.try_emplace(header.thread(), header.second()).first->second;
    if (header.second() + 1 < second || header.second() > second + kLooks ||
        header.field(3, 0, 16) != first.field(3, 0, 16) ||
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
