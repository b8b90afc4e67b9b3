// A worker that runs the whole pipeline on an input of its own, and sends the collector its candidates.
#pragma once

#include <boost/lockfree/spsc_queue.hpp>

#include "sluice/tools/common/service.hpp"
#include "sluice/tools/farm/mpi_transport.hpp"

namespace sluice::farm {

// Gathers candidates on the publishing thread, and on the executor's how far they are complete.
class Uplink final : public Sink, public FrameTap {
 public:
  Uplink(const Job& job, const Plan& plan) {
    for (const u32 number : job.stages_to_relay) stages_read_.push_back(&plan.numbered(number) - plan.stages.data());
  }

  void declare(Parameters& /*parameters*/) override {}
  void plan(Checker& /*check*/) override {}
  void open(const Catalog& /*catalog*/, Control& /*control*/) override {}
  void finish(u64 /*decided_before*/) override {}
  [[nodiscard]] SinkReport report() const override { return {}; }

  [[nodiscard]] FrameTap* frame_tap() override { return this; }

  void note_lane(const OrderedStages& stages) override {
    for (const NanFrames& frames : stages.nan_frames()) {
      while (!nans_.push(frames)) std::this_thread::yield();
    }
  }

  void tap(const TappedBlock& tapped) override {
    Mark mark{{Step::Kind::frames, {tapped.restarts, tapped.block.first}, tapped.block.frames},
              tapped.candidates,
              tapped.block.arrival};
    for (const size_t index : stages_read_)
      mark.held_since = std::min(mark.held_since, tapped.stages->held_since(index));
    while (!marks_.push(mark)) std::this_thread::yield();
  }

  void write(const CandidateBatch& batch) override {
    std::unique_lock lock(mutex_);
    credited_.wait(lock, [&] { return written_ < credit_; });
    written_ += batch.candidates.size();
    batches_.push_back(batch);
  }

  // On the sending thread: lets write() go on until it has taken so many candidates in all.
  void give_credit(u64 candidates) {
    const std::scoped_lock lock(mutex_);
    credit_ = std::max(credit_, candidates);
    credited_.notify_one();
  }

  // On the sending thread.
  Update take_update() {
    Update update;
    std::unique_lock lock(mutex_);
    update.batches.swap(batches_);
    const u64 written = written_;
    lock.unlock();
    marks_.consume_all([&](const Mark& mark) { add_waiting(mark); });
    nans_.consume_all([&](const NanFrames& frames) { update.nans.push_back(frames); });
    for (; !waiting_.empty() && waiting_.front().candidates <= written; waiting_.pop_front()) {
      if (update.searched.empty()) update.age = Clock::now() - waiting_.front().arrival;
      update.searched.push_back(waiting_.front().step);
      update.held_since = waiting_.front().held_since;
    }
    return update;
  }

 private:
  struct Mark {
    Step step;
    u64 candidates = 0;  // handed over by its end
    Clock::time_point arrival;
    u64 held_since = kUnbounded;
  };

  void add_waiting(Mark mark) {
    const Mark* last = waiting_.empty() ? nullptr : &waiting_.back();
    if (last != nullptr && last->candidates == mark.candidates && last->step.end_position() == mark.step.first) {
      mark.step = {Step::Kind::frames, last->step.first, last->step.frames + mark.step.frames};
      mark.arrival = last->arrival;
      waiting_.pop_back();
    }
    waiting_.push_back(mark);
  }

  static constexpr size_t kMostMarks = 65536;

  std::vector<size_t> stages_read_;
  boost::lockfree::spsc_queue<Mark> marks_{kMostMarks};
  boost::lockfree::spsc_queue<NanFrames> nans_{kMostMarks};
  std::deque<Mark> waiting_;  // for their candidates
  std::mutex mutex_;
  std::condition_variable credited_;
  std::vector<CandidateBatch> batches_;
  u64 written_ = 0;
  u64 credit_ = 0;
};

class OwnInputWorker {
 public:
  OwnInputWorker(MpiTransport& transport, const Job& job, Plan& plan)
      : transport_(transport),
        uplink_(static_cast<Uplink&>(*plan.sinks.emplace_back(std::make_unique<Uplink>(job, plan)))),
        report_period_(std::min<Duration>(plan.farm.wait / 4, std::chrono::milliseconds(500))),
        run_(Run::prepare(
            plan, {.warn = std::bind_front(&MpiTransport::send, &transport, kCollectorRank, Subject::warning)})),
        services_(start_services(*run_)) {}

  // The first credit says that the collector's sinks are ready.
  void work() {
    const Message first = transport_.for_worker().take();
    if (first.subject != Subject::credit) return;
    obey(first);
    std::jthread sender([this](const std::stop_token& stop) { keep_sending(stop); });
    const Report report = run_->execute();
    services_.clear();
    sender = {};
    send(report);
  }

 private:
  void obey(const Message& message) {
    uplink_.give_credit(message.subject == Subject::credit ? unpack<u64>(message.body) : kUnbounded);
    if (message.subject == Subject::end_job) run_->stop();
    has_ended_ = message.subject == Subject::end_job;
  }

  void keep_sending(const std::stop_token& stop) {
    constexpr Duration kSendingPeriod = std::chrono::microseconds(500);
    for (Clock::time_point report_due; !stop.stop_requested();) {
      // What follows the end of the job is not for this task.
      if (has_ended_) {
        std::this_thread::sleep_for(kSendingPeriod);
      } else if (const std::optional<Message> message = transport_.for_worker().take(kSendingPeriod)) {
        obey(*message);
      }
      std::optional<Report> report;
      if (Clock::now() >= report_due) {
        report = run_->report();
        report->state = RunState::running;  // only the last may say that it has ended
        report_due = Clock::now() + report_period_;
      }
      send(std::move(report));
    }
  }

  void send(std::optional<Report> report) {
    Update update = uplink_.take_update();
    update.report = std::move(report);
    if (update.report) std::erase_if(update.report->sinks, [](const SinkReport& sink) { return sink.type.empty(); });
    if (update.report || !update.batches.empty() || !update.searched.empty() || !update.nans.empty())
      transport_.send(kCollectorRank, Subject::update, pack(update));
  }

  MpiTransport& transport_;
  Uplink& uplink_;
  Duration report_period_;
  std::unique_ptr<Run> run_;
  std::vector<std::unique_ptr<Service>> services_;
  bool has_ended_ = false;
};

}  // namespace sluice::farm
