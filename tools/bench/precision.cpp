// The error of `integrate` in each of its precisions, over one long series.
#include <fmt/format.h>

#include <random>

#include "sluice/tools/bench/drive.hpp"

namespace sluice::bench {

// The values are multiples of 2^-24, whose sum a double holds exactly. An error is the worst of five series, since one
// sum can be right by luck, and is relative to a usual sum, since one of both signs may be near 0.
void measure_precision(Bench& bench) {
  const u64 count = bench.options().quick ? 100'000 : 100'000'000;
  const auto series = std::make_shared<Samples>(
      Samples{StreamInfo::of_shape(SampleType::float32, {}, count), open_cpu()->allocate(count * sizeof(float))});
  std::mt19937 random(1);
  std::map<std::string, double> worst;
  for (size_t draw = 0; draw < 2 * bench.rounds(5); ++draw) {
    const bool is_centred = draw % 2 != 0;
    const double usual = is_centred ? std::sqrt(static_cast<double>(count) / 12) : static_cast<double>(count) / 2;
    double sum = 0;
    for (float& value : std::span(reinterpret_cast<float*>(series->memory.get()), count))
      sum += value = std::ldexp(static_cast<float>(random() >> 8U), -24) - (is_centred ? 0.5F : 0);
    for (const char* precision : {"single", "compensated", "double"}) {
      double& error = worst[fmt::format("precision.{}.{}", is_centred ? "centred" : "positive", precision)];
      const auto watch = [&](const CandidateBatch& sums) {
        error = std::max(error, std::abs(sums.fields[0].real - sum) / usual);
      };
      drive(bench, {series, fmt::format("{{type: integrate, precision: {}}}, {{type: max_find}}", precision)},
            {.run_keys = "device: cpu", .frames = count, .watch = watch});
    }
  }
  for (const auto& [name, error] : worst) bench.add({name, error, ""});
}

}  // namespace sluice::bench
