// A worker that runs the whole pipeline on an input of its own, and sends the collector its candidates.
#include <boost/lockfree/spsc_queue.hpp>

#include "sluice/tools/common/service.hpp"
#include "sluice/tools/farm/worker_task.hpp"

namespace sluice::farm {
namespace {

// Gathers candidates on the publishing thread, and on the executor's how far they are complete.
class Uplink final : public Sink, public FrameTap {
 public:
  explicit Uplink(std::vector<size_t> stages_read) : stages_read_(std::move(stages_read)) {}

  void declare(Parameters& /*parameters*/) override {}
  void plan(Checker& /*check*/) override {}
  void open(const Catalog& /*catalog*/, Control& /*control*/) override {}
  void finish(u64 /*decided_before*/) override {}
  [[nodiscard]] SinkReport report() const override { return {}; }

  [[nodiscard]] FrameTap* frame_tap() override { return this; }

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
  News take_news() {
    News news;
    std::unique_lock lock(mutex_);
    news.batches.swap(batches_);
    const u64 written = written_;
    lock.unlock();
    marks_.consume_all([&](const Mark& mark) { add_waiting(mark); });
    for (; !waiting_.empty() && waiting_.front().candidates <= written; waiting_.pop_front()) {
      if (news.searched.empty()) news.age = Clock::now() - waiting_.front().arrival;
      news.searched.push_back(waiting_.front().step);
      news.held_since = waiting_.front().held_since;
    }
    return news;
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
    if (last != nullptr && last->candidates == mark.candidates &&
        Position{last->step.first.restarts, last->step.end()} == mark.step.first) {
      mark.step = {Step::Kind::frames, last->step.first, last->step.frames + mark.step.frames};
      mark.arrival = last->arrival;
      waiting_.pop_back();
    }
    waiting_.push_back(mark);
  }

  static constexpr size_t kMostMarks = 65536;

  std::vector<size_t> stages_read_;
  boost::lockfree::spsc_queue<Mark> marks_{kMostMarks};
  std::deque<Mark> waiting_;  // for their candidates
  std::mutex mutex_;
  std::condition_variable credited_;
  std::vector<CandidateBatch> batches_;
  u64 written_ = 0;
  u64 credit_ = 0;
};

Uplink& add_uplink(const Job& job, Plan& plan) {
  std::vector<size_t> stages_read;
  for (const u32 number : job.stages_to_relay) stages_read.push_back(&plan.numbered(number) - plan.stages.data());
  return static_cast<Uplink&>(*plan.sinks.emplace_back(std::make_unique<Uplink>(std::move(stages_read))));
}

class OwnInput final : public WorkerTask {
 public:
  OwnInput(MpiTransport& transport, const Job& job, Plan& plan)
      : transport_(transport),
        uplink_(add_uplink(job, plan)),
        report_period_(std::min<Duration>(plan.farm.wait / 4, std::chrono::milliseconds(500))),
        run_(plan,
             {.warn = [&transport](
                          std::string text) { transport.send(kCollectorRank, Subject::warning, std::move(text)); }}),
        services_(start_services(run_)) {}

  // The first credit says that the collector's sinks are ready.
  void work() override {
    const Message first = transport_.for_worker().take();
    if (first.subject != Subject::credit) return;
    obey(first);
    std::jthread sender([this](const std::stop_token& stop) { keep_sending(stop); });
    const Report report = run_.execute();
    services_.clear();
    sender = {};
    send(report);
  }

 private:
  void obey(const Message& message) {
    uplink_.give_credit(message.subject == Subject::credit ? unpack<u64>(message.body) : kUnbounded);
    if (message.subject == Subject::end_job) run_.stop();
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
        report = run_.report();
        report->state = RunState::running;  // only the last may say that it has ended
        report_due = Clock::now() + report_period_;
      }
      send(std::move(report));
    }
  }

  void send(std::optional<Report> report) {
    News news = uplink_.take_news();
    news.report = std::move(report);
    if (news.report) std::erase_if(news.report->sinks, [](const SinkReport& sink) { return sink.type.empty(); });
    if (news.report || !news.batches.empty() || !news.searched.empty())
      transport_.send(kCollectorRank, Subject::news, pack(news));
  }

  MpiTransport& transport_;
  Uplink& uplink_;
  Duration report_period_;
  Run run_;
  std::vector<std::unique_ptr<Service>> services_;
  bool has_ended_ = false;
};

}  // namespace

std::unique_ptr<WorkerTask> prepare_to_run_own_input(MpiTransport& transport, const Job& job, Plan& plan) {
  return std::make_unique<OwnInput>(transport, job, plan);
}

}  // namespace sluice::farm
