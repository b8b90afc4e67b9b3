#include "sluice/tools/bench/stage_cases.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>
#include <random>
#include <regex>

namespace sluice::bench {
namespace {

constexpr Bounds kMemory{.copy = 50};
constexpr Bounds kWork{};  // arithmetic, or the CPU's work for each candidate
constexpr Bounds kLink{.link = 90};

struct Row {
  std::string_view name;
  Bounds bounds;
  std::string_view input;   // the sample type, then each frame axis. `phi` wraps.
  std::string_view stages;  // the type and keys of each, with semicolons between them
};

// The seed picks one of a|b, and a whole number from a..b. wholes(n) and reals(n) are lists of n random numbers, where
// n may be `cells`. A level of 3sigma is that far over the mean of what the detector reads: 2.33 lets 1% pass, and 3.72
// one in 10,000.
// clang-format off
constexpr Row kRows[]{  // NOLINT(modernize-avoid-c-arrays): there are too many to count
    {"baseline.pretrigger", kMemory, "int16|uint16 sample:500..5000", "baseline, pretrigger: 16..200"},
    {"baseline.short_records", kMemory, "uint8|float32 channel:2..40 sample:30..200", "baseline, pretrigger: 4..16"},
    {"baseline.wires", kMemory, "int16|uint16 wire:500..3000", "baseline, window: 100..300"},
    {"baseline.series", kMemory, "int16|float32", "baseline, window: 1000..30000"},
    {"bin_points.grid", kWork, "float32 column:2", "bin_points, length: 100000..200000, x: {from: -300, to: 300, bins: 20..300}, y: {from: -300, to: 300, bins: 20..300}"},
    {"boxcar.series", kWork, "float32", "boxcar, max_width: 512..4096"},
    {"boxcar.trials", kWork, "float32 dm:100..1500", "boxcar, max_width: 64..256"},
    {"boxcar.narrow", kMemory, "int8|int16|float32 beam:2..64", "boxcar, max_width: 4..16"},
    {"clean.flags", kMemory, "float32 freq:200..2000", "clean, window: 128..512"},
    {"clean.zero_dm", kMemory, "uint8|float32 freq:64..4096", "clean, flag: 0, clip: 150, zero_dm: true"},
    {"detrend.series", kMemory, "int16|float32", "detrend, window: 1000..50000"},
    {"detrend.spectra", kMemory, "uint8 freq:200..1500", "detrend, window: 500..2000"},
    {"detrend.bandpass", kMemory, "float32 freq:5000..200000", "detrend, along: freq, window: 300..2000"},
    {"drill.copy", kMemory, "uint8|float32 channel:1..5000", "drill"},
    {"dropouts.series", {.has_gpu = false}, "int16|float32", "dropouts"},
    {"fir.short", kMemory, "int16|float32", "fir, taps: reals(3..16)"},
    {"fir.whole_taps", kMemory, "int8|uint16 sample:300..5000", "fir, taps: wholes(3..16)"},
    {"fir.wires", kMemory, "int16|float32 wire:100..3000", "fir, taps: reals(5..32)"},
    {"fir.long", kWork, "int16|float32", "fir, taps: reals(100..1000)"},
    {"fir.fft", kWork, "int16|float32", "fir, taps: reals(100..8000), method: fft"},
    {"fir.fft_wires", kWork, "int16|float32 wire:4..200", "fir, taps: reals(100..600), method: fft"},
    {"formula.calibration", kMemory, "int16|uint16|float32 wire:100..3000", "formula, expr: '(x - index.wire) * (1 + index.wire / 5000)'"},
    {"formula.cut", kMemory, "int16|int32|float32 row:300..1000 column:300..1000", "formula, expr: 'where(x < 600, x, 0)'"},
    {"formula.long", kWork, "int16|float64 wire:100..3000", "formula, expr: '(x * x - 3 * x > 6 * sqrt(abs(x) + index.wire)) * (x / 7 < 90)'"},
    {"inject.pulses", {.has_gpu = false}, "int16|float32 channel:1..64", "inject, signal: pulses, amplitude: 500, width: 5..50"},
    {"integrate.series", kMemory, "int16|float32", "integrate, length: 100..100000"},
    {"integrate.spectra", kMemory, "uint8|float32 freq:200..4000", "integrate, length: 2..64"},
    {"integrate.channels", kMemory, "uint8|float32 freq:1000..10000", "integrate, along: freq, length: 2..32"},
    {"integrate.compensated", kMemory, "float32 freq:64..1024", "integrate, length: 100..1000, precision: compensated"},
    {"integrate.double", kMemory, "float32|float64 freq:64..512", "integrate, length: 100..1000, precision: double"},
    {"intensity.voltages", kMemory, "complex int8|int16 channel:16..2000 pol:2", "intensity"},
    {"intensity.planes", kMemory, "uint8|float32 pol:2 freq:200..4000", "intensity"},
    {"local_max.sparse", kMemory, "uint16|float32 eta:20..200 phi:20..200", "local_max, above: 3.72sigma"},
    {"local_max.dense", kWork, "uint8|int16 row:200..1000 column:200..1000", "local_max, above: 2.33sigma"},
    {"max_find.events", kMemory, "uint16|float32 eta:20..200 phi:20..200", "max_find, above: 4sigma"},
    {"max_find.spans", kMemory, "int8|int16|float32", "max_find, span: 10000..500000"},
    {"max_find.few", kMemory, "int16|float32 freq:20000..200000", "max_find, count: 2..16"},
    {"max_find.many", kMemory, "float32|float64", "max_find, span: 200000..500000, count: 50..500"},
    {"noise_cut.level", kMemory, "uint8|int16|float32 eta:20..200 phi:20..200", "noise_cut, level: 100..140"},
    {"noise_cut.channels", kMemory, "int16|float32 wire:100..3000", "noise_cut, level: wholes(cells)"},
    {"normalize.series", kMemory, "int16|float32", "normalize, window: 1000..50000"},
    {"normalize.spectra", kMemory, "uint8 freq:200..2000", "normalize, window: 500..4000"},
    {"normalize.plain", kMemory, "uint16|float32 freq:30..500", "normalize, window: 500..2000, robust: false"},
    {"normalize.across", kMemory, "uint8|float32 freq:500..100000", "normalize, along: freq"},
    {"peaks.height", kMemory, "int16|float32", "peaks, height: 3.72sigma"},
    {"peaks.distance", kMemory, "float32|float64", "peaks, height: 3.72sigma, distance: 20..500"},
    {"peaks.records", kMemory, "int16|float32 sample:500..5000", "peaks, height: 3.72sigma"},
    {"peaks.dense", kWork, "float32 wire:10..500", "peaks, height: 2.33sigma"},
    {"peaks.prominence", kWork, "int16|float32", "peaks, prominence: 6sigma, wlen: 21..501"},
    {"pedestal.level", kMemory, "int16|float32 channel:1..5000", "pedestal, level: 10..100"},
    {"pedestal.towers", kMemory, "uint8|uint16 eta:20..100 phi:20..100", "pedestal, level: wholes(cells), dtype: int16"},
    {"pileup.event", kMemory, "uint16|float32 eta:20..200 phi:20..200", "pileup, below: 600"},
    {"pileup.rings", kMemory, "uint16 eta:20..100 phi:32..128", "pileup, below: 600, per: eta, size: 1..13, dtype: int16"},
    {"slice.edges", kMemory, "int16|float32 row:514 column:1030", "slice, keep: {row: [3, 510], column: [5, 1024]}"},
    {"smooth_baseline.chunks", kWork, "complex int8|float32", "smooth_baseline"},
    {"spectrum.real", kWork, "int8|int16|float32", "spectrum, length: 256|1024|4096|16384"},
    {"spectrum.complex", kWork, "complex int8|float32 pol:2", "spectrum, length: 600|1000|1500|3000, window: hann"},
    {"spectrum.polyphase", kWork, "complex int8 channel:4..128", "spectrum, length: 64|256|1024, taps: 4..8"},
    {"stepped.max_find", kMemory, "uint16|float32 eta:20..200 phi:20..200", "pedestal, level: wholes(cells); max_find, above: 4sigma"},
    {"stepped.few_cells", kMemory, "int16 channel:20..200", "pedestal, level: wholes(cells); max_find, above: 4sigma"},
    {"stepped.integrate", kMemory, "uint16|float32 freq:200..4000", "pedestal, level: wholes(cells); integrate, length: 4..64"},
    {"stepped.series", kMemory, "int16|float32", "noise_cut, level: 10..100; integrate, length: 8..64"},
    {"stepped.boxcar", kWork, "int16|float32 channel:8..200", "pedestal, level: wholes(cells); boxcar, max_width: 8..32"},
    {"stepped.spectrum", kWork, "uint8|float32", "pedestal, level: 10..100; spectrum, length: 256|1024|4096"},
    {"summits.sparse", kMemory, "int16|float32", "summits, level: 3.72sigma"},
    {"summits.dense", kWork, "int16|float32 sample:500..5000", "summits, level: 2.33sigma"},
    {"threshold.series", kMemory, "int8|int16|float32", "threshold, above: 3.72sigma"},
    {"threshold.wires", kMemory, "int16|uint16 wire:100..3000", "threshold, above: 3.72sigma"},
    {"threshold.hysteresis", kMemory, "int16|float32 sample:500..5000", "threshold, above: 3.72sigma, hysteresis: 20..60"},
    {"threshold.dense", kWork, "int16|float32", "threshold, above: 2.33sigma"},
    {"trapezoid.records", kMemory, "int16|uint16 sample:1000..8000", "trapezoid, rise: 20..300, flat: 5..100, decay: 500..5000"},
    {"trapezoid.series", kMemory, "int16|float32", "trapezoid, rise: 4..2000, flat: 2..200"},
    {"whiten.series", {.has_gpu = false}, "float32", "whiten"},
    {"widen.floats", kMemory, "int8|uint16 channel:1..5000", "widen, floats: true"},
    {"widen.packed", kMemory, "1bit|2bit|4bit freq:64|1000|4096", "widen"},
    {"window_sum.jets", kMemory, "uint8|uint16|float32 eta:30..200 phi:30..200", "window_sum, size: {eta: 2..7, phi: 2..7}"},
    {"window_sum.images", kMemory, "uint16|float32 row:300..1000 column:300..1000", "window_sum, size: {row: 8..40, column: 8..40}"},
    {"window_sum.series", kMemory, "int16|float32", "window_sum, size: {time: 100..20000}"},
    {"window_sum.wires", kMemory, "int16|float32 wire:100..3000", "window_sum, size: {time: 3..64}"},

    {"pipeline.jets", {.copy = 80, .link = 90}, "uint16 eta:78 phi:64", "window_sum, size: {eta: 5, phi: 5}; max_find, above: 4.55sigma"},
    {"pipeline.float_jets", kLink, "float32 eta:78 phi:64", "window_sum, size: {eta: 5, phi: 5}; max_find, above: 4.55sigma"},
    {"pipeline.signed_jets", kLink, "int16 eta:78 phi:64", "window_sum, size: {eta: 5, phi: 5}; max_find, above: 4.55sigma"},
    {"pipeline.wide_jets", kLink, "uint16 eta:78 phi:64", "window_sum, size: {eta: 11, phi: 11}; max_find, above: 4.3sigma"},
    {"pipeline.cut_jets", kLink, "uint16 eta:78 phi:64", "pedestal, level: wholes(cells); noise_cut, level: 500; window_sum, size: {eta: 5, phi: 5}; max_find, above: 4.55sigma"},
    {"pipeline.largest", kLink, "float32", "max_find, span: 1000000, count: 100"},
    {"pipeline.moving_sum", kLink, "float32", "window_sum, size: {time: 4096}; threshold, above: 3.72sigma"},
    {"pipeline.wires", kLink, "int16 wire:2560", "threshold, above: 2.33sigma"},
    {"pipeline.wires_unpublished", {.link = 85}, "int16 wire:2560", "threshold, above: 2.33sigma, publish: false"},
    {"pipeline.tracked_wires", kLink, "int16 wire:2560", "baseline, window: 300; threshold, above: 4.5sigma"},
    {"pipeline.fir", kLink, "float32", "fir, taps: reals(512); threshold, above: 4sigma"},
    {"pipeline.fir_fft", kLink, "float32", "fir, taps: reals(512), method: fft; threshold, above: 4sigma"},
    {"pipeline.trapezoid", kLink, "uint16 sample:4096", "baseline, pretrigger: 256; trapezoid, rise: 200, flat: 50, decay: 2000; threshold, above: 4sigma"},
    {"pipeline.threshold", kLink, "int16|float32", "threshold, above: 3.72sigma"},
    {"pipeline.peaks", kLink, "int16|float32", "peaks, height: 3.72sigma"},
    {"pipeline.prominence", kLink, "float32", "peaks, prominence: 7sigma, wlen: 201"},
    {"pipeline.normalize", kLink, "uint8 freq:1024", "normalize; threshold, above: 4.5sigma"},
    {"pipeline.boxcar", kLink, "float32", "boxcar; threshold, above: 5sigma"},
    {"pipeline.voltages", kLink, "complex int8 pol:2", "spectrum; integrate, length: 256; peaks, along: freq, height: 4sigma"},
    {"pipeline.spectrum", kLink, "float32", "spectrum, length: 1000; threshold, above: 10sigma"},

    {"chain.calorimeter", kLink, "uint16 eta:40..100 phi:32..128", "pedestal, level: wholes(cells), dtype: int16; pileup, below: 600, per: eta, size: 4..13, dtype: int16; noise_cut, level: 20..100; window_sum, size: {eta: 3..7, phi: 3..7}; local_max, above: 5sigma"},
    {"chain.digitizer", kLink, "int16|uint16 sample:1000..8000", "pedestal, level: 10..100; baseline, pretrigger: 50..200; fir, taps: wholes(3..9); trapezoid, rise: 20..200, flat: 5..50; threshold, above: 4.5sigma"},
    {"chain.wires", kLink, "int16 wire:500..2560", "pedestal, level: wholes(cells); baseline, window: 100..300; fir, taps: reals(5..32); noise_cut, level: 0; threshold, above: 7sigma"},
    {"chain.pulses", kLink, "int16|float32", "detrend, window: 20000..50000; normalize, window: 20000..50000; integrate, length: 2..4; boxcar, max_width: 32..256; peaks, height: 5sigma"},
    {"chain.lines", kLink, "complex int8 pol:2", "spectrum, length: 1024|4096; intensity; integrate, length: 8..32; normalize, along: freq; peaks, along: freq, height: 4sigma"},
};
// clang-format on

std::string replace_each(std::string text, const char* pattern, const auto& replacement) {
  const std::regex expression(pattern);
  std::string done;
  for (std::smatch match; std::regex_search(text, match, expression); text = match.suffix())
    done += match.prefix().str() + replacement(match);
  return done + text;
}

std::vector<std::string> split(const std::string& text, const char* separators) {
  std::vector<std::string> parts;
  return boost::split(parts, text, boost::is_any_of(separators));
}

// Numbers are drawn evenly in their logarithm.
std::string choose(std::string_view text, std::mt19937_64& random) {
  return replace_each(std::string(text), R"((\d+)\.\.(\d+)|\w+(\|\w+)+)", [&](const std::smatch& match) {
    const std::vector<std::string> choices = split(match.str(), "|");
    if (choices.size() > 1) return choices[random() % choices.size()];
    const double least = std::stod(match[1]);
    const auto share = std::generate_canonical<double, 53>(random);
    return std::to_string(static_cast<u64>(least * std::pow((std::stod(match[2]) + 1) / least, share)));
  });
}

StreamInfo read_input(const std::string& input) {
  StreamInfo stream{.type = SampleType::uint8};
  for (const std::string& word : split(input, " ")) {
    const std::vector<std::string> parts = split(word, ":");
    if (parts.size() == 2) {
      stream.axes.push_back({.name = parts[0], .length = std::stoul(parts[1]), .wraps = parts[0] == "phi"});
    } else if (word == "complex") {
      stream.complex = true;
    } else if (word.ends_with("bit")) {
      stream.packing = Packing::of_unsigned(static_cast<u32>(std::stoul(word)), /*high_first=*/false);
    } else {
      stream.type = static_cast<SampleType>(std::ranges::find(kSampleTypeNames, word) - kSampleTypeNames.begin());
    }
  }
  return stream;
}

std::string write_lists(const std::string& stage, u64 cells, std::mt19937_64& random) {
  return replace_each(stage, R"((wholes|reals)\((\w+)\))", [&](const std::smatch& match) {
    std::vector<double> list(match[2] == "cells" ? cells : std::stoul(match[2]));
    for (double& item : list)
      item = match[1] == "wholes" ? static_cast<double>(1 + (random() % 9))
                                  : (static_cast<double>(random() % 2000) - 999.5) / 1e4;
    return fmt::format("[{}]", fmt::join(list, ", "));
  });
}

}  // namespace

std::vector<StageCase> draw_cases(u64 seed, const std::function<bool(const std::string&)>& wants) {
  const std::regex detectors("^ ?(local_max|max_find|peaks|summits|threshold)");
  std::vector<StageCase> cases;
  for (const Row& row : kRows) {
    const std::string name = fmt::format("stages.{}", row.name);
    if (!wants(name)) continue;
    const std::string key = name + std::to_string(seed);
    std::seed_seq seeds(key.begin(), key.end());
    std::mt19937_64 random(seeds);
    const std::string input = choose(row.input, random);
    const std::string stages = choose(row.stages, random);
    StageCase drawn{name, fmt::format("{}; {}", input, stages), row.bounds, read_input(input), random()};
    for (const std::string& stage : split(stages, ";")) {
      (std::regex_search(stage, detectors) ? drawn.detector : drawn.transforms) +=
          fmt::format("{{type: {}}},", write_lists(stage, drawn.stream.cells(), random));
    }
    cases.push_back(std::move(drawn));
  }
  return cases;
}

std::string with_levels(const std::string& detector, double mean, double deviation, bool is_whole) {
  return replace_each(detector, R"(([\d.]+)sigma)", [&](const std::smatch& match) {
    const double level = mean + (std::stod(match[1]) * deviation);
    return fmt::format("{:.7g}", is_whole ? std::floor(level) : level);
  });
}

}  // namespace sluice::bench
