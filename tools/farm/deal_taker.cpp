// A worker that is sent its frames.
#include "sluice/pipeline/planning/replacements.hpp"
#include "sluice/pipeline/ring.hpp"
#include "sluice/tools/farm/searcher.hpp"
#include "sluice/tools/farm/worker_task.hpp"

namespace sluice::farm {
namespace {

class DealTaker final : public WorkerTask {
 public:
  DealTaker(MpiTransport& transport, Plan& plan)
      : transport_(transport),
        plan_(plan),
        slots_(plan.consumer(), plan.slots, plan.slot_bytes()),
        searcher_(plan, control_, [this](Block& block) { slots_.release(block); }) {}

  void work() override {
    Watch watch(transport_, control_, [this] { return searcher_.progress(); });
    for (Message message;
         (message = transport_.for_worker().take()).subject != Subject::end_job && !control_.aborted();) {
      DealAnswer answer;
      try {
        if (message.subject == Subject::amendment) {
          amend(unpack<Amendment>(message.body));
          continue;
        }
        watch.set_busy(true);
        search(unpack<Deal>(message.body), answer);
        watch.set_busy(false);
      } catch (const std::exception&) {
        answer = {Failure::of_current_exception()};
      }
      transport_.send(kCollectorRank, Subject::deal_answer, pack(answer));
      if (answer.failure) return;
    }
  }

 private:
  void amend(const Amendment& amendment) {
    const Replacements replacements = plan_replacements(plan_, amendment.before, amendment.after);
    for (const auto& [index, replacement] : replacements.changed) searcher_.adopt(index, *replacement);
  }

  void search(const Deal& deal, DealAnswer& answer) {
    const Clock::time_point start = Clock::now();
    if (!deal.follows_on) searcher_.start_afresh();
    for (const DealtStep& earlier : deal.overlap) take(earlier, nullptr);
    deal.own.step.kind == Step::Kind::interruption ? searcher_.interrupt(deal.cause, &answer.results)
                                                   : take(deal.own, &answer.results);
    answer.effort = searcher_.finish();
    answer.effort.time = Clock::now() - start;
  }

  void take(const DealtStep& dealt, PartialResults* results) {
    const Step& step = dealt.step;
    if (step.kind == Step::Kind::masked) {
      // With no frames before it, no stage needs it: the overlap allows for that.
      if (searcher_.front().in_segment) searcher_.mask(step.frames, results);
      return;
    }
    const u64 frame_bytes = plan_.source_info.stream.frame_bytes();
    for (u64 done = 0; done < step.frames; done += plan_.block_frames) {
      while (slots_.free_items() == 0) searcher_.retire_oldest();
      Block& block = slots_.acquire();
      block.samples = block.slot;
      block.restarts = step.first.restarts;
      block.first = step.first.frame + done;
      block.frames = std::min(plan_.block_frames, step.frames - done);
      block.scales.assign(dealt.scales.begin(), dealt.scales.end());
      std::ranges::copy(dealt.samples.subspan(done * frame_bytes, block.frames * frame_bytes), block.slot);
      searcher_.search(block, results);
    }
  }

  MpiTransport& transport_;
  const Plan& plan_;
  Control control_{[](const std::string& /*warning*/) {}};
  Ring slots_;
  Searcher searcher_;
};

}  // namespace

std::unique_ptr<WorkerTask> prepare_to_take_deals(MpiTransport& transport, Plan& plan) {
  return std::make_unique<DealTaker>(transport, plan);
}

}  // namespace sluice::farm
