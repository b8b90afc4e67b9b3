// From the ring to a subscriber in another process, over loopback TCP. Both read the same monotonic clock.
#include <fmt/format.h>

#include <charconv>
#include <sstream>
#include <zmq_addon.hpp>

#include "sluice/stages/io/endpoint.hpp"
#include "sluice/tools/bench/child.hpp"
#include "sluice/tools/bench/drive.hpp"
#include "sluice/tools/bench/loopback.hpp"

namespace sluice::bench {
namespace {

constexpr std::string_view kTimestampKey = R"("timestamp":)";
constexpr std::chrono::seconds kLongestSilence(20);
constexpr double kTimeFactor = 5;

Percentiles collect(Child& subscriber, u64 sent) {
  u64 received = 0;
  Percentiles latency{};
  std::istringstream(subscriber.wait()) >> received >> latency.p50 >> latency.p99;
  if (received != sent) throw std::runtime_error(fmt::format("the subscriber got {} of {} candidates", received, sent));
  return latency;
}

Percentiles send_bare(Bench& bench) {
  zmq::context_t context;
  zmq::socket_t socket(context, zmq::socket_type::xpub);
  socket.set(zmq::sockopt::linger, 1000);
  socket.set(zmq::sockopt::sndhwm, 0);
  Child subscriber({"bench", "--time-messages", bind_to_any_port(socket)});
  if (!wait_for_message(socket, kLongestSilence)) throw std::runtime_error("the subscriber did not connect");

  const auto send = [&](std::string_view topic, std::string_view text) {
    zmq::send_multipart(socket, std::array{zmq::buffer(topic), zmq::buffer(text)});
  };
  const auto count = static_cast<i64>(bench.run_time() * kTimeFactor / kPacedPeriod);
  const Clock::time_point start = Clock::now();
  for (i64 seq = 0; seq < count; ++seq) {
    spin_until(start + (seq * kPacedPeriod));
    send(
        "jet5",
        fmt::format(
            R"({{"stage":"jet5","index":{{"time":{0},"row":36,"column":20}},"value":18000,"timestamp":{1},"seq":{0}}})",
            seq, Clock::now().time_since_epoch().count()));
  }
  send("_status", R"({"event":"end"})");
  return collect(subscriber, count);
}

Percentiles send_through_sluice(Bench& bench, const Workload& workload, const std::string& run_keys) {
  const std::string address = unused_tcp_address();
  Child subscriber({"bench", "--time-messages", address});
  const std::string sink = fmt::format(R"({{type: zmq, bind: "{}", wait_for_subscribers: 1}})", address);
  return collect(subscriber,
                 drive(bench, workload, {"block: 1, " + run_keys, Feed::paced, kTimeFactor, sink}).report.candidates);
}

}  // namespace

std::string time_messages(const std::string& address) {
  zmq::context_t context;
  zmq::socket_t socket(context, zmq::socket_type::sub);
  socket.set(zmq::sockopt::subscribe, "");
  socket.set(zmq::sockopt::rcvtimeo, static_cast<int>(std::chrono::milliseconds(kLongestSilence).count()));
  connect_socket(socket, address);
  std::vector<double> times;
  times.reserve(size_t{1} << 16U);
  for (bool ended = false; !ended;) {
    std::array<zmq::message_t, 2> parts;
    if (!zmq::recv_multipart_n(socket, parts.data(), parts.size()))
      throw std::runtime_error("the publisher fell silent");
    const i64 now = Clock::now().time_since_epoch().count();
    const std::string_view text = parts[1].to_string_view();
    for (size_t at = 0; (at = text.find(kTimestampKey, at)) != std::string_view::npos; ++at) {
      i64 sent = 0;
      std::from_chars(text.data() + at + kTimestampKey.size(), text.data() + text.size(), sent);
      times.push_back(static_cast<double>(now - sent) / 1e3);
    }
    ended = text.starts_with(R"({"event":"end")");
  }
  const Percentiles latency = percentiles_of(times);
  return fmt::format("{} {} {}\n", times.size(), latency.p50, latency.p99);
}

Percentiles bare_zeromq_latency(Bench& bench) {
  return bench.once("limit.bare_zeromq", [&] { return send_bare(bench); });
}

// Every event fires here, or there would be too few messages for a 99th percentile.
void measure_transport(Bench& bench) {
  const Workload workload = jet_workload(bench.jets().samples, {5}, /*firing=*/1);
  const auto measure = [&](const std::string& name, const std::string& run_keys, bool has_target) {
    if (!bench.wants(name)) return;
    const auto target =
        has_target ? std::optional(at_most(bare_zeromq_latency(bench).p99 + 25, "bare ZeroMQ + 25 us")) : std::nullopt;
    bench.add(name, send_through_sluice(bench, workload, run_keys), {}, target);
  };
  measure("transport.cpu", "device: cpu, wait: spin", true);
  measure("transport.cpu_adaptive", "device: cpu", false);
  if (!bench.gpu()) return;
  measure("transport.resident", "device: hybrid, wait: resident", true);
  measure("transport.launched", "device: hybrid, wait: spin", true);
}

}  // namespace sluice::bench
