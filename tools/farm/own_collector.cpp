// The collector of ranks with inputs of their own. Its blocks stand for the frames that the merger passes.
#include "sluice/tools/farm/merger.hpp"
#include "sluice/tools/farm/relay_node.hpp"
#include "sluice/tools/farm/remote_backend.hpp"
#include "sluice/tools/farm/report_sums.hpp"

namespace sluice::farm {
namespace {

class RelayBackend final : public RemoteBackend {
 public:
  RelayBackend(const Plan& plan, Outbox& outbox, Merger& merger)
      : RemoteBackend(plan), outbox_(outbox), merger_(merger) {}

  std::unique_ptr<CandidateNode> make_node(const NodeContext& context, size_t index) override {
    const PlannedStage& stage = plan().stages[index];
    return stage.ranks != 0 ? std::make_unique<RelayNode>(context, stage, relayed_, merger_.beginnings()) : nullptr;
  }
  // The figures of the stages that the ranks run come with their reports.
  [[nodiscard]] std::map<std::string, double> figures_of(size_t index) override {
    const PlannedStage& stage = plan().stages[index];
    return stage.ranks != 0 ? std::map<std::string, double>{} : stage.stage->figures({});
  }
  [[nodiscard]] std::map<std::string, bool> flags_of(size_t index) const override {
    return plan().stages[index].stage->flags();
  }
  u64 read_nan_count() override { return 0; }
  [[nodiscard]] u64 blind_frames() const override { return 0; }

 private:
  bool work_off(const Task& task, Lane& lane, OrderedStages& ordered) override {
    merger_.take(task.step, task.step.kind == Step::Kind::interruption && task.cause.kind == Break::Kind::end,
                 relayed_.decided);
    relayed_.segment_first = task.segment_first;
    ordered.set_restarts(task.step.first.restarts);
    publish_late(relayed_.decided.late);
    for (const Blindness& frames : relayed_.decided.lacking) ordered.lose(frames);
    ordered.retire(lane);
    return true;
  }

  // Better out of order than never. The farm's stages have decided their frames, and do not see them.
  void publish_late(const CandidateBatch& late) {
    for (const Candidate& candidate : late.candidates) {
      const Schema& schema = plan().catalog[candidate.stage];
      if (schema.published)
        outbox_.add(candidate, std::span(late.fields).subspan(candidate.first_field, schema.fields.size()));
    }
  }

  Outbox& outbox_;
  Merger& merger_;
  RelayedLane relayed_;
};

class OwnCollector final : public Collector {
 public:
  OwnCollector(const CollectorContext& context, bool is_live) : context_(context), merger_(context_, is_live) {}

  std::unique_ptr<StageBackend> make_backend(Outbox& outbox, Control& /*control*/) override {
    return std::make_unique<RelayBackend>(context_.plan, outbox, merger_);
  }

  // After a stop it goes on until the ranks have drained.
  void produce(BlockWriter& writer) override {
    merger_.start();
    bool is_stopping = false;
    for (bool goes_on = true; goes_on;) {
      read_messages();
      if (writer.stopping() && !std::exchange(is_stopping, true)) context_.transport.send_to_all(Subject::end_job);
      goes_on = merger_.review(is_stopping);
      while (const std::optional<Merger::Passed> passed = merger_.pass()) {
        writer.arrive_at(passed->step.first, writer.place(), /*afresh=*/false);
        writer.lend(nullptr, passed->step.frames, passed->arrival);
      }
    }
    merger_.review(is_stopping);  // for the counts
  }

  void amend(Report& report) const override { add_up(merger_.reports(), context_.plan, report); }

 private:
  // All that wait, or a rank would seem silent, but no more, or a flood would hold up the stream.
  void read_messages() {
    Inbox& inbox = context_.transport.for_collector();
    for (size_t count = std::max<size_t>(inbox.size(), 1); count > 0; --count) {
      const std::optional<Message> message = inbox.take(std::chrono::milliseconds(5));
      if (message && message->subject == Subject::news) merger_.read(message->from, unpack<News>(message->body));
    }
  }

  CollectorContext context_;
  Merger merger_;
};

}  // namespace

std::unique_ptr<Collector> collect_own_inputs(const CollectorContext& context, bool is_live) {
  return std::make_unique<OwnCollector>(context, is_live);
}

}  // namespace sluice::farm
