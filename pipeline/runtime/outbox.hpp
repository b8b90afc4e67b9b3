#pragma once

#include <utility>

#include "sluice/pipeline/candidate.hpp"
#include "sluice/pipeline/runtime/pool.hpp"

namespace sluice {

// Candidates on their way from the executor to the publisher, in batches that are allocated once.
class Outbox : public Pool<CandidateBatch> {
 public:
  Outbox() : Pool(make_batches()) {}

  // Room for a candidate and its fields. Hands over a full batch on the way, and waits if the publisher has them all.
  std::pair<Candidate&, Number*> add(size_t field_count) {
    if (open_ != nullptr && (open_->candidates.size() == kCandidates || open_->fields.size() + field_count > kFields)) {
      commit(*std::exchange(open_, nullptr));
    }
    if (open_ == nullptr) open_batch();
    Candidate& candidate = open_->candidates.emplace_back();
    candidate.first_field = open_->fields.size();
    for (size_t field = 0; field < field_count; ++field) open_->fields.emplace_back();
    Number* fields = open_->fields.data() + candidate.first_field;
    // Fetched for writing: the publisher's core had these lines last.
    __builtin_prefetch(reinterpret_cast<std::byte*>(&candidate) + kPrefetchBytes, 1);
    __builtin_prefetch(reinterpret_cast<std::byte*>(fields) + kPrefetchBytes, 1);
    return {candidate, fields};
  }

  // Every candidate decided before `frame` has been added. A block with none costs no batch and wakes no one.
  void decide_before(u64 frame) {
    if (open_ != nullptr) {
      open_->decided_before = frame;
      commit(*std::exchange(open_, nullptr));
    }
    decided_before_.store(frame, std::memory_order_release);
  }

  // How long add() has waited for the publisher in all.
  [[nodiscard]] Duration time_stalled() const { return stalled_; }

  // For the publisher. It holds once the batches waiting now have been taken.
  [[nodiscard]] u64 decided_before() const { return decided_before_.load(std::memory_order_acquire); }

 private:
  static constexpr size_t kBatches = 64;
  static constexpr size_t kPrefetchBytes = 1024;
  static constexpr size_t kCandidates = 8192;
  static constexpr size_t kFields = 4 * kCandidates;

  static std::vector<CandidateBatch> make_batches() {
    std::vector<CandidateBatch> batches(kBatches);
    for (CandidateBatch& batch : batches) {
      batch.candidates.reserve(kCandidates);
      batch.fields.reserve(kFields);
    }
    return batches;
  }

  void open_batch() {
    open_ = try_acquire();
    if (open_ != nullptr) return;
    const Clock::time_point start = Clock::now();
    open_ = &acquire();
    stalled_ += Clock::now() - start;
  }

  CandidateBatch* open_ = nullptr;
  Duration stalled_{};

  std::atomic<u64> decided_before_ = 0;
};

}  // namespace sluice
