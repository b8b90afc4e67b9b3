#include <fmt/format.h>

#include <deque>
#include <thread>
#include <utility>

#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/io/guarded_socket.hpp"
#include "sluice/stages/sinks/audience.hpp"
#include "sluice/stages/sinks/held_connections.hpp"
#include "sluice/stages/sinks/json_lines.hpp"
#include "sluice/stages/sinks/send_ledger.hpp"

namespace sluice {
namespace {

using namespace std::chrono_literals;

enum class OnSlow : std::uint8_t { drop, wait, block };
constexpr auto enum_names(OnSlow /*tag*/) {
  return std::array<std::string_view, 3>{"drop", "wait", "block"};
}

constexpr std::string_view kStatusTopic = "_status";
constexpr size_t kMessageBytes = size_t{16} << 10U;
constexpr u64 kLargestSubscription = u64{4} << 10U;
constexpr std::chrono::milliseconds kGrace = 2s;  // for a slow subscriber, once the run is ending
constexpr std::chrono::milliseconds kLongestLiveEnding =
    60s;  // for the last queued messages, unless they may be dropped

// An XPUB socket looks like a PUB to its readers, but shows their subscriptions and can refuse a message that it
// has no room for. That is how every undelivered candidate gets counted.
class ZmqSink final : public Sink {
 public:
  void declare(Parameters& parameters) override {
    endpoint_settings_.declare(parameters);
    parameters.add("wait_for_subscribers", wanted_subscribers_, "The run starts once this many have subscribed.");
    parameters.add(
        "on_slow", given_on_slow_,
        "`drop` counts what a slow or absent subscriber misses. `wait` holds the run back for a slow one, and "
        "`block` for an absent one too. By default `drop` if the source is live, and otherwise `wait`.");
    parameters.add("queue", queue_, "The messages, of up to 16 KiB, held for each slow subscriber.").between(1, 1e9);
  }

  void plan(Checker& check) override { endpoint_ = endpoint_settings_.check(check); }

  void open(const Catalog& catalog, Control& control) override {
    control_ = &control;
    on_slow_ = given_on_slow_.value_or(control.is_live() ? OnSlow::drop : OnSlow::wait);
    lines_ = JsonLines(catalog);
    for (const Schema& schema : catalog) topics_.push_back({schema.stage, schema.published});
    socket_.emplace(zmq::socket_type::xpub, kLargestSubscription);
    socket().set(zmq::sockopt::sndhwm, static_cast<int>(queue_));
    socket().set(zmq::sockopt::xpub_verboser, true);
    socket().set(zmq::sockopt::xpub_nodrop, true);
    // Or a sink that connects would keep a queue for a subscriber that has left, and wait on it.
    socket().set(zmq::sockopt::immediate, on_slow_ == OnSlow::wait);
    socket_->attach(endpoint_);
    report_ = {"zmq", endpoint_.address};
  }

  void begin() override {
    const Clock::time_point remind_at = Clock::now() + 2s;
    for (bool reminded = false; audience_.subscribers() < wanted_subscribers_ && !control_->stopping();) {
      wait_for_message(socket(), 50ms);
      attend();
      if (Clock::now() > remind_at && !std::exchange(reminded, true)) {
        control_->warn(fmt::format("waiting on {}: {} of {} subscribers so far", endpoint_.address,
                                   audience_.subscribers(), wanted_subscribers_));
      }
    }
  }

  void write(const CandidateBatch& batch) override {
    for (const Candidate& candidate : batch.candidates) {
      if (candidate.stage != text_stage_ || text_.size() >= kMessageBytes) flush();
      text_stage_ = candidate.stage;
      lines_.append(text_, candidate, batch.fields, topics_[candidate.stage].sent++);
      ++text_lines_;
    }
  }

  void idle(u64 decided_before) override {
    flush();
    send_announcements();
    decided_before_ = decided_before;
    if (!heartbeat_is_due()) return;
    attend();
    send_to_those_with_room(kStatusTopic, heartbeat(/*blocked=*/false));
  }

  void announce(const Change& change) override {
    flush();
    announcements_.push_back(text_of(change.to_json() + "\n"));
    send_announcements();
  }

