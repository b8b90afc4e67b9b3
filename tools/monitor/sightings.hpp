#pragma once

#include <boost/lockfree/spsc_queue.hpp>
#include <deque>
#include <mutex>

#include "sluice/pipeline/control/run.hpp"

namespace sluice {

// A candidate that has left its batch.
struct Sighting {
  Candidate candidate;
  std::chrono::system_clock::time_point when;
  std::optional<Duration> age;
  std::vector<Number> fields;
};

// The latest candidates. Of a flood it keeps a sample.
class Sightings {
 public:
  explicit Sightings(const Catalog& catalog) : catalog_(catalog) {}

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
  std::vector<Sighting> latest(size_t most = kMost) {
    const std::scoped_lock lock(readers_);
    for (size_t waiting = arrived_.read_available(); waiting > 0; --waiting) {
      Sighting& sighting = kept_.emplace_back();
      arrived_.pop(sighting);
      sighting.candidate.first_field = 0;
      sighting.fields.resize(catalog_[sighting.candidate.stage].fields.size());
      arrived_fields_.pop(sighting.fields.data(), sighting.fields.size());
      if (kept_.size() > kMost) kept_.pop_front();
    }
    return {kept_.end() - static_cast<i64>(std::min(most, kept_.size())), kept_.end()};
  }

 private:
  static constexpr size_t kMost = 1024;
  static constexpr size_t kMostOfBatch = 128;

  const Catalog& catalog_;
  boost::lockfree::spsc_queue<Sighting> arrived_{kMost};  // without their fields
  boost::lockfree::spsc_queue<Number> arrived_fields_{kMost * 16};
  std::mutex readers_;
  std::deque<Sighting> kept_;
};

}  // namespace sluice
