// How the five searches hand in their results, in whatever order their threads run.
#pragma once

#include <array>
#include <cstring>
#include <limits>

#include "sluice/kernels/base/level.hpp"
#include "sluice/kernels/device/atomics.hpp"

namespace sluice {

enum class SignalKind : std::uint8_t { spike, autocorr, gaussian, pulse, triplet };
inline constexpr size_t kSignalKinds = 5;

// The searches of one chirp and length report in this order.
enum class ReportPass : std::uint8_t { spectra, gaussians, segments };

// A place in the order of reports is one number: the pair, the pass, the item of that pass, and a rank within it.
struct ReportOrder {
  static constexpr u32 kRankBits = 14;
  static constexpr u32 kItemBits = 24;
  static constexpr u32 kPairShift = kRankBits + kItemBits + 2;
  static constexpr u64 kMostPairs = (u64{1} << (64 - kPairShift)) - 1;
  static constexpr u32 kLastRank = (1U << kRankBits) - 1;

  SLUICE_HOST_DEVICE static u64 of(u64 pair, ReportPass pass, u64 item, u64 rank = 0) {
    return (pair << kPairShift) | (static_cast<u64>(pass) << (kRankBits + kItemBits)) | (item << kRankBits) | rank;
  }
  SLUICE_HOST_DEVICE static u64 pair_of(u64 order) { return order >> kPairShift; }
  SLUICE_HOST_DEVICE static u32 item_of(u64 order) { return (order >> kRankBits) & ((1U << kItemBits) - 1); }
};

inline constexpr float kNoScore = -std::numeric_limits<float>::infinity();

// A contender for the best signal of its kind.
struct Standing {
  float score = kNoScore;
  u64 order = 0;

  [[nodiscard]] SLUICE_HOST_DEVICE bool beats(const Standing& other) const {
    return score > other.score || (score == other.score && order < other.order);
  }
};

struct Finding {
  Standing standing{};
  SignalKind kind{};
  bool reported = false;
  u32 bin = 0;     // or an autocorrelation's lag
  u32 place = 0;   // the spectrum, or a Gaussian's position, at which it or its segment begins
  u32 detail = 0;  // a triplet's length in spectra, or a pulse's trial
  float peak = 0;
  float mean = 1;
  float threshold = 0;  // a pulse's
  float chisqr = 0;     // these three are a Gaussian's
  float null_chisqr = 0;
  float max_power = 0;
};

// What earlier steps have settled, so that kernels hand in little else.
struct Sieve {
  u64 cutoff = kUnbounded;  // the list is full of signals up to this order
  std::array<Standing, kSignalKinds> best;
  u64 first_gaussian_candidate = kUnbounded;
  u64 first_gaussian_report = kUnbounded;
};

// What the kernels of one step share.
struct Ledger {
  u64 count = 0;  // of findings, with those that had no room
  u64 first_gaussian_candidate = kUnbounded;
  std::array<u64, kSignalKinds> best_keys{};  // of the highest scores yet
};

struct Desk {
  Sieve sieve;
  Ledger* ledger = nullptr;
  Finding* findings = nullptr;
  u64 capacity = 0;

  [[nodiscard]] SLUICE_HOST_DEVICE float best_score(SignalKind kind) const {
    return from_key<float>(peek(&ledger->best_keys[static_cast<size_t>(kind)]));
  }

  // If so, it must be handed in: others now have its score to beat.
  [[nodiscard]] SLUICE_HOST_DEVICE bool wants(SignalKind kind, const Standing& standing, bool reported) const {
    if (standing.order >= sieve.cutoff) return false;
    const auto index = static_cast<size_t>(kind);
    if (!standing.beats(sieve.best[index])) return reported;
    const u64 key = to_key(standing.score);
    return raise_to(&ledger->best_keys[index], key) <= key || reported;
  }

  SLUICE_HOST_DEVICE void hand_in(const Finding& finding) const {
    const u64 slot = count_up(&ledger->count);
    if (slot < capacity) findings[slot] = finding;
  }

  SLUICE_HOST_DEVICE void offer(const Finding& finding) const {
    if (wants(finding.kind, finding.standing, finding.reported)) hand_in(finding);
  }
};

// Carries a step's pairs to the device, and its findings back.
struct CopyWords {
  const u64* from;
  u64* to;

  template <u32 Lanes>
  SLUICE_HOST_DEVICE void run(u64 /*row*/, u64 first) const {
#ifdef __CUDA_ARCH__
    to[first] = from[first];
#else
    std::memcpy(to + first, from + first, Lanes * sizeof(u64));
#endif
  }
};

}  // namespace sluice