  void finish(u64 /*decided_before*/) override {
    flush();
    if (on_slow_ == OnSlow::drop) give_up_at_ = Clock::now() + kGrace;
    for (; !announcements_.empty(); announced()) insist_on(announcements_.front());
    // Without the end, a reader could not tell that it missed the last candidates.
    insist_on(text_of(fmt::format("{{\"event\":\"end\",{}}}\n", describe_sent())));
    // A live run must come to its end. The last messages have a time of their own, even if the end was given up.
    give_up_at_ = on_slow_ == OnSlow::drop ? Clock::now() + kGrace
                  : control_->is_live()    ? Clock::now() + kLongestLiveEnding
                                           : Clock::time_point::max();
    close_when_taken();
  }

  [[nodiscard]] SinkReport report() const override { return report_; }

 private:
  using Text = SendLedger::Text;

  struct Topic {
    std::string name;
    bool published;
    u64 sent = 0;
  };

  static Text text_of(std::string text) { return std::make_shared<const std::string>(std::move(text)); }

  zmq::socket_t& socket() { return **socket_; }

  // Catches up with subscribers that came, left or were turned away.
  void attend() {
    if (const u64 doubtful = ledger_.review([this] { return audience_.update(socket()); }); doubtful != 0) {
      report_.delivered -= doubtful;
      report_.undelivered["unconfirmed"] += doubtful;
      control_->warn(
          fmt::format("a subscriber to {} left while {} candidates were queued", endpoint_.address, doubtful));
    }
    socket_->reconnect_if_dropped();
    for (const Trouble& trouble : socket_->take_troubles())
      trouble.add_to(report_.counts, [this](const std::string& warning) { control_->warn(warning); });
  }

  // Lines that still wait for room are not yet sent, or a reader would take them for lost.
  [[nodiscard]] std::string describe_sent() const {
    std::vector<std::string> counts;
    for (const Topic& topic : topics_) {
      const u64 waiting = &topic == &topics_[text_stage_] ? text_lines_ : 0;
      if (topic.published) counts.push_back(fmt::format("{}:{}", json_quoted(topic.name), topic.sent - waiting));
    }
    return fmt::format(R"("sent":{{{}}}{})", fmt::join(counts, ","),
                       changes_sent_ == 0 ? "" : fmt::format(R"(,"changes":{})", changes_sent_));
  }

  bool heartbeat_is_due() {
    if (Clock::now() < next_heartbeat_) return false;
    next_heartbeat_ = Clock::now() + 1s;
    return true;
  }

  [[nodiscard]] Text heartbeat(bool blocked) const {
    return text_of(fmt::format("{{\"event\":\"heartbeat\",\"decided\":{},{}{}}}\n",
                               decided_before_ == 0 ? "null" : std::to_string(decided_before_ - 1), describe_sent(),
                               blocked ? R"(,"blocked":true)" : ""));
  }

  // Under `on_slow: drop` the trigger must not wait, so a change waits for a lone reader instead. It is not kept from
  // several readers for the sake of one, who learns of its loss from `changes`.
  void send_announcements() {
    for (; !announcements_.empty(); announced()) {
      attend();
      if (on_slow_ != OnSlow::drop) {
        insist_on(announcements_.front());
      } else if (!send_to_those_with_room(kStatusTopic, announcements_.front()) &&
                 audience_.subscribers_to(kStatusTopic) <= 1) {
        return;
      }
    }
  }

  void announced() {
    announcements_.pop_front();
    ++changes_sent_;
  }

  void insist_on(const Text& text) {
    if (!send_patiently(kStatusTopic, text, /*needs_audience=*/false)) send_to_those_with_room(kStatusTopic, text);
    ledger_.enter(text, 0);
  }

  // Whether to go on waiting for a subscriber. Bad input ends a run too, but what came before it is still delivered.
  bool has_patience() {
    const Clock::time_point now = Clock::now();
    if (control_->stop_requested() || control_->aborted()) give_up_at_ = std::min(give_up_at_, now + kGrace);
    if (on_slow_ == OnSlow::wait && now - waiting_since_ > kGrace && !std::exchange(said_that_it_waits_, true))
      control_->warn(fmt::format("waiting for a slow subscriber to {}", endpoint_.address));
    return now < give_up_at_;
  }

