#include <fmt/format.h>

#include <complex>
#include <numbers>
#include <random>

#include "sluice/kernels/integrate/integrate.hpp"
#include "sluice/pipeline/system/cores.hpp"
#include "sluice/pipeline/system/thread_pool.hpp"
#include "sluice/tools/bench/drive.hpp"

namespace sluice::bench {
namespace {

constexpr u64 kFftLength = 1024;

// 8-bit voltages, and the spectra in one sum.
struct Voltages {
  std::string_view name;
  bool complex;
  u64 series;
  u64 spectra;

  [[nodiscard]] u64 parts() const { return complex ? 2 : 1; }
};

constexpr std::array kVoltages{Voltages{"real", false, 2, 1024}, Voltages{"complex", true, 2, 1024},
                               Voltages{"channelised", true, 128, 16}};

// Fills one series' share of one sum with noise and a tone. Returns the summed power of a plain DFT at that bin.
double write_tone(std::int8_t* samples, const Voltages& voltages, u64 bin, std::mt19937 random) {
  constexpr double kAmplitude = 32;
  std::vector<std::complex<double>> turns(kFftLength);
  for (u64 at = 0; at < kFftLength; ++at)
    turns[at] = std::polar(1.0, 2 * std::numbers::pi * static_cast<double>(at * bin) / kFftLength);
  const auto draw = [&](double tone) {
    return static_cast<std::int8_t>(static_cast<int>(random() % 128) - 64 + static_cast<int>(kAmplitude * tone));
  };
  double power = 0;
  for (u64 spectrum = 0; spectrum < voltages.spectra; ++spectrum) {
    std::complex<double> sum;
    for (const std::complex<double>& turn : turns) {
      samples[0] = draw(turn.real());
      if (voltages.complex) samples[1] = draw(turn.imag());
      sum += std::conj(turn) * std::complex<double>(samples[0], voltages.complex ? samples[1] : 0);
      samples += voltages.series * voltages.parts();
    }
    power += std::norm(sum);
  }
  return power;
}

// Each series has a tone that moves from sum to sum.
Workload tone_workload(Bench& bench, const Voltages& voltages) {
  constexpr u64 kLevel = 100'000'000;  // for each spectrum: a third of a real tone's power, and 35 times the noise's
  StreamInfo stream = StreamInfo::of_shape(SampleType::int8, {voltages.series});
  stream.complex = voltages.complex;
  const u64 stride = kFftLength * voltages.spectra;
  const u64 sums = bench.pool_bytes() / stream.frame_bytes() / stride;
  stream.axes[0].length = sums * stride;
  const auto samples =
      std::make_shared<Samples>(Samples{stream, bench.host_memory().allocate_shared(bench.pool_bytes())});
  Workload workload{.samples = samples,
                    .stages = fmt::format("{{type: spectrum, length: {}}}, {{type: integrate, length: {}}},"
                                          "{{type: peaks, along: freq, height: {}}}",
                                          kFftLength, voltages.spectra, kLevel * voltages.spectra),
                    .expected = std::vector<Expected>(sums * voltages.series),
                    .stride = stride,
                    .tolerance = 1e-5};
  ThreadPool(usable_cores(), Wait::sleep).for_each(sums, [&](u64 sum) {
    auto* first = reinterpret_cast<std::int8_t*>(samples->memory.get()) + (sum * stride * stream.frame_bytes());
    for (u64 series = 0; series < voltages.series; ++series) {
      const u64 tone = (sum * voltages.series) + series;
      const u64 bin = 5 + (tone * 37 % 500);
      const u64 cell = (voltages.complex ? (series * kFftLength) + (kFftLength / 2) : series * kFftLength / 2) + bin;
      workload.expected[tone] = {sum, 0, cell,
                                 write_tone(first + (series * voltages.parts()), voltages, bin, std::mt19937(tone))};
    }
  });
  return workload;
}

void measure_voltages(Bench& bench, const Voltages& voltages) {
  const std::string group = fmt::format("spectra.{}.", voltages.name);
  std::optional<Workload> workload;
  const auto measure = [&](const std::string& name, const Drive& how, bool held_to_the_link) {
    if (!bench.wants(group + name)) return;
    if (!workload) workload = tone_workload(bench, voltages);
    std::optional<Target> target;
    if (held_to_the_link)
      target = at_least(0.85 * pinned_copy_rate(bench, *workload->samples), "85% of the pinned copy");
    bench.add({group + name, gigabytes_per_second(bench, *workload, how), "GB/s", target});
  };
  if (bench.gpu()) {
    measure("host", {"device: gpu"}, /*held_to_the_link=*/true);
    measure("device", {"device: gpu", Feed::from_device}, /*held_to_the_link=*/false);
  }
  measure("all_cores", {"device: cpu"}, /*held_to_the_link=*/false);
}

// Multiples of 2^-24, whose sum an integer holds exactly.
struct Addends {
  std::vector<float> values;
  double sum;
  double usual_sum;  // errors are relative to this, since a sum of both signs may be near 0
};

Addends make_addends(u64 count, bool centred, u64 seed) {
  constexpr i64 kSteps = i64{1} << 24U;
  const auto terms = static_cast<double>(count);
  Addends addends{std::vector<float>(count), 0, centred ? std::sqrt(terms / 12) : terms / 2};
  std::mt19937_64 random(seed);
  i64 steps = 0;
  for (float& value : addends.values) {
    const i64 step = static_cast<i64>(random() % kSteps) - (centred ? kSteps / 2 : 0);
    value = static_cast<float>(step) / kSteps;
    steps += step;
  }
  addends.sum = static_cast<double>(steps) / kSteps;
  return addends;
}

// Values in a device's memory. The CPU works on them with one core.
class Summing {
 public:
  Summing(Device& device, std::span<const float> values)
      : device_(device), count_(values.size()), samples_(device.allocate(values.size_bytes())) {
    queue_->copy(samples_.get(), std::as_bytes(values).data(), values.size_bytes());
    queue_->finish();
  }

