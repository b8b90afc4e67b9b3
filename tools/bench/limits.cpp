// The hardware's limits, and the plain baselines.
#include "sluice/kernels/baseline/baseline.hpp"
#include "sluice/tools/bench/drive.hpp"

namespace sluice::bench {
namespace {

using baseline::EventMaximum;

double copy_rate(Device& device, std::byte* to, const std::byte* from, u64 bytes) {
  const std::unique_ptr<Queue> queue = device.make_queue();
  const std::unique_ptr<Event> start = device.make_event();
  const std::unique_ptr<Event> end = device.make_event();
  return median_of(device.is_gpu() ? 11 : 3, [&] {
    queue->record(*start);
    queue->copy(to, from, bytes);
    queue->record(*end);
    queue->finish();
    return static_cast<double>(bytes) / seconds_in(end->since(*start)) / 1e9;
  });
}

// Each call of the result answers the next event, and checks the answer against the workload's.
auto answerer(const Workload& jets, EventMaximum& maximum) {
  const i64 level = std::ranges::min(jets.expected, {}, &Expected::value).value;
  const auto* towers = reinterpret_cast<const baseline::Tower*>(jets.samples->memory.get());
  return [&, level, towers, frame = u64{0}, next = size_t{0}]() mutable {
    const u32 answer = maximum.of(towers + (frame * baseline::kTowers));
    const bool fires = jets.expected[next].frame == frame;
    if (fires ? answer != jets.expected[next].value : answer >= level)
      throw std::runtime_error("a baseline gave a wrong answer");
    if (fires) next = (next + 1) % jets.expected.size();
    if (++frame == jets.samples->frames()) frame = 0;
  };
}

template <class Make>
Percentiles latency_once(Bench& bench, const std::string& name, const Make& make) {
  return bench.once(name, [&] {
    const Workload& jets = bench.jets();
    const std::unique_ptr<EventMaximum> maximum = make();
    auto answer_next = answerer(jets, *maximum);
    std::vector<double> times(bench.options().quick ? 200 : 20000);
    for (size_t count = 0; count < times.size(); ++count) {
      spin_until(Clock::now() + varying_pause(count));
      times[count] = 1e6 * seconds_for([&] { answer_next(); });
    }
    return percentiles_of(times);
  });
}

}  // namespace

double pinned_copy_rate(Bench& bench, const Samples& samples) {
  return copy_rate(*bench.gpu(), bench.gpu()->allocate(samples.bytes()).get(), samples.memory.get(), samples.bytes());
}

double device_copy_rate(Bench& bench, const Samples& samples) {
  return bench.once("limit.device_copy", "GB/s", [&] {
    const Memory from = bench.gpu()->allocate(samples.bytes());
    bench.gpu()->make_queue()->copy(from.get(), samples.memory.get(), samples.bytes());
    return 2 * copy_rate(*bench.gpu(), bench.gpu()->allocate(samples.bytes()).get(), from.get(), samples.bytes());
  });
}

double core_copy_rate(Bench& bench, const Samples& samples) {
  return bench.once("limit.core_copy", "GB/s", [&, cpu = open_cpu()] {
    return 2 * copy_rate(*cpu, cpu->allocate(samples.bytes()).get(), samples.memory.get(), samples.bytes());
  });
}

double cpu_baseline_rate(Bench& bench) {
  return bench.once("limit.cpu_loops.rate", "M events/s", [&] {
    const std::unique_ptr<EventMaximum> loops = baseline::vectorised_loops();
    auto answer_next = answerer(bench.jets(), *loops);
    const u64 events = bench.jets().samples->frames();
    const auto answer_all = [&] {
      for (u64 event = 0; event < events; ++event) answer_next();
    };
    return median_of(3, [&] { return static_cast<double>(events) / seconds_for(answer_all) / 1e6; });
  });
}

Percentiles cpu_baseline_latency(Bench& bench) {
  return latency_once(bench, "limit.cpu_loops", baseline::vectorised_loops);
}

Percentiles plain_hybrid_latency(Bench& bench) {
  if constexpr (kWithCuda)
    return latency_once(bench, "limit.plain_hybrid", [&] { return baseline::plain_hybrid(*bench.gpu()); });
  return {};
}

Percentiles bare_resident_latency(Bench& bench) {
  if constexpr (kWithCuda)
    return latency_once(bench, "limit.bare_resident", [&] { return baseline::bare_resident(*bench.gpu()); });
  return {};
}

void measure_limits(Bench& bench) {
  if (bench.gpu()) {
    if (bench.wants("limit.pinned_copy"))
      bench.add({"limit.pinned_copy", pinned_copy_rate(bench, *bench.jets().samples), "GB/s"});
    if (bench.wants("limit.device_copy")) device_copy_rate(bench, *bench.jets().samples);
    if (bench.wants("limit.bare_resident")) bare_resident_latency(bench);
    if (bench.wants("limit.plain_hybrid")) plain_hybrid_latency(bench);
  }
  if (bench.wants("limit.core_copy")) core_copy_rate(bench, *bench.jets().samples);
  if (bench.wants("limit.cpu_loops")) {
    cpu_baseline_rate(bench);
    cpu_baseline_latency(bench);
  }
  if (bench.wants("limit.bare_zeromq")) bare_zeromq_latency(bench);
}

}  // namespace sluice::bench
