// The highest rate at which no event is lost over loopback: into a jet trigger, and into a loop that only checks
// sequence numbers. Both get the same messages from the sender of `sluice send`, and use the same socket options.
#include <charconv>
#include <future>
#include <utility>

#include "sluice/stages/io/udp_socket.hpp"
#include "sluice/tools/bench/drive.hpp"
#include "sluice/tools/bench/loopback.hpp"
#include "sluice/tools/send/frame_sender.hpp"

namespace sluice::bench {
namespace {

using namespace std::chrono_literals;

constexpr double kShare = 0.85;
constexpr int kSourceQueue = 64;

struct Link {
  std::string name;
  bool is_udp;
  u64 payload;
};

// Sends events for a run's time on a thread of its own, flat out if there is no rate.
class Feeder : Immovable {
 public:
  Feeder(Bench& bench, const Link& link, const std::string& address, std::optional<double> rate)
      : samples_(*bench.jets().samples),
        sending_(std::async(std::launch::async, &Feeder::send, this, bench.run_time(),
                            SendSettings{.address = address,
                                         .frame_bytes = samples_.stream.frame_bytes(),
                                         .frames_per_second = rate,
                                         .payload = link.payload,
                                         .stopping = [this] { return stopping_.load(); }})) {}
  ~Feeder() { stopping_ = true; }

  [[nodiscard]] bool is_done() const { return sending_.wait_for(0s) == std::future_status::ready; }
  [[nodiscard]] bool has_failed() const { return failed_; }
  Sent stop() {
    stopping_ = true;
    return sending_.get();
  }

 private:
  Sent send(Duration time, const SendSettings& settings) {
    constexpr u64 kStep = 50;  // events; whole messages of every link
    try {
      const std::unique_ptr<FrameSender> sender = FrameSender::open(settings);
      for (u64 next = 0; sender->sent().time < time && !stopping_;) {
        const u64 offset = next % samples_.frames();
        const u64 frames = std::min(kStep, samples_.frames() - offset);
        sender->send(next, {samples_.memory.get() + (offset * settings.frame_bytes), frames * settings.frame_bytes});
        next += frames;
      }
      sender->finish(/*ends_stream=*/true);
      return sender->sent();
    } catch (const std::exception&) {
      failed_ = true;
      throw;
    }
  }

  const Samples& samples_;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> failed_ = false;
  std::future<Sent> sending_;
};

struct Trial {
  double rate;  // of the sender
  bool lossless;

