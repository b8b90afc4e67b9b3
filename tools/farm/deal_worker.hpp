// A worker that is sent its frames.
#pragma once

#include "sluice/pipeline/planning/replacements.hpp"
#include "sluice/tools/farm/searcher.hpp"

namespace sluice::farm {

class DealWorker {
 public:
  DealWorker(MpiTransport& transport, const Job& /*job*/, Plan& plan)
      : transport_(transport), plan_(plan), searcher_(transport, plan) {}

  void work() {
    for (Message message;
         (message = transport_.for_worker().take()).subject != Subject::end_job && !searcher_.control().aborted();) {
      DealAnswer answer;
      try {
        message.subject == Subject::change ? adopt(unpack<SettingsChange>(message.body))
                                           : search(unpack<Deal>(message.body), answer);
      } catch (const std::exception&) {
        answer = {Failure::of_current_exception()};
      }
      if (answer.failure || message.subject == Subject::deal)
        transport_.send(kCollectorRank, Subject::deal_answer, pack(answer));
      if (answer.failure) return;
    }
  }

 private:
  void adopt(const SettingsChange& change) {
    const Replacements replacements = plan_replacements(plan_, change.before, change.after);
    for (const auto& [index, replacement] : replacements.changed) searcher_.adopt(index, *replacement);
  }

  void search(const Deal& deal, DealAnswer& answer) {
    searcher_.begin();
    if (!deal.follows_on) searcher_.start_afresh();
    for (const DealtStep& earlier : deal.overlap) take(earlier, nullptr);
    deal.own.step.kind == Step::Kind::interruption ? searcher_.interrupt(deal.cause, &answer.results)
                                                   : take(deal.own, &answer.results);
    answer.work = searcher_.finish();
  }

  void take(const DealtStep& dealt, PartialResults* results) {
    const Step& step = dealt.step;
    if (step.kind == Step::Kind::masked) {
      // Masked frames cannot begin a segment. The overlap is long enough to do without them.
      if (searcher_.front().in_segment) searcher_.mask(step.frames, results);
      return;
    }
    const u64 frame_bytes = plan_.source_info.stream.frame_bytes();
    for (u64 done = 0; done < step.frames; done += plan_.block_frames) {
      while (searcher_.ring().free_items() == 0) searcher_.retire_oldest();
      Block& block = searcher_.ring().acquire();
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
  Searcher searcher_;
};

}  // namespace sluice::farm
