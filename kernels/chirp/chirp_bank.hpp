// Dechirps a span at many rates, takes its spectra at many lengths, and searches them, all on one device.
#pragma once

#include <map>

#include "sluice/kernels/chirp/gaussians.hpp"
#include "sluice/kernels/chirp/segment_search.hpp"
#include "sluice/kernels/chirp/strongest.hpp"
#include "sluice/kernels/spectrum/fft.hpp"

namespace sluice {

// What is looked for at one FFT length.
struct LengthTests {
  u32 length = 0;
  u64 pairs = 0;  // in the schedule
  std::optional<PeakTest> spikes;
  std::optional<PeakTest> autocorrelations;
  std::optional<GaussianTest> gaussians;
  SegmentShape segments;
  std::optional<TripletTest> triplets;
  std::optional<double> pulse_threshold;
};

// One series of a span of complex samples.
struct ChirpSeries {
  AnySamples samples;
  u64 index = 0;
  u64 count = 1;  // of series in a frame
  bool inverted = false;
};

struct ChirpMemory {
  std::byte* scratch;
  const std::byte* constants;
  std::span<std::byte> page;  // in host memory
};

// What a step leaves in the page.
struct ChirpResults {
  std::span<const Finding> findings;
  bool complete;  // else some had no room
  u64 first_gaussian_candidate;
};

class ChirpBank : Immovable {
 public:
  // Throws a std::runtime_error if an FFT cannot be planned.
  ChirpBank(u32 span, std::span<const LengthTests> lengths, u64 most_signals, bool on_gpu);

  [[nodiscard]] u64 scratch_bytes() const;
  // After that, for each thread of the queue's crew, or once on a GPU.
  [[nodiscard]] u64 worker_bytes() const { return worker_bytes_; }
  [[nodiscard]] u64 page_bytes() const;
  [[nodiscard]] std::span<const std::byte> constants() const { return constants_; }
  // The pairs that make a step of a tenth of a second or so.
  [[nodiscard]] u64 step_pairs(u64 threads) const;

  void load(const Queue& queue, const ChirpSeries& series, std::byte* scratch) const;
  // Searches the loaded series. The results are in the page once the queue has done its work.
  void search(const Queue& queue, std::span<const ChirpPair> pairs, const Sieve& sieve,
              const ChirpMemory& memory) const;
  [[nodiscard]] ChirpResults results_in(std::span<const std::byte> page) const;

 private:
  struct Length {
    std::unique_ptr<Fft> fft;
    u32 chunk = 0;  // the samples of a pair that go through the FFT together
    std::vector<std::unique_ptr<PowerSearch>> of_each_spectrum;
    std::vector<std::unique_ptr<PowerSearch>> through_time;
  };
  struct Page;
  struct Shared;
  struct Batch;

  void add_length(const LengthTests& tests, u64 all_pairs);
  [[nodiscard]] u64 powers_bytes(u32 length) const;
  void search_batch(const Batch& batch, const Shared& shared) const;

  u32 span_;
  bool on_gpu_;
  u64 batch_pairs_;
  u64 most_step_pairs_;
  u64 capacity_;
  u64 worker_bytes_ = 0;
  std::map<u32, Length> lengths_;
  std::vector<std::byte> constants_;
};

}  // namespace sluice
