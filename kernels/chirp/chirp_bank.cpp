#include "sluice/kernels/chirp/chirp_bank.hpp"

#include <numbers>
#include <tuple>

#include "sluice/kernels/chirp/autocorrelations.hpp"
#include "sluice/kernels/chirp/dechirp.hpp"
#include "sluice/kernels/chirp/spikes.hpp"
#include "sluice/kernels/device/grid_cpu.hpp"

namespace sluice {
namespace {

// On a GPU. Batches this large keep the host from spending its time on launches.
constexpr u64 kBatchSamples = u64{1} << 26U;
constexpr u64 kGpuStepSamples = u64{1} << 31U;
constexpr u64 kFftBatchesInStep = 16;  // of one length; the last is partly wasted
// On the CPU, where a thread takes one pair at a time.
constexpr u64 kChunkSamples = u64{1} << 14U;  // stays in the cache
constexpr u64 kThreadStepSamples = u64{1} << 24U;

constexpr u64 kMostStepPairs = 4096;
constexpr u64 kSpareFindings = 4096;

ChirpPair with_bend(ChirpPair pair) {
  const double angle = -2 * std::numbers::pi * pair.turns * (2 * Strands::kAcross * Strands::kAcross);
  pair.bend_cosine = static_cast<float>(std::cos(angle));
  pair.bend_sine = static_cast<float>(std::sin(angle));
  return pair;
}

void carry(const Queue& queue, const std::byte* from, std::byte* to, u64 bytes) {
  run_grid(queue, {1, bytes / sizeof(u64)}, CopyWords{reinterpret_cast<const u64*>(from), reinterpret_cast<u64*>(to)});
}

}  // namespace

// The same on the host and the device.
struct ChirpBank::Page {
  Page(const ChirpBank& bank, Carver& memory)
      : pairs(memory.take<ChirpPair>(bank.most_step_pairs_)),
        ledger(memory.take<Ledger>(1)),
        findings(memory.take<Finding>(bank.capacity_)) {}

  ChirpPair* pairs;
  Ledger* ledger;
  Finding* findings;
};

struct ChirpBank::Shared {
  Shared(const ChirpBank& bank, Carver&& memory)
      : page(bank, memory),
        reals(memory.take<float>(bank.span_)),
        imaginaries(memory.take<float>(bank.span_)),
        bytes(memory.used()) {}

