#include "sluice/kernels/peaks/peak_details.hpp"
#include "sluice/kernels/peaks/peak_places.hpp"
#include "sluice/pipeline/system/machine.hpp"
#include "sluice/pipeline/system/thread_pool.hpp"
#include "sluice/tools/python/native/background.hpp"
#include "sluice/tools/python/native/bindings.hpp"
#include "sluice/tools/python/native/dlpack.hpp"

namespace sluice::python {
namespace {

template <class T>
using Vector = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

constexpr u64 kFewPeaks = u64{1} << 12U;

// Writes the peaks of each row of an array on the host, counted through all rows, and returns how many there are.
u64 find_places(const BorrowedArray& rows, std::optional<double> height, bool is_flat, std::optional<double> threshold,
                std::optional<double> prominence, u64 reach, const nb::ndarray<i64, nb::ndim<1>, nb::c_contig>& room) {
  const u64 length = rows.shape.back();
  if (room.size() < rows.count() / 2) throw std::out_of_range("there is too little room for the peaks");
  const Level level = height ? level_reaching(rows.type, *height, Polarity::positive) : lowest_level(rows.type);
  auto* places = reinterpret_cast<u64*>(room.data());
  u64 found = 0;
  without_gil([&] {
    for (u64 start = 0; start < rows.count(); start += length) {
      const std::byte* row = rows.data + (start * size_of(rows.type));
      const std::span all(places + found, find_peak_places(rows.type, row, length, level, places + found));
      const u64 more = screen_peak_places(rows.type, row, length, {is_flat, threshold, prominence, reach}, all);
      for (u64& place : std::span(places + found, start == 0 ? 0 : more)) place += start;
      found += more;
    }
  });
  return found;
}

// Where the series lies. How long a peak takes is up to the data, so batches are kept quick to interrupt.
template <class Result>
void measure_in_batches(const Samples& series, PeakDetails<Result> details, std::span<const u64> peaks,
                        std::span<Result> results, const std::atomic<bool>& interrupted) {
  constexpr u64 kLargestBatch = u64{1} << 20U;
  constexpr u64 kSamplesForPeak = 64;
  constexpr auto kQuick = std::chrono::milliseconds(100);
  const std::shared_ptr<Device> device = series.gpu ? series.gpu : open_cpu();
  const std::unique_ptr<Queue> queue = device->make_queue();
  ThreadPool threads(series.gpu || peaks.size() < kFewPeaks ? 1 : usable_cores(), Wait::adaptive);
  queue->use(threads);
  const u64 largest = std::min<u64>(peaks.size(), kLargestBatch);
  const u64 least = std::min<u64>(largest, series.gpu ? u64{1} << 16U : 16);
  const Memory places = device->allocate(largest * sizeof(u64));
  const Memory measured = device->allocate(largest * sizeof(Result));
  const Memory extremes = device->allocate(Extremes::bytes(series.count(), details.reach));
  details.extremes = Extremes(*queue, details.samples, series.count(), details.reach, extremes.get());
  details.peaks = reinterpret_cast<const u64*>(places.get());
  details.results = reinterpret_cast<Result*>(measured.get());

  for (u64 first = 0, batch = least; first < peaks.size() && !interrupted;) {
    const u64 count = std::min<u64>(batch, peaks.size() - first);
    const Clock::time_point start = Clock::now();
    queue->copy(places.get(), reinterpret_cast<const std::byte*>(&peaks[first]), count * sizeof(u64));
    run_grid(*queue, {1, count, kSamplesForPeak}, details);
    queue->copy(reinterpret_cast<std::byte*>(&results[first]), measured.get(), count * sizeof(Result));
    queue->finish();
    first += count;
    batch = std::clamp(Clock::now() - start < kQuick ? 2 * batch : batch / 2, least, largest);
  }
}

// The results' bytes.
template <class Result>
nb::object measure(const BorrowedArray& series, const Vector<i64>& peaks, u64 reach, double relative_height) {
  const std::span places(reinterpret_cast<const u64*>(peaks.data()), peaks.size());
  const u64 length = series.shape.back();
  if (std::ranges::any_of(places, [&](u64 place) { return place >= series.count() || (place + 1) % length <= 1; }))
    throw std::out_of_range("a peak lies at an end of the series, or beyond");
  std::vector<u64> words(places.size() * sizeof(Result) / sizeof(u64));
  const auto work = [&](const std::atomic<bool>& interrupted) {
    measure_in_batches<Result>(series, {{series.type, series.data}, length, reach, relative_height}, places,
                               {reinterpret_cast<Result*>(words.data()), places.size()}, interrupted);
  };
  if (!places.empty())
    series.gpu || places.size() >= kFewPeaks ? run_interruptibly(work) : without_gil([&] { work(false); });
  return to_numpy(std::move(words));
}

// Whether each peak is left, once those in `order` have each displaced the others within the distance.
nb::object keep_apart(const Vector<i64>& peaks, const Vector<i64>& order, i64 distance) {
  std::vector<std::uint8_t> kept(peaks.size(), 1);
  without_gil([&] {
    const i64* places = peaks.data();
    for (const i64 peak : std::span(order.data(), order.size())) {
      if (kept.at(peak) == 0) continue;
      for (i64 other = peak - 1; other >= 0 && places[peak] - places[other] < distance; --other) kept[other] = 0;
      for (i64 other = peak + 1; other < std::ssize(kept) && places[other] - places[peak] < distance; ++other)
        kept[other] = 0;
    }
  });
  return to_numpy(std::move(kept));
}

}  // namespace

void bind_peaks(nb::module_& module) {
  module.def("find_places", find_places, nb::arg(), nb::arg().none(), nb::arg(), nb::arg().none(), nb::arg().none(),
             nb::arg(), nb::arg().noconvert());
  module.def("measure_tops",
             [](const BorrowedArray& array, const Vector<i64>& peaks) { return measure<PeakTop>(array, peaks, 0, 0); });
  module.def("measure_sides", measure<PeakSides>);
  module.def("keep_apart", keep_apart);
}

}  // namespace sluice::python
