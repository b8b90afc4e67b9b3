#include <sys/stat.h>

#include <deque>
#include <future>
#include <thread>
#include <zmq_addon.hpp>

#include "sluice/stages/io/guarded_socket.hpp"
#include "sluice/tools/common/log.hpp"
#include "sluice/tools/common/service.hpp"
#include "sluice/tools/control/control_protocol.hpp"

namespace sluice {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostWaiting = 16;  // requests, and also messages queued each way for a client
constexpr int kLingerMilliseconds = 500;

// Narrows the permissions of the files that the process makes, while it lasts.
class OwnerOnly final : Immovable {
 public:
  OwnerOnly() : before_(umask(S_IRWXG | S_IRWXO)) {}
  ~OwnerOnly() { umask(before_); }

 private:
  mode_t before_;
};

// Requests that wait for the pipeline take turns on a second thread, so that `get` and `stop` work while it is stuck.
class ControlService final : public Service {
 public:
  ControlService(Run& run, const Endpoint& endpoint) : run_(run) {
    socket_->set(zmq::sockopt::linger, kLingerMilliseconds);
    socket_->set(zmq::sockopt::rcvhwm, static_cast<int>(kMostWaiting));
    socket_->set(zmq::sockopt::sndhwm, static_cast<int>(kMostWaiting));
    {
      // Without keys, an ipc socket's permissions are all that guards it.
      std::optional<OwnerOnly> owner_only;
      if (endpoint.keys.empty()) owner_only.emplace();
      socket_.attach(endpoint);
    }
    if (endpoint.address.ends_with('*') || endpoint.address.ends_with(":0"))
      log_note("control is on " + socket_->get(zmq::sockopt::last_endpoint));
    thread_ = std::jthread([this](const std::stop_token& stop) { serve(stop); });
  }

 private:
  using Envelope = std::vector<zmq::message_t>;  // the parts that route a reply

  struct Waiting {
    Envelope envelope;
    ControlRequest request;
    std::future<std::string> reply{};
  };

  void serve(const std::stop_token& stop) {
    try {
      while (!stop.stop_requested() || !waiting_.empty()) {
        if (wait_for_message(*socket_, waiting_.empty() ? 50ms : 1ms) && !stop.stop_requested()) receive();
        take_turns();
        for (const Trouble& trouble : socket_.take_troubles()) trouble.add_to(troubles_, log_warning);
      }
    } catch (const std::exception& error) {
      log_warning(std::string("the control socket has failed, and the run goes on without it: ") + error.what());
    }
  }

  void receive() {
    Envelope envelope;
    if (!zmq::recv_multipart(*socket_, std::back_inserter(envelope), zmq::recv_flags::dontwait)) return;
    // A REQ socket puts an empty part before its request. A DEALER need not.
    const auto delimiter = std::ranges::find_if(envelope, &zmq::message_t::empty);
    const auto body = delimiter == envelope.end() ? envelope.begin() + 1 : delimiter + 1;
    const bool has_one_part = envelope.end() - body == 1;
    const std::string text = envelope.back().to_string();
    envelope.erase(body, envelope.end());
    try {
      if (!has_one_part) throw InputError("a request is a message of one part");
      ControlRequest request = ControlRequest::parse(text);
      if (!request.may_wait()) return send(envelope, request.carry_out(run_, troubles_));
      if (waiting_.size() == kMostWaiting) throw InputError("too many requests are waiting for the pipeline");
      waiting_.push_back({std::move(envelope), std::move(request)});
    } catch (const InputError& error) {
      send(envelope, rejection(error.what()));
    }
  }

  void take_turns() {
    if (waiting_.empty()) return;
    Waiting& first = waiting_.front();
    if (!first.reply.valid())
      first.reply = std::async(std::launch::async, [this, &first] { return first.request.carry_out(run_, {}); });
    if (first.reply.wait_for(0s) != std::future_status::ready) return;
    send(first.envelope, first.reply.get());
    waiting_.pop_front();
  }

  // A ROUTER socket drops a reply to a client that has gone, or does not read.
  void send(Envelope& envelope, const std::string& reply) {
    envelope.emplace_back(reply);
    zmq::send_multipart(*socket_, envelope);
  }

  Run& run_;
  GuardedSocket socket_{zmq::socket_type::router, kLargestControlRequest};
  std::deque<Waiting> waiting_;
  std::map<std::string, u64> troubles_;
  std::jthread thread_;
};

Endpoint control_endpoint(const RunSettings& settings, Checker& check) {
  const KeyFiles files{.own = settings.control_key, .clients = settings.control_clients};
  return {settings.control, /*binds=*/true,
          files.load(/*binds=*/true, {.own = "control_key", .clients = "control_clients"}, check),
          check.origin("control")};
}

void check_control(const RunSettings& settings, Checker& check) {
  // Keys with no address are let be, since --control may give one on some runs only.
  if (settings.control.empty()) return;
  control_endpoint(settings, check);
  if (!check.attempt("control", [&] { check_address(settings.control); })) return;
  if (!binds_locally(settings.control) && settings.control_key.empty() && settings.control_clients.empty()) {
    check.refuse("control", "'" + settings.control +
                                "' may be reached from other machines, so it needs 'control_key' and 'control_clients' "
                                "(see `sluice keygen`); or use 127.0.0.1 or ipc://");
  }
}

std::unique_ptr<Service> start_control(Run& run) {
  const RunSettings& settings = run.plan().run;
  if (settings.control.empty()) return nullptr;
  Typed typed{*run.plan().document.find("run")};
  Findings findings;
  Checker check(typed, findings);
  const Endpoint endpoint = control_endpoint(settings, check);
  findings.mistakes.throw_if_any();
  try {
    return std::make_unique<ControlService>(run, endpoint);
  } catch (const InputError& error) {
    throw InputError(endpoint.origin, error.mistakes().at(0).cause + "; --set run.control=null runs without control");
  }
}

const ServiceRegistration kRegistration({check_control, start_control});

}  // namespace
}  // namespace sluice
