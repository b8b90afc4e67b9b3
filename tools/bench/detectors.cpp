// The ready-made triggers for wire chambers and X-ray images at full size, and coincidences in a list of hits.
#include <fmt/format.h>

#include <random>

#include "sluice/config/load.hpp"
#include "sluice/config/ready_made.hpp"
#include "sluice/stages/formats/npy_header.hpp"
#include "sluice/tools/bench/drive.hpp"
#include "sluice/tools/bench/workspace.hpp"

namespace sluice::bench {
namespace {

// Frames with so many signals in them, all far above the noise and apart from one another.
template <class T>
struct Drawing {
  std::vector<Axis> axes;
  std::vector<T> samples;
  u64 signals = 0;
};

// Five slanting tracks in every 1,024 frames put 1% of the samples in hits.
Drawing<std::int16_t> draw_tracks(u64 wires, std::mt19937_64& random) {
  constexpr u64 kFrames = 4096;
  constexpr u64 kBand = 512;
  Drawing<std::int16_t> plane{{{.name = "wire", .length = wires}}, std::vector<std::int16_t>(kFrames * wires)};
  std::normal_distribution<float> noise(900.5, 4);
  std::ranges::generate(plane.samples, [&] { return static_cast<std::int16_t>(noise(random)); });
  for (u64 start = 0; start < kFrames; start += 1024) {
    for (u64 band = 0; band < wires; band += kBand, ++plane.signals) {
      for (u64 wire = 0; wire < 480; ++wire) {
        for (u64 tick = 0; tick < 17; ++tick) {
          std::int16_t& sample = plane.samples[((start + 20 + (2 * wire) + tick) * wires) + band + wire];
          sample = static_cast<std::int16_t>(
              sample + std::floor(60 * std::exp(-std::pow(static_cast<double>(tick) - 8, 2) / 15)));
        }
      }
    }
  }
  return plane;
}

// One image, with a spot of four pixels in each square of 100 by 100.
Drawing<std::int32_t> draw_spots(u64 rows, u64 columns, std::mt19937_64& random) {
  Drawing<std::int32_t> image{{{.name = "row", .length = rows}, {.name = "column", .length = columns}},
                              std::vector<std::int32_t>(rows * columns)};
  std::poisson_distribution<std::int32_t> photons(3);
  std::ranges::generate(image.samples, [&] { return photons(random); });
  for (u64 row = 10; row + 90 < rows; row += 100) {
    for (u64 column = 10; column + 90 < columns; column += 100, ++image.signals) {
      const u64 corner = ((row + (random() % 80)) * columns) + column + (random() % 80);
      for (const u64 pixel : {corner, corner + 1, corner + columns, corner + columns + 1}) image.samples[pixel] += 200;
    }
  }
  return image;
}

template <class T>
void measure_ready_made(Bench& bench, const std::string& name, SampleType type, const Drawing<T>& drawing,
                        double target) {
  StreamInfo stream{.type = type};
  std::ranges::copy(drawing.axes, std::back_inserter(stream.axes));
  const u64 frames = drawing.samples.size() / stream.cells();
  const u64 laps = ceil_div(bench.pool_bytes(), frames * stream.frame_bytes());
  stream.axes[0].length = laps * frames;
  const auto pool = std::make_shared<Samples>(
      Samples{stream, bench.host_memory().allocate_shared(stream.frames() * stream.frame_bytes())});
  for (u64 lap = 0; lap < laps; ++lap)
    std::ranges::copy(drawing.samples, reinterpret_cast<T*>(pool->memory.get()) + (lap * drawing.samples.size()));

  const auto measure = [&](const std::string& place, const std::string& run_keys, const std::optional<Target>& wanted) {
    const std::string figure = fmt::format("detectors.{}.{}", name, place);
    if (!bench.wants(figure)) return;
    Drive how{.run_keys = run_keys, .frames = frames};
    how.amend = [&](PipelineSpec& spec) { spec.stages = load_pipeline(find_ready_made(name)).stages; };
    // The second lap is checked, since a tracked baseline needs some of the first.
    const u64 in_first = drive(bench, {pool}, how).report.candidates;
    how.frames *= 2;
    if (const u64 found = drive(bench, {pool}, how).report.candidates - in_first; found != drawing.signals)
      throw std::runtime_error(fmt::format("{}: it found {} of {} signals", figure, found, drawing.signals));
    how.frames = kUnbounded;
    const double rate = median_of(bench.rounds(3), [&] { return drive(bench, {pool}, how).frames_per_second(); });
    bench.add({figure, rate * static_cast<double>(stream.frame_bytes()) / 1e9, "GB/s", wanted});
  };
  if (bench.gpu()) measure("host", "device: gpu", at_least(target, "twice what is published for a host"));
  measure("one_core", "device: cpu, threads: 1", std::nullopt);
}

// 69 modules of 31 tubes, in a .npy file. One hit in 50 has a partner in its module.
void measure_coincidences(Bench& bench, std::mt19937_64& random) {
  const u64 hits = bench.options().quick ? 20'000 : 10'000'000;
  std::vector<u64> rows;
  for (u64 hit = 0, time = 0; hit < hits; ++hit) {
    if (hit % 50 == 1) {
      rows.insert(rows.end(), {time += random() % 20, rows[rows.size() - 2], (rows.back() + 1) % 31});
    } else {
      rows.insert(rows.end(), {time += 21 + (random() % 80), random() % 69, random() % 31});
    }
  }
  const Workspace workspace;
  workspace.write("hits.npy", make_npy_header(StreamInfo::of_shape(SampleType::uint64, {3}, hits), hits)
                                  .append(reinterpret_cast<const char*>(rows.data()), rows.size() * sizeof(u64)));
  workspace.write_pipeline(
      "source: {type: file, path: hits.npy, hits: {time: 0, module: 1, pmt: 2}, shape: [69, 31]}\n"
      "stages: [{type: coincidence, window: 20, across: pmt, per: module, fold: 2}]\n"
      "run: {threads: 1}\n");
  const TimedRun run = workspace.median_run(bench.rounds(3), {"run", workspace.pipeline()}, "cpu");
  if (workspace.candidates().size() != hits / 50) throw std::runtime_error("a coincidence is wrong or missing");
  bench.add({"detectors.coincidences.one_core", static_cast<double>(hits) / run.cpu_seconds / 1e6, "M hits/s",
             at_least(30, "by the whole process's CPU time")});
}

}  // namespace

void measure_detectors(Bench& bench) {
  std::mt19937_64 random(bench.options().seed);
  const bool quick = bench.options().quick;
  if (bench.wants("detectors.tpc"))
    measure_ready_made(bench, "tpc", SampleType::int16, draw_tracks(quick ? 512 : 2560, random), 40);
  if (bench.wants("detectors.spots"))
    measure_ready_made(bench, "spots", SampleType::int32, draw_spots(quick ? 227 : 2527, quick ? 263 : 2463, random),
                       34);
  if (bench.wants("detectors.coincidences")) measure_coincidences(bench, random);
}

}  // namespace sluice::bench
