#include "sluice/stages/io/guarded_socket.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <atomic>
#include <cstring>
#include <mutex>
#include <thread>
#include <utility>
#include <zmq_addon.hpp>

#include "sluice/pipeline/system/descriptor.hpp"

namespace sluice {
namespace {

constexpr const char* kEventsAddress = "inproc://events";
constexpr const char* kZapAddress = "inproc://zeromq.zap.01";  // where ZeroMQ asks whether to admit a peer
constexpr u64 kCurveOverhead = 64;                             // counts towards ZeroMQ's limit on a part
// ZeroMQ announces a retry as soon as a connection is lost, unless it hung up itself.
constexpr Duration kRetryPatience = std::chrono::milliseconds(500);
// A peer that is exiting can break off a handshake too, but not several in a row.
constexpr u64 kBrokenHandshakes = 3;
// The kernel answers TCP's probes. ZeroMQ's own heartbeats would hang up on a peer that is only slow.
constexpr int kSecondsBetweenProbes = 5;
constexpr int kUnansweredProbes = 3;

constexpr int kHandshakeFailures =
    ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL | ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH;
constexpr int kEvents = ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_CONNECT_RETRIED | ZMQ_EVENT_DISCONNECTED |
                        ZMQ_EVENT_HANDSHAKE_SUCCEEDED | kHandshakeFailures;

// ZeroMQ does not say why a connection ended. A copy of its descriptor shows which end hung up, and what was unread.
class Accepted {
 public:
  void admit(int descriptor) {
    if (!copy_) copy_ = Descriptor(fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
  }
  void establish() { established_ = static_cast<bool>(copy_); }

  [[nodiscard]] bool established() const { return established_; }
  [[nodiscard]] bool peer_hung_up() const {
    pollfd state{copy_.get(), POLLRDHUP, 0};
    return poll(&state, 1, 0) != 0;
  }
  [[nodiscard]] bool has_unread_bytes() const {
    int unread = 0;
    return ioctl(copy_.get(), FIONREAD, &unread) == 0 && unread > 0;
  }

 private:
  Descriptor copy_;
  bool established_ = false;
};

}  // namespace

// Answers ZeroMQ's questions and follows its events, until the context is shut down.
class GuardedSocket::Guard {
 public:
  Guard(zmq::context_t& context, Endpoint endpoint, u64 largest_part)
      : endpoint_(std::move(endpoint)),
        largest_part_(largest_part),
        questions_(context, zmq::socket_type::rep),
        events_(context, zmq::socket_type::pair) {
    questions_.set(zmq::sockopt::linger, 0);
    questions_.bind(kZapAddress);
    events_.set(zmq::sockopt::linger, 0);
    events_.connect(kEventsAddress);
    thread_ = std::jthread([this] { watch(); });
  }

  [[nodiscard]] const std::string& address() const { return endpoint_.address; }

  std::vector<Trouble> take_troubles() {
    if (!troubled_) return {};
    const std::scoped_lock lock(mutex_);
    troubled_ = false;
    return std::exchange(troubles_, {});
  }

  // True once for each connection that ZeroMQ made and then gave up for good.
  bool take_drop() {
    Clock::time_point lost_at = lost_at_;
    if (lost_at == kNever || Clock::now() - lost_at < kRetryPatience) return false;
    if (!lost_at_.compare_exchange_strong(lost_at, kNever)) return false;
    if (lost_established_) note_oversized();
    return true;
  }

 private:
  static constexpr Clock::time_point kNever = Clock::time_point::max();

  void watch() {
    std::array<zmq::pollitem_t, 2> items{
        {{questions_.handle(), 0, ZMQ_POLLIN, 0}, {events_.handle(), 0, ZMQ_POLLIN, 0}}};
    for (bool shut_down = false; !shut_down;) {
      try {
        zmq::poll(items.data(), items.size());
        std::vector<zmq::message_t> question;
        const bool asked =
            zmq::recv_multipart(questions_, std::back_inserter(question), zmq::recv_flags::dontwait).has_value();
        // The peer in question was accepted before it was asked about, and can send nothing until the answer.
        follow_events();
        if (asked) answer(question);
      } catch (const zmq::error_t& error) {
        shut_down = error.num() == ETERM;
      }
    }
  }

