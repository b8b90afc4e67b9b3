#include "sluice/tools/farm/mpi_transport.hpp"

#include <mpi.h>

#include <list>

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

// The thread that calls MPI, with the transfers under way.
class MpiTransport::Carrier : Immovable {
 public:
  Carrier(MpiTransport& transport, std::stop_token stop) : transport_(transport), stop_(std::move(stop)) {}

  // MPI's own waits spin, and would take a core from the search. So it sleeps for an eighth of the idle time so far.
  void run() {
    Clock::time_point period_began = Clock::now();
    for (bool stopping = false; !transport_.is_aborting_ && (!stopping || !sending_.empty());) {
      stopping = stop_.stop_requested();
      const Duration quiet = Clock::now() - moved_at_;
      const Duration nap = is_busy() && quiet <= kLongestSpin ? 0us : std::clamp<Duration>(quiet / 8, 50us, 1ms);
      for (Message& message : transport_.outgoing_.take_all(nap)) start_sending(std::move(message));
      while (start_receiving()) moved_at_ = Clock::now();
      for (auto& [rank, parts] : receiving_) finish_receiving(rank, parts);
      for (auto& [rank, messages] : sending_) finish_sending(messages);
      const auto is_done = [](const auto& entry) { return entry.second.empty(); };
      std::erase_if(receiving_, is_done);
      std::erase_if(sending_, is_done);
      if (Clock::now() - period_began >= kHeartbeatPeriod) {
        period_began = Clock::now();
        keep_in_touch();
      }
      if (is_busy()) std::this_thread::yield();
    }
  }

 private:
  struct Sending {
    std::string body;
    std::deque<MPI_Request> parts;
  };

  struct Receiving {
    int tag = 0;
    std::string bytes;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  [[nodiscard]] bool is_busy() const { return !sending_.empty() || !receiving_.empty(); }

  void start_sending(Message message) {
    moved_at_ = Clock::now();
    Sending& sending = sending_[message.rank].emplace_back(Sending{std::move(message.body)});
    const std::string& body = sending.body;
    for (size_t at = 0; at == 0 || at < body.size(); at += kPartBytes) {
      const bool is_last = body.size() - at <= kPartBytes;
      MPI_Isend(body.data() + at, static_cast<int>(std::min(kPartBytes, body.size() - at)), MPI_BYTE,
                static_cast<int>(message.rank), is_last ? static_cast<int>(message.subject) : kMoreFollows,
                MPI_COMM_WORLD, &sending.parts.emplace_back(MPI_REQUEST_NULL));
    }
  }

  // One that failed is over too: its rank is gone, and will be found silent.
  bool is_over(MPI_Request& request, bool* failed = nullptr) {
    int done = 0;
    if (MPI_Test(&request, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS) {
      done = 1;
      if (failed != nullptr) *failed = true;
    }
    if (done != 0) moved_at_ = Clock::now();
    return done != 0;
  }

  // Returns whether there was a part to start on.
  bool start_receiving() {
    int found = 0;
    MPI_Message message{};
    MPI_Status status{};
    if (MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, &message, &status) != MPI_SUCCESS ||
        found == 0)
      return false;
    if (std::cmp_equal(status.MPI_SOURCE, kCollectorRank)) silent_periods_ = 0;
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

  // A launcher that lets a job outlive a rank tells no one of the collector's death. Periods are counted, and not
  // timed, so that a job that was suspended as a whole goes on.
  void keep_in_touch() {
    if (transport_.rank_ == kCollectorRank) {
      for (u64 to = kCollectorRank + 1; to < transport_.ranks_ && !stop_.stop_requested(); ++to) {
        if (!sending_.contains(to)) start_sending({to, Subject::heartbeat, ""});
      }
    } else if (++silent_periods_ * kHeartbeatPeriod > std::max(kLeastTimeout, 2 * transport_.wait_.load())) {
      log_warning(fmt::format("rank {} ends, since rank {} is gone", transport_.rank_, kCollectorRank));
      // The worker has a moment to close its own recordings and dumps. MPI_Finalize would wait for the collector.
      for (const Subject order : {Subject::end_job, Subject::quit}) transport_.deliver({kCollectorRank, order, ""});
      for (const auto end = Clock::now() + kTimeToDrain; !stop_.stop_requested() && Clock::now() < end;)
        std::this_thread::sleep_for(10ms);
      std::_Exit(EXIT_FAILURE);
    }
  }

  MpiTransport& transport_;
  std::stop_token stop_;
  std::map<u64, std::list<Sending>> sending_;
  std::map<u64, std::list<Receiving>> receiving_;
  std::map<u64, std::string> unfinished_;
  std::map<u64, bool> is_broken_;  // nothing from such a rank can be trusted to be whole
  Clock::time_point moved_at_ = Clock::now();
  i64 silent_periods_ = 0;  // in which nothing came from the collector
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
  if (ranks_ > 1) carrier_ = std::jthread([this](const std::stop_token& stop) { Carrier(*this, stop).run(); });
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
  to == rank_ ? deliver({to, subject, std::move(body)}) : outgoing_.put({to, subject, std::move(body)});
}

void MpiTransport::deliver(Message message) {
  if (message.subject == Subject::heartbeat) return;
  MessageQueue& inbox = message.subject < Subject::hello     ? for_worker_
                        : message.subject < Subject::warning ? for_collector_
                                                             : alarms_;
  inbox.put(std::move(message));
}

}  // namespace sluice::farm