  Page page;
  float* reals;
  float* imaginaries;
  u64 bytes;
};

// Pairs of one length.
struct ChirpBank::Batch {
  const Queue& queue;
  std::span<const ChirpPair> pairs;  // on the host
  const ChirpPair* device_pairs;
  const Desk& desk;
  std::byte* scratch;
  const std::byte* constants;
};

ChirpBank::ChirpBank(u32 span, std::span<const LengthTests> lengths, u64 most_signals, bool on_gpu)
    : span_(span), on_gpu_(on_gpu), capacity_((2 * most_signals) + kSpareFindings) {
  u64 all_pairs = 0;
  u64 most_of_a_length = 1;
  for (const LengthTests& tests : lengths) {
    all_pairs += tests.pairs;
    most_of_a_length = std::max(most_of_a_length, tests.pairs);
  }
  most_step_pairs_ = std::clamp<u64>(all_pairs, 1, std::min(kGpuStepSamples / span, kMostStepPairs));
  batch_pairs_ = on_gpu ? std::min({kBatchSamples / span, most_of_a_length, most_step_pairs_}) : 1;
  for (const LengthTests& tests : lengths) add_length(tests, all_pairs);
}

void ChirpBank::add_length(const LengthTests& tests, u64 all_pairs) {
  const u32 length = tests.length;
  const u64 in_step = tests.pairs * most_step_pairs_ / all_pairs;
  const u64 fft_samples = span_ * std::clamp<u64>(std::bit_floor(in_step / kFftBatchesInStep), 1, batch_pairs_);
  Length& added = lengths_[length];
  added.fft = plan_fft({SampleType::float32, true, length, fft_samples}, on_gpu_);
  added.chunk = on_gpu_ ? span_ : static_cast<u32>(std::clamp<u64>(kChunkSamples, length, span_));
  if (tests.spikes) added.of_each_spectrum.push_back(std::make_unique<SpikeSearch>(length, *tests.spikes));
  if (tests.autocorrelations)
    added.of_each_spectrum.push_back(std::make_unique<AutocorrelationSearch>(
        length, *tests.autocorrelations, plan_fft({SampleType::float32, true, length / 2, fft_samples / 2}, on_gpu_),
        constants_));
  if (tests.gaussians)
    added.through_time.push_back(
        std::make_unique<GaussianSearch>(length, span_ / length, *tests.gaussians, constants_));
  if (tests.triplets || tests.pulse_threshold)
    added.through_time.push_back(
        std::make_unique<SegmentSearch>(length, tests.segments, tests.triplets, tests.pulse_threshold, constants_));

  // The FFT and the searches take turns with the memory after the powers.
  const u64 chunk_rows = batch_pairs_ * added.chunk / length;
  Carver for_fft;
  const FftRows<float> rows(*added.fft, chunk_rows, for_fft);
  u64 most = for_fft.used();
  for (const auto& search : added.of_each_spectrum) most = std::max(most, search->scratch_bytes(chunk_rows));
  for (const auto& search : added.through_time)
    most = std::max(most, search->scratch_bytes(batch_pairs_ * span_ / length));
  worker_bytes_ = std::max(worker_bytes_, powers_bytes(length) + padded(most));
}

u64 ChirpBank::powers_bytes(u32 length) const {
  return padded(batch_pairs_ * (span_ / length) * pitch_of_powers(length) * sizeof(float));
}

u64 ChirpBank::scratch_bytes() const {
  return Shared(*this, Carver()).bytes;
}

u64 ChirpBank::page_bytes() const {
  Carver memory;
  const Page page(*this, memory);
  return memory.used();
}

u64 ChirpBank::step_pairs(u64 threads) const {
  return on_gpu_ ? most_step_pairs_ : std::min(threads * (kThreadStepSamples / span_), most_step_pairs_);
}

void ChirpBank::load(const Queue& queue, const ChirpSeries& series, std::byte* scratch) const {
  const Shared shared(*this, Carver(scratch));
  run_grid(queue, {1, span_},
           SplitSeries{series.samples, series.index, series.count, series.inverted, shared.reals, shared.imaginaries});
}

void ChirpBank::search(const Queue& queue, std::span<const ChirpPair> pairs, const Sieve& sieve,
                       const ChirpMemory& memory) const {
  Carver host_memory(memory.page.data());
  const Page page(*this, host_memory);
  const std::span sorted(page.pairs, pairs.size());
  std::ranges::transform(pairs, sorted.begin(), with_bend);
  // Short lengths come first since their folds take longest, and a thread that began one last would end late.
  std::ranges::sort(sorted, {},
                    [](const ChirpPair& pair) { return std::tuple(pair.length, !pair.has_pulses, pair.number); });
  *page.ledger = {};
  std::ranges::transform(sieve.best, page.ledger->best_keys.begin(),
                         [](const Standing& best) { return to_key(best.score); });
  const auto uploaded = static_cast<u64>(reinterpret_cast<std::byte*>(page.findings) - memory.page.data());
  carry(queue, memory.page.data(), memory.scratch, uploaded);

  const Shared shared(*this, Carver(memory.scratch));
  const Desk desk{sieve, shared.page.ledger, shared.page.findings, capacity_};
  const auto search_some = [&](u64 first, u64 count, u64 worker) {
    search_batch({queue, sorted.subspan(first, count), shared.page.pairs + first, desk,
                  memory.scratch + shared.bytes + (worker * worker_bytes_), memory.constants},
                 shared);
  };
  if (on_gpu_) {
    for (u64 first = 0, end = 0; first < sorted.size(); first = end) {
      while (end < std::min(first + batch_pairs_, sorted.size()) && sorted[end].length == sorted[first].length) ++end;
      search_some(first, end - first, 0);
    }
  } else {
    queue.crew().share_out(sorted.size(), [&](u64 pair, u64 worker) { search_some(pair, 1, worker); });
  }
  carry(queue, memory.scratch, memory.page.data(), host_memory.used());
}

void ChirpBank::search_batch(const Batch& batch, const Shared& shared) const {
  const u32 length = batch.pairs[0].length;
  const Length& plan = lengths_.at(length);
  const auto count = static_cast<u32>(batch.pairs.size());
  const u32 pitch = pitch_of_powers(length);
  auto* powers = reinterpret_cast<float*>(batch.scratch);
  PowerJob job{batch.queue,
               {powers, batch.device_pairs, length, pitch, span_ / length, 0, count * (plan.chunk / length)},
               static_cast<u64>(std::ranges::count_if(batch.pairs, &ChirpPair::has_pulses)),
               batch.desk,
               batch.scratch + powers_bytes(length),
               batch.constants};
  Carver scratch(job.scratch);
  const FftRows<float> rows(*plan.fft, job.powers.rows, scratch);
  const Strands strands(plan.chunk, Dechirp::kMostTerms);
  for (u32 first = 0; first < span_; first += plan.chunk) {
    run_grid(batch.queue, {count, strands.count, strands.terms},
             Dechirp{shared.reals, shared.imaginaries, batch.device_pairs, first, strands, rows.input()});
    rows.transform(batch.queue);
    job.powers.first_row = first / length;
    // Powers that are not needed later go where the last chunk's were, which is still in the cache.
    float* place = plan.through_time.empty() ? powers : powers + (u64{job.powers.first_row} * pitch);
    run_grid(batch.queue, {1, u64{count} * plan.chunk / kQuad, kQuad},
             SquareBins{&rows.output()->first, static_cast<u32>(std::countr_zero(length)), pitch - length, place});
    job.powers.values = place;
    for (const auto& search : plan.of_each_spectrum) search->run(job);
  }
  job.powers = {powers, batch.device_pairs, length, pitch, span_ / length, 0, count * (span_ / length)};
  for (const auto& search : plan.through_time) search->run(job);
}

ChirpResults ChirpBank::results_in(std::span<const std::byte> page) const {
  Carver memory(const_cast<std::byte*>(page.data()));
  const Page parts(*this, memory);
  const Ledger& ledger = *parts.ledger;
  return {
      {parts.findings, std::min(ledger.count, capacity_)}, ledger.count <= capacity_, ledger.first_gaussian_candidate};
}

}  // namespace sluice
