// Copies of the latest candidates, for the page to list and to mark in its picture.
#pragma once

#include <boost/lockfree/spsc_queue.hpp>
#include <deque>
#include <mutex>

#include "sluice/pipeline/control/run.hpp"

namespace sluice {

// A candidate that has left its batch.
struct ShownCandidate {
  Candidate candidate;
  std::chrono::system_clock::time_point when;
  std::optional<Duration> age;
  std::vector<Number> fields;
};

// The latest candidates. Of a flood it keeps a sample.
class RecentCandidates {
 public:
  explicit RecentCandidates(const Catalog& catalog) : catalog_(catalog) {}

  // On the publishing thread. It neither locks nor allocates.
  void offer(const CandidateBatch& batch, const Run& run) {
    const size_t count = std::min({batch.candidates.size(), kMostOfBatch, arrived_.write_available()});
    if (count == 0) return;
    const auto now = std::chrono::system_clock::now();
    for (const Candidate& candidate : std::span(batch.candidates).last(count)) {
      const size_t fields = catalog_[candidate.stage].fields.size();
      if (arrived_fields_.write_available() < fields) return;
      arrived_fields_.push(batch.fields.data() + candidate.first_field, fields);
      arrived_.push({candidate, now, run.age_of(candidate)});
    }
  }

  // Up to `most`, oldest first. It also makes room for more.
  std::vector<ShownCandidate> latest(size_t most = kMost) {
    const std::scoped_lock lock(readers_);
    for (size_t waiting = arrived_.read_available(); waiting > 0; --waiting) {
      ShownCandidate& shown = kept_.emplace_back();
      arrived_.pop(shown);
      shown.candidate.first_field = 0;
      shown.fields.resize(catalog_[shown.candidate.stage].fields.size());
      arrived_fields_.pop(shown.fields.data(), shown.fields.size());
      if (kept_.size() > kMost) kept_.pop_front();
    }
    return {kept_.end() - static_cast<i64>(std::min(most, kept_.size())), kept_.end()};
  }

 private:
  static constexpr size_t kMost = 1024;
  static constexpr size_t kMostOfBatch = 128;

  const Catalog& catalog_;
  boost::lockfree::spsc_queue<ShownCandidate> arrived_{kMost};  // without their fields
  boost::lockfree::spsc_queue<Number> arrived_fields_{kMost * 16};
  std::mutex readers_;
  std::deque<ShownCandidate> kept_;
};

}  // namespace sluice
