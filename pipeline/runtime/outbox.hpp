#pragma once

#include <utility>

#include "sluice/pipeline/candidate.hpp"
#include "sluice/pipeline/runtime/pool.hpp"

namespace sluice {

// Candidates on their way from the executor to the publisher, in batches that are allocated once.
class Outbox : public Pool<CandidateBatch> {
 public:
  Outbox() : Pool(make_batches()) {}

  // Hands over a full batch on the way, and waits if the publisher has them all.
  void add(Candidate candidate, std::span<const Number> fields) {
    if (open_ != nullptr &&
        (open_->candidates.size() == kCandidates || open_->fields.size() + fields.size() > kFields)) {
      ++full_batches_ % kBatchesPerWake == 0 ? commit(*open_) : commit_quietly(*open_);
      open_ = nullptr;
    }
    if (open_ == nullptr) open_ = &acquire();
    candidate.first_field = open_->fields.size();
    open_->candidates.push_back(candidate);
    open_->fields.insert(open_->fields.end(), fields.begin(), fields.end());
  }

  // Every candidate decided before `frame` has been added. A block with none costs no batch and wakes no one.
  void decide_before(u64 frame) {
    if (open_ != nullptr) {
      open_->decided_before = frame;
      commit(*std::exchange(open_, nullptr));
    }
    decided_before_.store(frame, std::memory_order_release);
  }

  // For the publisher. It holds once the batches waiting now have been taken.
  [[nodiscard]] u64 decided_before() const { return decided_before_.load(std::memory_order_acquire); }

 private:
  static constexpr size_t kBatches = 256;
  static constexpr size_t kBatchesPerWake = 32;
  static constexpr size_t kCandidates = 256;
  static constexpr size_t kFields = 4 * kCandidates;

  static std::vector<CandidateBatch> make_batches() {
    std::vector<CandidateBatch> batches(kBatches);
    for (CandidateBatch& batch : batches) {
      batch.candidates.reserve(kCandidates);
      batch.fields.reserve(kFields);
    }
    return batches;
  }

  CandidateBatch* open_ = nullptr;
  u64 full_batches_ = 0;
  std::atomic<u64> decided_before_ = 0;
};

}  // namespace sluice
