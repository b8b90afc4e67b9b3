#include "sluice/tools/bench/workload.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <random>

#include "sluice/pipeline/system/cores.hpp"
#include "sluice/pipeline/system/thread_pool.hpp"

namespace sluice::bench {
namespace {

using Tower = std::uint16_t;

// Calls `task(begin, end)` on all cores, for ranges that do not depend on how many there are.
template <class Task>
void in_ranges(u64 count, u64 range, const Task& task) {
  ThreadPool(usable_cores(), Wait::sleep).for_each(ceil_div(count, range), [&](u64 part) {
    task(part * range, std::min((part + 1) * range, count));
  });
}

// `draw` turns 16 random bits into a sample.
template <class T, class Draw>
std::shared_ptr<Samples> random_samples(Device& device, const StreamInfo& stream, const Draw& draw) {
  auto samples =
      std::make_shared<Samples>(Samples{stream, device.allocate_shared(stream.frames() * stream.frame_bytes())});
  T* data = reinterpret_cast<T*>(samples->memory.get());
  in_ranges(stream.frames() * stream.cells(), u64{1} << 20U, [&](u64 begin, u64 end) {
    std::mt19937_64 random(begin);
    u64 bits = 0;
    for (u64 at = begin; at < end; ++at) {
      bits = at % 4 == 0 ? random() : bits >> 16U;
      data[at] = draw(static_cast<std::uint16_t>(bits));
    }
  });
  return samples;
}

Expected greatest_window(const Tower* event, u64 rows, u64 columns, u64 size) {
  Expected best{.value = -1};
  std::vector<u32> strip(columns + size);
  std::vector<u32> sums(columns);
  for (u64 top = 0; top + size <= rows; ++top) {
    std::ranges::fill(strip, 0);
    std::ranges::fill(sums, 0);
    for (u64 row = top; row < top + size; ++row) {
      for (u64 column = 0; column < columns; ++column) strip[(size / 2) + column] += event[(row * columns) + column];
    }
    for (u64 at = 0; at < size / 2; ++at) strip[at] = strip[at + columns];
    for (u64 at = size / 2; at < size; ++at) strip[at + columns] = strip[at];
    for (u64 term = 0; term < size; ++term) {
      for (u64 column = 0; column < columns; ++column) sums[column] += strip[column + term];
    }
    const auto greatest = std::ranges::max_element(sums);
    if (*greatest > best.value)
      best = {0, 0, (top * columns) + static_cast<u64>(greatest - sums.begin()), static_cast<double>(*greatest)};
  }
  return best;
}

template <class T>
Workload spikes_of(Device& device, SampleType type, u64 bytes) {
  constexpr u64 kSpacing = 10000;
  constexpr u64 kClearance = 200;  // from the next spike, and from the ends of a lap
  const auto samples =
      random_samples<T>(device, StreamInfo::of_shape(type, {}, bytes / sizeof(T)),
                        [](std::uint16_t bits) { return static_cast<T>((bits - 32768) * (500.0 / 32768)); });
  Workload workload{samples};
  std::mt19937_64 random(1);
  for (u64 start = 0; start + kSpacing <= samples->frames(); start += kSpacing) {
    const u64 frame = start + kClearance + (random() % (kSpacing - (2 * kClearance)));
    const T height = static_cast<T>(kSpikeLevel + 1 + (random() % 1000));
    reinterpret_cast<T*>(samples->memory.get())[frame] = height;
    workload.expected.push_back({frame, 0, 0, static_cast<double>(height)});
  }
  return workload;
}

}  // namespace

std::shared_ptr<const Samples> make_events(Device& device, u64 rows, u64 columns, u64 bytes) {
  StreamInfo stream = StreamInfo::of_shape(SampleType::uint16, {rows, columns},
                                           std::max<u64>(bytes / (rows * columns * sizeof(Tower)), 2));
  stream.axes[2].wraps = true;
  return random_samples<Tower>(device, stream, [](std::uint16_t bits) { return static_cast<Tower>(bits % 1024); });
}

u64 fill_with_noise(Samples& samples, const StreamInfo& stream, u64 drawn_bytes, u64 bytes, u64 seed) {
  const u64 frames = drawn_bytes / stream.frame_bytes();
  const u64 period = frames * stream.frame_bytes();
  samples.stream = stream;
  samples.stream.axes[0].length = bytes / period * frames;
  std::byte* memory = samples.memory.get();
  visit_sample_type(stream.type, [&]<class T>(T) {
    constexpr double kDeviation = sizeof(T) == 1 ? 16 : 100;
    constexpr double kMean = std::is_signed_v<T> ? 0 : std::min(8 * kDeviation, 500.0);
    in_ranges(period / sizeof(T), u64{1} << 16U, [&](u64 begin, u64 end) {
      std::mt19937_64 random(seed + begin);
      std::normal_distribution noise(kMean, kDeviation);
      for (u64 at = begin; at < end; ++at) {
        const double value = std::max<double>(noise(random), std::numeric_limits<T>::lowest());
        reinterpret_cast<T*>(memory)[at] = static_cast<T>(std::is_integral_v<T> ? std::round(value) : value);
      }
    });
  });
  in_ranges((bytes / period) - 1, 1,
            [&](u64 /*begin*/, u64 copy) { std::memcpy(memory + (copy * period), memory, period); });
  return frames;
}

Workload jet_workload(const std::shared_ptr<const Samples>& events, const std::vector<u64>& sizes, double firing,
                      u64 pedestal) {
  const StreamInfo& stream = events->stream;
  Workload workload{events, pedestal == 0 ? "" : fmt::format("{{type: pedestal, level: {}, dtype: int16}},", pedestal)};
  for (u32 detector = 0; detector < sizes.size(); ++detector) {
    std::vector<Expected> maxima(events->frames());
    in_ranges(maxima.size(), ceil_div(u64{1} << 20U, stream.cells()), [&](u64 begin, u64 end) {
      for (u64 frame = begin; frame < end; ++frame) {
        const auto* event = reinterpret_cast<const Tower*>(events->memory.get() + (frame * stream.frame_bytes()));
        maxima[frame] = greatest_window(event, stream.axes[1].length, stream.axes[2].length, sizes[detector]);
        maxima[frame].value -= static_cast<double>(pedestal * sizes[detector] * sizes[detector]);
        maxima[frame].frame = frame;
        maxima[frame].detector = detector;
      }
    });
    std::ranges::sort(maxima, std::greater(), &Expected::value);
    const double level = maxima[static_cast<size_t>(firing * static_cast<double>(maxima.size() - 1))].value - 1;
    std::ranges::copy_if(maxima, std::back_inserter(workload.expected),
                         [&](const Expected& found) { return found.value > level; });
    workload.stages += fmt::format(
        "{{name: sums{0}, type: window_sum, input: {2}, size: {{row: {0}, column: {0}}}}},"
        "{{name: jet{0}, type: max_find, above: {1}}},",
        sizes[detector], level, pedestal == 0 ? "source" : "pedestal");
  }
  std::ranges::sort(workload.expected, {},
                    [](const Expected& found) { return std::pair(found.frame, found.detector); });
  return workload;
}

Workload spike_workload(Device& device, SampleType type, u64 bytes) {
  return type == SampleType::int16 ? spikes_of<std::int16_t>(device, type, bytes)
                                   : spikes_of<float>(device, type, bytes);
}

}  // namespace sluice::bench