  // The parts are those of ZAP, ZeroMQ's RFC 27.
  void answer(const std::vector<zmq::message_t>& question) {
    constexpr size_t kRequestId = 1;
    constexpr size_t kKey = 6;
    const bool has_key = question.size() > kKey && question[kKey].size() == 32;
    const std::string key =
        has_key ? key_as_text(std::span<const std::uint8_t, 32>(question[kKey].data<std::uint8_t>(), 32)) : "";
    const bool allowed = endpoint_.keys.empty() || endpoint_.keys.clients.contains(key);
    if (allowed) {
      for (auto& [descriptor, connection] : accepted_) connection.admit(descriptor);
    } else {
      refused_key_ = key;
    }
    const std::array<std::string_view, 6> reply{"1.0", question[kRequestId].to_string_view(), allowed ? "200" : "400"};
    for (const std::string_view& part : reply)
      questions_.send(zmq::buffer(part), &part == &reply.back() ? zmq::send_flags::none : zmq::send_flags::sndmore);
  }

  void follow_events() {
    for (std::vector<zmq::message_t> parts;
         zmq::recv_multipart(events_, std::back_inserter(parts), zmq::recv_flags::dontwait); parts.clear()) {
      std::uint16_t event = 0;
      int value = 0;
      std::memcpy(&event, parts[0].data(), sizeof event);
      std::memcpy(&value, parts[0].data<std::byte>() + sizeof event, sizeof value);
      endpoint_.binds ? follow_as_server(event, value) : follow_as_client(event);
      last_event_ = event;
    }
  }

  void follow_as_server(int event, int descriptor) {
    if (event == ZMQ_EVENT_ACCEPTED) accepted_.try_emplace(descriptor);
    if (event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) {  // it does not say whose
      for (auto& entry : accepted_) entry.second.establish();
    }
    if (event != ZMQ_EVENT_DISCONNECTED) return;
    const Accepted& ended = accepted_[descriptor];
    if (!ended.established() || (last_event_ & kHandshakeFailures) != 0) {
      note(Trouble::kRefused, fmt::format("refused a connection to {}: {}", address(), why_server_refused()));
    } else if (!ended.peer_hung_up()) {
      note_oversized();
    } else if (ended.has_unread_bytes()) {
      note(
          Trouble::kCutShort,
          fmt::format("a peer of {} hung up, and its last messages were lost: they were over {}, or the queue was full",
                      address(), format_bytes(largest_part_)));
    }
    accepted_.erase(descriptor);
  }

  std::string why_server_refused() {
    if (!refused_key_.empty())
      return fmt::format("the key {} is not among those allowed", std::exchange(refused_key_, {}));
    return endpoint_.keys.empty() ? "the peer left early, uses keys, or is not the matching kind of ZeroMQ socket"
                                  : "the peer left early, has no key, or has the wrong one for this server";
  }

  void follow_as_client(int event) {
    if (event == ZMQ_EVENT_CONNECT_RETRIED) lost_at_ = kNever;
    if (event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) broken_handshakes_ = 0;
    if (event != ZMQ_EVENT_DISCONNECTED) return;
    lost_established_ = last_event_ == ZMQ_EVENT_HANDSHAKE_SUCCEEDED;
    lost_at_ = Clock::now();
    if (last_event_ == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH) {
      note(Trouble::kRefused,
           fmt::format("{} refused the connection: this key is not among those it allows", address()));
    } else if (!lost_established_ &&
               (++broken_handshakes_ >= kBrokenHandshakes || last_event_ == ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL)) {
      note(Trouble::kRefused,
           fmt::format("{} refused the connection: {}, or it is another kind of socket", address(),
                       endpoint_.keys.empty() ? "it needs a key" : "the server key is not its own, it takes no keys"));
    }
  }

