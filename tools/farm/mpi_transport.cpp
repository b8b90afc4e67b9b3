#include "sluice/tools/farm/mpi_transport.hpp"

#include <fmt/format.h>
#include <mpi.h>

#include <list>
#include <utility>

#include "sluice/tools/common/log.hpp"

namespace sluice::farm {
namespace {

using namespace std::chrono_literals;

// A long message travels in parts. Each but the last has this tag, and the last has the subject.
constexpr size_t kPartBytes = size_t{4} << 20U;
constexpr int kMoreFollows = 255;
// Long transfers move only while both ends call MPI.
constexpr Duration kLongestSpin = 20ms;
constexpr Duration kHeartbeatPeriod = 1s;
constexpr Duration kLeastTimeout = 10s;  // with a silent collector
constexpr Duration kTimeToDrain = 2s;

}  // namespace

// The transfers under way.
class MpiTransport::Wire : Immovable {
 public:
  explicit Wire(MpiTransport& transport) : transport_(transport) {}

  [[nodiscard]] bool is_busy() const { return !sending_.empty() || !receiving_.empty(); }
  [[nodiscard]] bool is_sending() const { return !sending_.empty(); }
  [[nodiscard]] bool is_sending_to(u64 rank) const { return sending_.contains(rank); }

  void start(Outgoing message) {
    Sending& sending = sending_[message.to].emplace_back(std::move(message.body));
    const std::string& body = sending.body;
    for (size_t at = 0; at == 0 || at < body.size(); at += kPartBytes) {
      const bool is_last = body.size() - at <= kPartBytes;
      MPI_Isend(body.data() + at, static_cast<int>(std::min(kPartBytes, body.size() - at)), MPI_BYTE,
                static_cast<int>(message.to), is_last ? static_cast<int>(message.subject) : kMoreFollows,
                MPI_COMM_WORLD, &sending.parts.emplace_back(MPI_REQUEST_NULL));
    }
  }

  // Returns whether anything began or ended.
  bool advance() {
    moved_ = false;
    while (start_receiving()) moved_ = true;
    for (auto& [rank, parts] : receiving_) finish_receiving(rank, parts);
    for (auto& [rank, messages] : sending_) finish_sending(messages);
    const auto is_done = [](const auto& entry) { return entry.second.empty(); };
    std::erase_if(receiving_, is_done);
    std::erase_if(sending_, is_done);
    return moved_;
  }

 private:
  struct Sending {
    explicit Sending(std::string whole) : body(std::move(whole)) {}

    std::string body;
    std::deque<MPI_Request> parts;
  };

  struct Receiving {
    int tag = 0;
    std::string bytes;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  // One that failed is over too: its rank is gone, and will be found silent.
  bool is_over(MPI_Request& request, bool* failed = nullptr) {
    int done = 0;
    if (MPI_Test(&request, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS) {
      done = 1;
      if (failed != nullptr) *failed = true;
    }
    moved_ = moved_ || done != 0;
    return done != 0;
  }

  bool start_receiving() {
    int found = 0;
    MPI_Message message{};
    MPI_Status status{};
    if (MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, &message, &status) != MPI_SUCCESS ||
        found == 0)
      return false;
    if (std::cmp_equal(status.MPI_SOURCE, kCollectorRank)) transport_.silent_periods_ = 0;
    int bytes = 0;
    MPI_Get_count(&status, MPI_BYTE, &bytes);
    Receiving& part = receiving_[status.MPI_SOURCE].emplace_back();
    part.tag = status.MPI_TAG;
    part.bytes.resize(bytes);
    MPI_Imrecv(part.bytes.data(), bytes, MPI_BYTE, &message, &part.request);
    return true;
  }

  void finish_receiving(u64 rank, std::list<Receiving>& parts) {
    for (; !parts.empty() && is_over(parts.front().request, &is_broken_[rank]); parts.pop_front()) {
      std::string& body = unfinished_[rank];
      body.empty() ? body = std::move(parts.front().bytes) : body += parts.front().bytes;
      if (parts.front().tag != kMoreFollows && !is_broken_[rank])
        transport_.deliver({rank, static_cast<Subject>(parts.front().tag), std::exchange(body, {})});
    }
  }

  void finish_sending(std::list<Sending>& messages) {
    for (; !messages.empty(); messages.pop_front()) {
      std::deque<MPI_Request>& parts = messages.front().parts;
      while (!parts.empty() && is_over(parts.front())) parts.pop_front();
      if (!parts.empty()) return;
    }
  }

