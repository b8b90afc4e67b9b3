#include "sluice/tools/bench/workload.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <random>

#include "sluice/pipeline/system/machine.hpp"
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
    if (*greatest > best.value) best = {0, (top * columns) + static_cast<u64>(greatest - sums.begin()), *greatest};
  }
  return best;
}

}  // namespace

std::shared_ptr<const Samples> make_events(Device& device, u64 rows, u64 columns, u64 bytes) {
  StreamInfo stream = StreamInfo::of_shape(SampleType::uint16, {rows, columns},
                                           std::max<u64>(bytes / (rows * columns * sizeof(Tower)), 2));
  stream.axes[2].wraps = true;
  auto events =
      std::make_shared<Samples>(Samples{stream, device.allocate_shared(stream.frames() * stream.frame_bytes())});
  in_ranges(stream.frames() * stream.cells(), u64{1} << 20U, [&](u64 begin, u64 end) {
    std::mt19937_64 random(begin);
    for (u64 at = begin, bits = 0; at < end; ++at) {
      bits = at % 4 == 0 ? random() : bits >> 16U;
      reinterpret_cast<Tower*>(events->memory.get())[at] = static_cast<Tower>(bits % 1024);
    }
  });
  return events;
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
                      u64 pedestal, const std::string& more_keys) {
  const StreamInfo& stream = events->stream;
  Workload workload{events,
                    pedestal == 0 ? "" : fmt::format("{{type: pedestal, level: {}, {}}},", pedestal, more_keys)};
  for (const u64 size : sizes) {
    std::vector<Expected> maxima(events->frames());
    in_ranges(maxima.size(), ceil_div(u64{1} << 20U, stream.cells()), [&](u64 begin, u64 end) {
      for (u64 frame = begin; frame < end; ++frame) {
        const auto* event = reinterpret_cast<const Tower*>(events->memory.get() + (frame * stream.frame_bytes()));
        maxima[frame] = greatest_window(event, stream.axes[1].length, stream.axes[2].length, size);
        maxima[frame].value -= static_cast<i64>(pedestal * size * size);
        maxima[frame].frame = frame;
      }
    });
    std::ranges::sort(maxima, std::greater(), &Expected::value);
    const i64 level = maxima[static_cast<size_t>(firing * static_cast<double>(maxima.size() - 1))].value - 1;
    std::ranges::copy_if(maxima, std::back_inserter(workload.expected),
                         [&](const Expected& found) { return found.value > level; });
    workload.stages += fmt::format(
        "{{name: sums{0}, type: window_sum, input: {2}, size: {{row: {0}, column: {0}}}}},"
        "{{name: jet{0}, type: max_find, above: {1}}},",
        size, level, pedestal == 0 ? "source" : "pedestal");
  }
  std::ranges::stable_sort(workload.expected, {}, &Expected::frame);
  return workload;
}

}  // namespace sluice::bench
