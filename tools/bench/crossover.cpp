// Where the CPU, the hybrid forms and the GPU overtake one another as frames grow.
#include <fmt/format.h>

#include "sluice/tools/bench/drive.hpp"
#include "sluice/tools/common/wording.hpp"

namespace sluice::bench {
namespace {

struct Setup {
  std::string name;
  std::string device;
  bool returns_all_sums = false;
};

// The microseconds of a bare copy, from its start to its end being known.
double copy_time(Bench& bench, const Samples& samples, u64 bytes, bool to_host) {
  Device& gpu = *bench.gpu();
  const Memory on_device = gpu.allocate(bytes);
  const Memory on_host = to_host ? gpu.allocate_shared(bytes) : no_memory();
  const std::unique_ptr<Queue> queue = gpu.make_queue();
  u64 round = 0;
  return 1e6 * median_of(15, [&] {
           const std::byte* frames = samples.memory.get() + (to_host ? 0 : round++ % (samples.bytes() / bytes) * bytes);
           return seconds_for([&] {
             to_host ? queue->copy(on_host.get(), on_device.get(), bytes) : queue->copy(on_device.get(), frames, bytes);
             queue->finish();
           });
         });
}

// Microseconds for each frame: in all, fused where it can be, and for three parts with the stages timed apart.
nlohmann::json measure_point(Bench& bench, const Workload& jets, const Setup& setup, bool batched) {
  const StreamInfo& stream = jets.samples->stream;
  Drive how{fmt::format("device: {}, wait: {}", setup.device, batched ? "adaptive" : "spin, block: 1"),
            batched ? Feed::from_host : Feed::one_at_a_time, 0.25};
  if (setup.returns_all_sums) how.settings = {"jet5.device=cpu"};
  const Driven best = drive(bench, jets, how);
  how.run_keys += ", fuse: false";
  const Report apart = setup.returns_all_sums ? best.report : drive(bench, jets, how).report;

  const u64 frames = std::min(apart.block_frames, jets.samples->frames());
  const auto per_frame = [&](double microseconds) { return microseconds / static_cast<double>(frames); };
  double copy =
      setup.device == "cpu" ? 0 : copy_time(bench, *jets.samples, frames * stream.frame_bytes(), /*to_host=*/false);
  if (setup.returns_all_sums) {
    copy += copy_time(bench, *jets.samples, frames * (stream.axes[1].length - 4) * stream.axes[2].length * sizeof(u32),
                      /*to_host=*/true);
  }
  return {{"cells", stream.cells()},
          {"form", setup.name},
          {"batched", batched},
          {"total_us", batched ? 1e6 / best.frames_per_second() : percentiles_of(best.report.end_to_end).p50},
          {"copy_us", per_frame(copy)},
          {"sum_us", per_frame(percentiles_of(apart.stages[0].latency).p50)},
          {"max_find_us", per_frame(percentiles_of(apart.stages[1].latency).p50)}};
}

std::vector<std::string> describe(const nlohmann::json& point) {
  std::vector<std::string> row{point["batched"] ? "batched" : "one frame", point["form"], with_commas(point["cells"])};
  for (const char* time : {"total_us", "copy_us", "sum_us", "max_find_us"})
    row.push_back(fmt::format("{:.4g}", point[time].get<double>()));
  return row;
}

}  // namespace

void measure_crossover(Bench& bench) {
  std::vector<std::pair<u64, u64>> shapes{{32, 32},   {78, 64},     {128, 128},  {224, 224},
                                          {496, 504}, {1000, 1000}, {3125, 3200}};
  if (bench.options().quick) shapes = {{32, 32}, {224, 224}};
  std::vector<Setup> setups{{"cpu", "cpu"}};
  if (bench.gpu())
    setups.insert(setups.end(),
                  {{"hybrid, all sums", "gpu", true}, {"hybrid, partial maxima", "hybrid"}, {"gpu", "gpu"}});

  for (const auto& [rows, columns] : shapes) {
    const Workload jets = jet_workload(make_events(bench.host_memory(), rows, columns, bench.pool_bytes()), {5});
    for (const bool batched : {false, true}) {
      for (const Setup& setup : setups) bench.crossover.push_back(measure_point(bench, jets, setup, batched));
    }
  }
  std::ranges::stable_sort(bench.crossover.get_ref<nlohmann::json::array_t&>(), {},
                           [](const nlohmann::json& point) { return point["batched"].get<bool>(); });
  std::vector<std::vector<std::string>> table{{"crossover", "form", "cells", "us a frame", "copy", "sum", "max-find"}};
  for (const nlohmann::json& point : bench.crossover) table.push_back(describe(point));
  bench.options().print(
      "\n" + format_table(table, 2) +
      "The CPU has a core for every 65,536 cells of one frame, and all for a batch. Times are fused; their parts come "
      "from an unfused run.\n");
}

}  // namespace sluice::bench