  static Trial of(const Sent& sent, bool lossless) {
    return {static_cast<double>(sent.frames) / seconds_in(sent.time), lossless};
  }
};

Trial into_bare_udp(Bench& bench, const Link& link, std::optional<double> rate) {
  const PacketLayout layout({}, bench.jets().samples->stream.frame_bytes(), link.payload);
  UdpReceiver socket({{"127.0.0.1", 0}}, UdpReceiver::kUsualBuffer);
  Feeder feeder(bench, link, UdpAddress{{"127.0.0.1", socket.port()}}.describe(), rate);
  u64 next = 0;
  bool in_order = true;
  bool ended = false;
  Backoff backoff(Wait::adaptive);
  for (bool sender_was_done = false; in_order && !ended;) {
    const size_t count = socket.receive();
    for (size_t index = 0; index < count; ++index) {
      socket.for_each_packet(index, [&](std::span<const std::byte> packet) {
        in_order = in_order && layout.read_number(packet.data()) == next;
        ended = packet.size() == layout.header_bytes();
        next += ended ? 0 : 1;
      });
    }
    if (count > 0) {
      backoff.reset();
    } else if (!backoff.poll_again()) {
      if (std::exchange(sender_was_done, feeder.is_done())) break;
      socket.wait(50ms);
    }
  }
  const Sent sent = feeder.stop();
  return Trial::of(sent, in_order && next == sent.messages);
}

Trial into_zeromq_loop(Bench& bench, const Link& link, std::optional<double> rate, Wait wait) {
  constexpr size_t kNumberAt = std::string_view(R"({"first":)").size();
  const u64 frame_bytes = bench.jets().samples->stream.frame_bytes();
  zmq::context_t context;
  zmq::socket_t socket(context, zmq::socket_type::pull);
  socket.set(zmq::sockopt::rcvhwm, kSourceQueue);
  socket.set(zmq::sockopt::rcvtimeo, 30'000);
  Feeder feeder(bench, link, bind_to_any_port(socket), rate);
  u64 next = 0;
  zmq::message_t header;
  zmq::message_t data;
  const auto receive_header = [&] {
    for (Backoff backoff(wait); backoff.poll_again();) {
      if (socket.recv(header, zmq::recv_flags::dontwait)) return true;
    }
    return socket.recv(header).has_value();
  };
  while (receive_header() && socket.recv(data) && !data.empty()) {
    u64 first = kUnbounded;
    std::from_chars(header.data<char>() + kNumberAt, header.data<char>() + header.size(), first);
    if (first != next) break;
    next += data.size() / frame_bytes;
  }
  const Sent sent = feeder.stop();
  return Trial::of(sent, next == sent.frames);
}

// Which way of waiting is quicker depends on the machine and the size of a message.
Trial into_bare_zeromq(Bench& bench, const Link& link, std::optional<double> rate) {
  const Trial sleeping = into_zeromq_loop(bench, link, rate, Wait::sleep);
  const Trial polling = into_zeromq_loop(bench, link, rate, Wait::adaptive);
  return std::pair(sleeping.lossless, sleeping.rate) > std::pair(polling.lossless, polling.rate) ? sleeping : polling;
}

Trial into_sluice(Bench& bench, const Link& link, std::optional<double> rate) {
  const Workload& jets = bench.jets();
  const std::string address =
      link.is_udp ? UdpAddress{{"127.0.0.1", UdpSocket({{"127.0.0.1", 0}}, UdpSocket::Use::bind).port()}}.describe()
                  : unused_tcp_address();
  const std::string source =
      fmt::format(R"({{{}, bind: "{}", dtype: uint16, shape: [{}], axes: [time, row, {{name: column, wrap: true}}]}})",
                  link.is_udp ? fmt::format("type: udp, payload: {}, idle_timeout: 2s", link.payload)
                              : fmt::format("type: zmq, queue: {}", kSourceQueue),
                  address, fmt::join(jets.samples->stream.frame_shape(), ", "));
  // The sender and the kernel need cores too, and one core does 8 GB/s of this trigger.
  Drive how{.run_keys = "device: cpu, threads: 1, block: 256", .source = source};
  std::optional<Feeder> feeder;
  how.hooks.keep_going = [&](const Progress& /*progress*/) {
    if (!feeder) feeder.emplace(bench, link, address, rate);
    return !feeder->has_failed();
  };
  const Report report = drive(bench, jets, how).report;
  // A candidate that is missing fails the run. That is a fault unless its frame is known to be lost.
  const bool lost_some = report.frames.missing + report.frames.overload > 0;
  if (!feeder || (report.outcome != Outcome::done && !lost_some))
    throw std::runtime_error(fmt::format("{}: {}", link.name, report.cause));
  const Sent sent = feeder->stop();
  return Trial::of(sent, !lost_some && report.frames.processed == sent.frames);
}

// Halves the rate until nothing is lost, then bisects. Trials flat out come first, and end it if they lose nothing.
struct RateSearch {
  static constexpr int kBisections = 4;
  static constexpr double kLowestRate = 200;

  std::function<Trial(std::optional<double> rate)> receive;
  int steps_left = kBisections;
  double best = 0;
  double too_high = 0;
  bool keeps_up = false;

  void try_flat_out() {
    const Trial trial = receive(std::nullopt);
    if (trial.lossless) best = std::max(best, trial.rate);
    too_high = std::max(too_high, trial.rate);
    keeps_up = keeps_up || trial.lossless;
  }

  // Returns false if there was none left to take.
  bool step() {
    if (keeps_up || too_high < kLowestRate || (best > 0 && steps_left-- <= 0)) return false;
    const double rate = (best + too_high) / 2;
    Trial trial = receive(rate);
    // One stall of the machine loses packets at any rate.
    if (!trial.lossless) trial = receive(rate);
    if (trial.lossless) best = std::max(best, std::min(trial.rate, rate));
    if (!trial.lossless || trial.rate < 0.95 * rate) too_high = rate;
    return true;
  }
};

// The two take turns, so that a change in the machine's load falls on both.
void measure_link(Bench& bench, const Link& link) {
  RateSearch bare{std::bind_front(link.is_udp ? into_bare_udp : into_bare_zeromq, std::ref(bench), link)};
  RateSearch sluice{std::bind_front(into_sluice, std::ref(bench), link)};
  if (bench.options().quick) bare.steps_left = sluice.steps_left = 0;
  for (size_t round = 0; round < bench.rounds(5); ++round) {
    bare.try_flat_out();
    sluice.try_flat_out();
  }
  for (bool searching = true; searching;) {
    searching = bare.step();
    searching = sluice.step() || searching;
  }
  const std::string basis = link.is_udp && bare.keeps_up ? "85% of bare, which the sender bounds" : "85% of bare";
  const double gigabytes = static_cast<double>(bench.jets().samples->stream.frame_bytes()) / 1e9;  // of an event
  bench.add({link.name + ".bare", bare.best * gigabytes, "GB/s"});
  bench.add(
      {link.name + ".sluice", sluice.best * gigabytes, "GB/s", at_least(kShare * (bare.best * gigabytes), basis)});
}

}  // namespace

void measure_network(Bench& bench) {
  const u64 event_bytes = bench.jets().samples->stream.frame_bytes();
  const std::array<Link, 4> links{{{"network.zeromq.one_event", false, event_bytes},
                                   {"network.zeromq.25_events", false, 25 * event_bytes},
                                   {"network.udp.standard", true, PacketLayout::kUsualPayload},
                                   {"network.udp.jumbo", true, event_bytes / 2}}};
  for (const Link& link : links) {
    if (bench.wants(link.name)) measure_link(bench, link);
  }
}

}  // namespace sluice::bench
