// Rows of hits that come over a network, from one sender or several.
#pragma once

#include "sluice/stages/sources/hits/hit_decoder.hpp"
#include "sluice/stages/sources/hits/hit_merger.hpp"

namespace sluice {

// What precedes a message's rows, little-endian.
struct HitHeader {
  u32 number = 0;  // counts its sender's messages
  u32 sender = 0;
};

// The keys that the UDP and ZeroMQ sources of hits share, and what follows from them.
class HitWire {
 public:
  void declare(Parameters& parameters);
  std::optional<SourceInfo> plan(const std::string& format, Checker& check);

 private:
  friend class HitReception;

  HitKeys keys_;
  KeyedList<SampleType> row_;
  u64 senders_ = 1;
  Duration wait_ = std::chrono::seconds(1);

  RecordLayout layout_;
  StreamInfo stream_;
  std::vector<HitColumns> columns_;  // for each sender
  std::vector<HitClock> clocks_;
};

// Follows one sender's message numbers.
class MessageTally {
 public:
  enum class Verdict : std::uint8_t { fresh, repeated, restarted };

  Verdict judge(u32 number);
  // Those that are too far behind to be awaited, or at the end all that are missing, since the last call.
  u64 take_lost(bool at_end);

 private:
  std::optional<u32> latest_;
  // A bit for each of the latest 64 numbers, the latest lowest.
  u64 seen_ = 0;
  u64 missing_ = 0;
  u64 lost_ = 0;
};

// One run's hits, from their messages to the ring.
class HitReception {
 public:
  // `unit` is "message" or "packet", for the names of incidents.
  HitReception(const HitWire& wire, std::string unit, BlockWriter& writer);

  // `header` may be empty if there is one sender. With no rows, that sender has ended.
  void take(std::span<const std::byte> header, std::span<const std::byte> rows, Clock::time_point arrival);
  void refuse(const std::string& cause);
  [[nodiscard]] bool has_ended() const { return std::ranges::all_of(senders_, &Sender::has_ended); }
  void finish();

 private:
  struct Sender {
    HitDecoder decoder;
    MessageTally tally{};
    std::optional<Clock::time_point> heard_at{};
    bool has_ended = false;
  };

  // Returns false for a repeat.
  bool check_number(const HitHeader& header, std::span<const std::byte> rows, Clock::time_point arrival);
  void add_rows(u32 sender, std::span<const std::byte> rows);
  void release(Clock::time_point now);
  void count_lost(Sender& sender, bool at_end);

  const HitWire& wire_;
  std::string unit_;
  BlockWriter& writer_;
  HitMerger merger_;
  std::vector<Sender> senders_;
  std::optional<Clock::time_point> first_heard_at_;
};

}  // namespace sluice