  void note_oversized() {
    note(Trouble::kOversized,
         fmt::format("dropped a connection on {}, with all that was on its way: a message was over {}", address(),
                     format_bytes(largest_part_)));
  }

  void note(std::string_view cause, std::string description) {
    const std::scoped_lock lock(mutex_);
    const auto known = std::ranges::find(troubles_, cause, &Trouble::cause);
    ++(known != troubles_.end() ? *known : troubles_.emplace_back(Trouble{std::string(cause), std::move(description)}))
          .count;
    troubled_ = true;
  }

  const Endpoint endpoint_;
  const u64 largest_part_;

  // The guard's thread alone uses these.
  zmq::socket_t questions_;
  zmq::socket_t events_;
  std::map<int, Accepted> accepted_;  // by ZeroMQ's descriptor
  std::string refused_key_;
  int last_event_ = 0;
  u64 broken_handshakes_ = 0;

  std::atomic<Clock::time_point> lost_at_ = kNever;
  std::atomic<bool> lost_established_ = false;
  std::atomic<bool> troubled_ = false;
  std::mutex mutex_;
  std::vector<Trouble> troubles_;
  std::jthread thread_;
};

GuardedSocket::GuardedSocket(zmq::socket_type type, u64 largest_part)
    : largest_part_(largest_part), socket_(context_, type) {
  socket_.set(zmq::sockopt::linger, 0);
  socket_.set(zmq::sockopt::maxmsgsize, static_cast<i64>(largest_part + kCurveOverhead));
  // A peer that loses power never hangs up, and an end that only reads would wait on the dead connection for ever.
  socket_.set(zmq::sockopt::tcp_keepalive, 1);
  socket_.set(zmq::sockopt::tcp_keepalive_idle, kSecondsBetweenProbes);
  socket_.set(zmq::sockopt::tcp_keepalive_intvl, kSecondsBetweenProbes);
  socket_.set(zmq::sockopt::tcp_keepalive_cnt, kUnansweredProbes);
}

GuardedSocket::~GuardedSocket() {
  close();
}

void GuardedSocket::attach(const Endpoint& endpoint) {
  if (zmq_socket_monitor(socket_.handle(), kEventsAddress, kEvents) != 0) throw zmq::error_t();
  guard_ = std::make_unique<Guard>(context_, endpoint, largest_part_);
  // With a domain, ZeroMQ asks about every peer, and refuses its oldest protocol. That one has no greeting, so that
  // an HTTP request from a web page could pass for it.
  if (endpoint.binds) socket_.set(zmq::sockopt::zap_domain, "sluice");
  if (const CurveKeys& keys = endpoint.keys; !keys.empty()) {
    socket_.set(zmq::sockopt::curve_publickey, keys.own_public);
    socket_.set(zmq::sockopt::curve_secretkey, keys.own_secret);
    endpoint.binds ? socket_.set(zmq::sockopt::curve_server, true)
                   : socket_.set(zmq::sockopt::curve_serverkey, keys.server);
  }
  try {
    endpoint.binds ? bind_socket(socket_, endpoint.address) : connect_socket(socket_, endpoint.address);
  } catch (const InputError& error) {
    throw InputError(endpoint.origin, error.what());
  }
}

void GuardedSocket::reconnect_if_dropped() {
  if (!guard_->take_drop()) return;
  zmq_disconnect(socket_.handle(), guard_->address().c_str());  // or a SUB socket takes itself for connected
  socket_.connect(guard_->address());
}

std::vector<Trouble> GuardedSocket::take_troubles() {
  return guard_->take_troubles();
}

// The guard goes last: ZeroMQ would wait for ever to give it an event, and admits everyone if there is none to ask.
void GuardedSocket::close() {
  if (!socket_) return;
  zmq_socket_monitor(socket_.handle(), nullptr, 0);
  socket_.close();
  context_.shutdown();
  guard_.reset();
  context_.close();
}

}  // namespace sluice