  // ZeroMQ's own linger can neither be interrupted nor says what it discards, so the queues are watched instead.
  void close_when_taken() {
    attend();
    const HeldConnections held(audience_.connections());
    const auto await_subscribers = [&](const auto& meanwhile) {
      for (waiting_since_ = Clock::now(); !ledger_.all_are_written() || held.have_unread_bytes(); meanwhile()) {
        if (!has_patience()) return false;
        std::this_thread::sleep_for(1ms);
      }
      return true;
    };
    if (await_subscribers([this] { attend(); })) {
      attend();
      socket().set(zmq::sockopt::linger, static_cast<int>(kGrace.count()));
      socket_->close();
      if (await_subscribers([] {})) return;
    }
    if (const u64 queued = ledger_.queued_candidates(); queued != 0) {
      report_.delivered -= queued;
      report_.undelivered["slow_subscriber"] += queued;
    }
    socket_->close();
    control_->warn(fmt::format("a subscriber to {} stopped reading, and misses the last messages", endpoint_.address));
  }

  // Sends to every subscriber or to none.
  bool try_send(std::string_view topic, const Text& text) {
    return socket().send(zmq::buffer(topic), zmq::send_flags::sndmore | zmq::send_flags::dontwait) &&
           socket().send(SendLedger::message_of(text), zmq::send_flags::none);
  }

  // Returns whether all had room. ZeroMQ then passes over a full subscriber until it has caught up, and does not say
  // when that is. So this is done only for the sake of others.
  bool send_to_those_with_room(std::string_view topic, const Text& text) {
    if (try_send(topic, text)) return true;
    if (on_slow_ == OnSlow::drop && audience_.subscribers_to(topic) > 1) {
      socket().set(zmq::sockopt::xpub_nodrop, false);
      try_send(topic, text);
      passed_one_over_ = true;
      socket().set(zmq::sockopt::xpub_nodrop, true);
    }
    return false;
  }

  // XPUB always polls as writable, so this has to retry.
  bool send_patiently(std::string_view topic, const Text& text, bool needs_audience) {
    for (waiting_since_ = Clock::now(); (needs_audience && audience_.empty()) || !try_send(topic, text);) {
      if (!has_patience()) return false;
      // This fails if the slow subscriber reads `_status` too. To pass it over would lose it the next candidates.
      if (topic != kStatusTopic && heartbeat_is_due()) try_send(kStatusTopic, heartbeat(/*blocked=*/true));
      std::this_thread::sleep_for(200us);
      attend();
    }
    return true;
  }

  void flush() {
    if (text_.empty()) return;
    send_announcements();
    const std::string& topic = topics_[text_stage_].name;
    attend();
    const Text text = text_of(text_);
    const bool sent = on_slow_ == OnSlow::drop
                          ? send_to_those_with_room(topic, text)
                          : send_patiently(topic, text, /*needs_audience=*/on_slow_ == OnSlow::block);
    if (audience_.subscribers_to(topic) == 0) {
      report_.undelivered["no_subscriber"] += text_lines_;
      passed_one_over_ = passed_one_over_ && !audience_.empty();
    } else if (sent && passed_one_over_) {
      report_.undelivered["unconfirmed"] += text_lines_;
    } else if (sent) {
      report_.delivered += text_lines_;
      ledger_.enter(text, text_lines_);
    } else {
      report_.undelivered["slow_subscriber"] += text_lines_;
    }
    text_.clear();
    text_lines_ = 0;
  }

  EndpointSettings endpoint_settings_;
  Endpoint endpoint_;
  u64 wanted_subscribers_ = 0;
  std::optional<OnSlow> given_on_slow_;
  u64 queue_ = 10000;

  Control* control_ = nullptr;
  OnSlow on_slow_ = OnSlow::drop;
  std::optional<GuardedSocket> socket_;
  Audience audience_;
  SendLedger ledger_;
  JsonLines lines_;
  std::vector<Topic> topics_;
  std::string text_;  // consecutive lines of one stage, to go as one message
  u32 text_stage_ = 0;
  u64 text_lines_ = 0;
  bool passed_one_over_ = false;    // a send that succeeds may then have missed a subscriber
  std::deque<Text> announcements_;  // that wait for room
  u64 changes_sent_ = 0;
  u64 decided_before_ = 0;
  Clock::time_point next_heartbeat_;
  Clock::time_point give_up_at_ = Clock::time_point::max();
  Clock::time_point waiting_since_;
  bool said_that_it_waits_ = false;
  SinkReport report_;
};

const Registration<ZmqSink> kRegistration("zmq", "Publishes candidates to ZeroMQ SUB sockets.");

}  // namespace
}  // namespace sluice