  MpiTransport& transport_;
  std::map<u64, std::list<Sending>> sending_;
  std::map<u64, std::list<Receiving>> receiving_;
  std::map<u64, std::string> unfinished_;
  std::map<u64, bool> is_broken_;  // nothing from such a rank can be trusted to be whole
  bool moved_ = false;
};

MpiTransport::MpiTransport() {
  int granted = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &granted);
  if (granted < MPI_THREAD_SERIALIZED) throw std::runtime_error("this MPI was built without support for threads");
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  rank_ = rank;
  ranks_ = ranks;
  if (ranks_ > 1) carrier_ = std::jthread([this](const std::stop_token& stop) { carry(stop); });
}

MpiTransport::~MpiTransport() {
  carrier_ = {};
  MPI_Finalize();
}

void MpiTransport::abort(int status) {
  is_aborting_ = true;
  carrier_ = {};
  MPI_Abort(MPI_COMM_WORLD, status);
  std::_Exit(status);
}

void MpiTransport::send(u64 to, Subject subject, std::string body) {
  if (to == rank_) return deliver({rank_, subject, std::move(body)});
  const std::scoped_lock lock(mutex_);
  outgoing_.push_back({to, subject, std::move(body)});
  posted_.notify_one();
}

void MpiTransport::send_to_all(Subject subject, const std::string& body) {
  for (u64 to = 0; to < ranks_; ++to) send(to, subject, body);
}

void MpiTransport::deliver(Message message) {
  if (message.subject == Subject::heartbeat) return;
  Inbox& inbox = message.subject < Subject::hello     ? for_worker_
                 : message.subject < Subject::warning ? for_collector_
                                                      : alarms_;
  inbox.put(std::move(message));
}

// Once in each heartbeat's period. A launcher that lets a job outlive a rank tells no one of the collector's death.
// Periods are counted, and not timed, so that a job that was suspended as a whole goes on.
void MpiTransport::keep_in_touch(Wire& wire, const std::stop_token& stop) {
  if (rank_ != kCollectorRank) {
    if (++silent_periods_ * kHeartbeatPeriod > std::max(kLeastTimeout, 2 * wait_.load())) end_as_orphan(stop);
    return;
  }
  for (u64 to = kCollectorRank + 1; to < ranks_ && !stop.stop_requested(); ++to) {
    if (!wire.is_sending_to(to)) wire.start({to, Subject::heartbeat, ""});
  }
}

// The worker has a moment to close its own recordings and dumps. MPI_Finalize would wait for the collector.
void MpiTransport::end_as_orphan(const std::stop_token& stop) {
  log_warning(fmt::format("rank {} ends, since rank {} is gone", rank_, kCollectorRank));
  for (const Subject order : {Subject::end_job, Subject::quit}) deliver({kCollectorRank, order, ""});
  for (const Clock::time_point end = Clock::now() + kTimeToDrain; !stop.stop_requested() && Clock::now() < end;)
    std::this_thread::sleep_for(10ms);
  std::_Exit(EXIT_FAILURE);
}

// MPI's own waits spin, and would take a core from the search. So it sleeps for an eighth of the idle time so far.
void MpiTransport::carry(const std::stop_token& stop) {
  Wire wire(*this);
  Clock::time_point moved_at = Clock::now();
  Clock::time_point period_began = moved_at;
  for (bool stopping = false; !is_aborting_ && (!stopping || wire.is_sending());) {
    stopping = stop.stop_requested();
    const Duration quiet = Clock::now() - moved_at;
    std::vector<Outgoing> messages;
    {
      std::unique_lock lock(mutex_);
      if (outgoing_.empty() && (!wire.is_busy() || quiet > kLongestSpin))
        posted_.wait_for(lock, std::clamp<Duration>(quiet / 8, 50us, 1ms));
      messages.swap(outgoing_);
    }
    for (Outgoing& message : messages) wire.start(std::move(message));
    if (wire.advance() || !messages.empty()) moved_at = Clock::now();
    if (Clock::now() - period_began >= kHeartbeatPeriod) {
      period_began = Clock::now();
      keep_in_touch(wire, stop);
    }
    if (wire.is_busy()) std::this_thread::yield();
  }
}

}  // namespace sluice::farm
