// What an open monitor page does to the latency of a paced jet trigger, beside the same run with no monitor.
#include <arpa/inet.h>
#include <fmt/format.h>

#include <cmath>
#include <thread>

#include "sluice/pipeline/system/descriptor.hpp"
#include "sluice/tools/bench/drive.hpp"
#include "sluice/tools/bench/loopback.hpp"

namespace sluice::bench {
namespace {

using namespace std::chrono_literals;

// The body of the reply, or nothing if there was none.
std::string http_get(std::uint16_t port, const std::string& path) {
  const sockaddr_in server{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const std::string request = fmt::format("GET {} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n", path);
  const Descriptor connection(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (connect(connection.get(), reinterpret_cast<const sockaddr*>(&server), sizeof server) != 0 ||
      send(connection.get(), request.data(), request.size(), MSG_NOSIGNAL) <= 0)
    return "";
  const std::string reply = connection.read_to_end();
  const size_t header_end = reply.find("\r\n\r\n");
  return header_end == std::string::npos ? "" : reply.substr(header_end + 4);
}

// Makes the requests that tools/pages/monitor/main.js makes for one document, until it is destroyed.
std::jthread follow(std::uint16_t port, const std::string& document, const std::function<void()>& on_news) {
  return std::jthread([=](const std::stop_token& stop) {
    constexpr size_t kEditionAt = std::string_view(R"({"edition":)").size();
    for (std::string seen; !stop.stop_requested(); std::this_thread::sleep_for(20ms)) {
      const std::string reply = http_get(port, fmt::format("/{}?seen={}", document, seen));
      if (reply.size() < kEditionAt) continue;
      seen = reply.substr(kEditionAt, reply.find(',') - kEditionAt);
      if (seen != "0") on_news();
    }
  });
}

double p99_of(Bench& bench, const std::string& run_keys) {
  constexpr double kTimeFactor = 5;
  return percentiles_of(drive(bench, bench.jets(), {run_keys, Feed::paced, kTimeFactor}).report.end_to_end).p99;
}

double p99_with_page_open(Bench& bench, const std::string& run_keys) {
  const std::string address = unused_tcp_address();
  const auto port = static_cast<std::uint16_t>(std::stoul(address.substr(address.rfind(':') + 1)));
  std::atomic<u64> pictures = 0;
  const std::jthread status = follow(port, "status", [&] { http_get(port, "/history/minutes"); });
  const std::jthread picture = follow(port, "picture", [&] { ++pictures; });
  const double p99 = p99_of(bench, fmt::format("{}, monitor: {}", run_keys, port));
  if (pictures == 0 && !bench.options().quick) throw std::runtime_error("the monitor showed no picture");
  return p99;
}

void measure_page(Bench& bench, const std::string& name, const std::string& run_keys) {
  if (!bench.wants(name)) return;
  const auto [without, with] = medians_in_turn(
      bench.rounds(10), [&] { return p99_of(bench, run_keys); }, [&] { return p99_with_page_open(bench, run_keys); });
  bench.add({name + ".none.p99", without, "us"});
  bench.add({name + ".page_open.p99", with, "us"});
  bench.add({name + ".shift", 100 * std::abs((with / without) - 1), "%", at_most(10, "of p99")});
}

}  // namespace

void measure_monitor(Bench& bench) {
  measure_page(bench, "monitor.cpu", "device: cpu, threads: 1, block: 1, wait: spin");
  if (bench.gpu()) measure_page(bench, "monitor.hybrid", "device: hybrid, block: 1, wait: spin");
}

}  // namespace sluice::bench