  struct Result {
    double first_sum;
    double nanoseconds_per_value;
  };

  // Takes them as [rows][columns], and sums all the rows.
  [[nodiscard]] Result sum(std::string_view precision, u64 columns) const {
    const SampleType sum_type = precision == "double" ? SampleType::float64 : SampleType::float32;
    const u64 rows = count_ / columns;
    const Integrator integrator({SampleType::float32, sum_type, precision == "compensated", columns, kUnbounded}, rows);
    const Memory scratch = device_.allocate(integrator.scratch_bytes());
    const Memory sums = device_.allocate_shared(columns * size_of(sum_type));
    const Clock::time_point start = Clock::now();
    integrator.run(*queue_, {samples_.get(), scratch.get(), sums.get(), 0, rows, true, true});
    queue_->finish();
    const double nanoseconds = 1e9 * seconds_in(Clock::now() - start);
    return {AnySamples{sum_type, sums.get()}.at<double>(0), nanoseconds / static_cast<double>(count_)};
  }

 private:
  Device& device_;
  u64 count_;
  Memory samples_;
  std::unique_ptr<Queue> queue_ = device_.make_queue();
};

constexpr std::array<std::string_view, 3> kPrecisions{"single", "compensated", "double"};

// The worst of several draws, since one sum can be right by luck.
void measure_errors(Bench& bench, u64 count, bool centred) {
  constexpr u64 kDraws = 5;
  const std::shared_ptr<Device> cpu = open_cpu();
  std::map<std::string_view, double> worst;
  for (u64 seed = 0; seed < kDraws; ++seed) {
    const Addends addends = make_addends(count, centred, seed);
    const Summing on_cpu(*cpu, addends.values);
    const auto on_gpu = bench.gpu() ? std::make_unique<Summing>(*bench.gpu(), addends.values) : nullptr;
    for (const std::string_view precision : kPrecisions) {
      const double sum = on_cpu.sum(precision, 1).first_sum;
      if (on_gpu && on_gpu->sum(precision, 1).first_sum != sum)
        throw std::runtime_error(fmt::format("a {} sum differs between the CPU and the GPU", precision));
      worst[precision] = std::max(worst[precision], std::abs(sum - addends.sum) / addends.usual_sum);
    }
  }
  for (const std::string_view precision : kPrecisions)
    bench.add({fmt::format("spectra.error.{}.{}", centred ? "centred" : "positive", precision), worst[precision], ""});
}

void measure_sum_costs(Bench& bench, u64 count, Device& device) {
  const Summing summing(device, make_addends(count, /*centred=*/false, 0).values);
  for (const u64 columns : {1, 1024}) {
    for (const std::string_view precision : kPrecisions) {
      const double time = median_of(3, [&] { return summing.sum(precision, columns).nanoseconds_per_value; });
      bench.add({fmt::format("spectra.cost.{}.{}.{}", device.is_gpu() ? "gpu" : "one_core",
                             columns == 1 ? "series" : "channels", precision),
                 time, "ns/value"});
    }
  }
}

}  // namespace

void measure_spectra(Bench& bench) {
  for (const Voltages& voltages : kVoltages) measure_voltages(bench, voltages);
  const u64 count = bench.options().quick ? 100'000 : 100'000'000;
  if (bench.wants("spectra.error.positive")) measure_errors(bench, count, /*centred=*/false);
  if (bench.wants("spectra.error.centred")) measure_errors(bench, count, /*centred=*/true);
  if (bench.wants("spectra.cost.one_core")) measure_sum_costs(bench, count, *open_cpu());
  if (bench.wants("spectra.cost.gpu") && bench.gpu()) measure_sum_costs(bench, count, *bench.gpu());
}

}  // namespace sluice::bench
