// The queue of candidates between the executor and the publisher.
#pragma once

#include <utility>

#include "sluice/pipeline/candidate.hpp"
#include "sluice/pipeline/change.hpp"
#include "sluice/pipeline/events/arrivals.hpp"
#include "sluice/pipeline/system/pool.hpp"

namespace sluice {

struct OutboxBatch : CandidateBatch {
  // Any of these comes in place of candidates.
  const Change* change = nullptr;
  std::string checkpoint;
  std::string notes;  // see SpanNotes
};

// Candidates on their way from the executor to the publisher, in batches that are allocated beforehand.
class Outbox : public Pool<OutboxBatch> {
 public:
  explicit Outbox(size_t batches = kBatches) : Pool(make_batches(batches)) { spare_.reserve(batches); }

  // Room for a candidate and its fields. Hands over a full batch on the way, and waits if the publisher has them all.
  std::pair<Candidate&, Number*> add(size_t field_count) {
    make_room_for(1, field_count);
    Candidate& candidate = open_->candidates.emplace_back();
    candidate.first_field = open_->fields.size();
    for (size_t field = 0; field < field_count; ++field) open_->fields.emplace_back();
    Number* fields = open_->fields.data() + candidate.first_field;
    claim_ahead_of(&candidate);
    claim_ahead_of(fields);
    return {candidate, fields};
  }

  void add(const Candidate& complete, std::span<const Number> values) {
    const auto [candidate, fields] = add(values.size());
    const u64 first_field = candidate.first_field;
    candidate = complete;
    candidate.first_field = first_field;
    std::ranges::copy(values, fields);
  }

  // The same for several, whose fields are known. `make(index, first_field)` gives each.
  template <class Make>
  void add_many(size_t count, std::span<const Number> fields, const Make& make) {
    make_room_for(count, fields.size());
    const size_t field_count = fields.size() / count;
    for (size_t index = 0; index < count; ++index) {
      const size_t first_field = open_->fields.size() + (index * field_count);
      claim_ahead_of(&open_->candidates.emplace_back(make(index, first_field)));
      claim_ahead_of(open_->fields.data() + first_field);
    }
    open_->fields.insert(open_->fields.end(), fields.begin(), fields.end());
  }

  // Every candidate decided before `frame` has been added. A block with none costs no batch and wakes no one.
  void decide_before(u64 frame) {
    if (open_ != nullptr) {
      open_->decided_before = frame;
      hand_over();
    }
    decided_before_.store(frame, std::memory_order_release);
  }

  // Between two blocks. The change must outlive the run.
  void announce(const Change& change) {
    OutboxBatch& batch = free_batch();
    batch.change = &change;
    commit(batch);
  }

  // Between two blocks: the executor's state, for the publisher to add the sinks' to. With no state, the notes are
  // for the latest one, and may come at any time.
  void pass_on_checkpoint(std::string state, std::string notes) {
    OutboxBatch& batch = free_batch();
    batch.checkpoint = std::move(state);
    batch.notes = std::move(notes);
    commit(batch);
  }

  // Before any candidate of that block. An arrival that finds no room is left out, which only overstates ages.
  void note(const Arrival& arrival) {
    arrivals_.push(arrival);
    if (++arrivals_noted_ % (kArrivals / 2) != 0) return;
    is_filling_with_arrivals_ = true;
    nudge();
  }

  // Of the source's numbering, before the candidates to come.
  void set_restarts(u64 restarts) { restarts_ = restarts; }
  [[nodiscard]] u64 handed_over() const { return handed_over_; }
  // That of the last candidate handed over.
  [[nodiscard]] u64 last_decision() const { return last_decision_; }

  // How long add() has waited for the publisher in all.
  [[nodiscard]] Duration time_stalled() const { return stalled_; }

  // For any thread: whether it is waiting now.
  [[nodiscard]] bool is_stalled() const { return is_stalled_; }

  // For the publisher. It holds once the batches waiting now have been taken.
  [[nodiscard]] u64 decided_before() const { return decided_before_.load(std::memory_order_acquire); }
  // For the publisher: moves the arrivals noted so far into its history.
  void take_arrivals(ArrivalHistory& history) {
    if (is_filling_with_arrivals_) is_filling_with_arrivals_ = false;
    arrivals_.consume_all([&](const Arrival& arrival) { history.add(arrival); });
  }
  [[nodiscard]] bool is_filling_with_arrivals() const { return is_filling_with_arrivals_; }

  // Makes an empty batch fit to be filled, with an eighth more for the publisher to add to. No batch stays large.
  static void make_room_in(CandidateBatch& batch) {
    if (batch.candidates.capacity() > 3 * kCandidates || batch.fields.capacity() > 3 * kFields) batch = {};
    batch.candidates.reserve(kCandidates + (kCandidates / 8));
    batch.fields.reserve(kFields + (kFields / 8));
  }

  // For a caller with no publishing thread: it takes the batches, where add() would otherwise wait for ever.
  std::function<void()> when_full;

 private:
  static constexpr size_t kArrivals = 16384;
  static constexpr size_t kBatches = 64;
  static constexpr size_t kCandidates = 8192;
  static constexpr size_t kFields = 4 * kCandidates;

  // The publisher's core had these lines last. On x86, the compiler's own prefetch would only share them with it.
  static void claim_ahead_of([[maybe_unused]] const void* place) {
#ifdef __x86_64__
    asm("prefetchw 3072(%0); prefetchw 3136(%0)" : : "r"(place));
#endif
  }

  static std::vector<OutboxBatch> make_batches(size_t count) {
    std::vector<OutboxBatch> batches(count);
    for (CandidateBatch& batch : batches) make_room_in(batch);
    return batches;
  }

  void hand_over() {
    open_->restarts = restarts_;
    handed_over_ += open_->candidates.size();
    last_decision_ = open_->candidates.back().decision_frame;
    commit(*std::exchange(open_, nullptr));
  }

  void make_room_for(size_t candidates, size_t fields) {
    if (open_ != nullptr &&
        (open_->candidates.size() + candidates > kCandidates || open_->fields.size() + fields > kFields))
      hand_over();
    if (open_ == nullptr) open_ = &free_batch();
  }

  // The one that came back last, since it may still be in a cache.
  OutboxBatch& free_batch() {
    while (OutboxBatch* batch = try_acquire()) spare_.push_back(batch);
    if (!spare_.empty()) {
      OutboxBatch& batch = *spare_.back();
      spare_.pop_back();
      return batch;
    }
    if (when_full) when_full();
    const Clock::time_point start = Clock::now();
    is_stalled_ = true;
    OutboxBatch& batch = acquire();
    is_stalled_ = false;
    stalled_ += Clock::now() - start;
    return batch;
  }

  OutboxBatch* open_ = nullptr;
  std::vector<OutboxBatch*> spare_;
  u64 restarts_ = 0;
  u64 handed_over_ = 0;
  u64 last_decision_ = 0;
  Duration stalled_{};
  u64 arrivals_noted_ = 0;
  boost::lockfree::spsc_queue<Arrival> arrivals_{kArrivals};

  std::atomic<u64> decided_before_ = 0;
  std::atomic<bool> is_stalled_ = false;
  // Apart from the queue, since a publisher that spun on that would take its cache line away for every block.
  alignas(64) std::atomic<bool> is_filling_with_arrivals_ = false;
};

}  // namespace sluice
