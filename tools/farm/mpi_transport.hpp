// The only code that calls MPI, and the packing of messages into bytes.
#pragma once

#include <thread>

#include "sluice/pipeline/archive.hpp"
#include "sluice/tools/farm/inbox.hpp"

namespace sluice::farm {

inline constexpr u64 kCollectorRank = 0;

template <class Message>
std::string pack(Message& message) {
  Archive archive;
  archive(message);
  return archive.take();
}

// A Message may be only the first member of what was packed.
template <class Message>
Message unpack(std::string_view body) {
  Message message{};
  Archive archive(body);
  archive(message);
  return message;
}

// Carries messages between ranks, on the one thread that calls MPI. No call waits for another rank, so one that stalls
// holds up only the messages to it. There is one for each process.
class MpiTransport : Immovable {
 public:
  MpiTransport();
  // Waits for every other rank to come here too.
  ~MpiTransport();

  [[nodiscard]] u64 rank() const { return rank_; }
  [[nodiscard]] u64 ranks() const { return ranks_; }

  // Any thread may send, and take from the inboxes.
  void send(u64 to, Subject subject, std::string body = {});
  void send_to_all(Subject subject, const std::string& body = {});
  Inbox& for_worker() { return for_worker_; }
  Inbox& for_collector() { return for_collector_; }
  Inbox& alarms() { return alarms_; }

  // A worker ends once the collector has been silent for twice this, and for 10 s at least.
  void set_wait(Duration wait) { wait_ = wait; }

  // Ends every rank, whatever state it is in.
  [[noreturn]] void abort(int status);

 private:
  class Wire;

  struct Outgoing {
    u64 to;
    Subject subject;
    std::string body;
  };

  void deliver(Message message);
  void carry(const std::stop_token& stop);
  void keep_in_touch(Wire& wire, const std::stop_token& stop);
  [[noreturn]] void end_as_orphan(const std::stop_token& stop);

  u64 rank_ = 0;
  u64 ranks_ = 1;
  Inbox for_worker_;
  Inbox for_collector_;
  Inbox alarms_;
  std::mutex mutex_;
  std::condition_variable posted_;
  std::vector<Outgoing> outgoing_;
  std::atomic<Duration> wait_{};
  i64 silent_periods_ = 0;  // in which nothing came from the collector
  std::atomic<bool> is_aborting_ = false;
  std::jthread carrier_;
};

}  // namespace sluice::farm
