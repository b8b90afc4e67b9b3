#include "sluice/kernels/drill/drill.hpp"

#include "sluice/pipeline/registry.hpp"
#include "sluice/pipeline/stage.hpp"

namespace sluice {
namespace {

class Drill final : public Transform {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("delay", delay_, "The time that each frame takes, up to 1 s.").changeable();
    parameters.add("fail_at", fail_at_, "The frame from which it fails. On a GPU, a kernel traps.")
        .at_least(1)
        .changeable();
  }

  void check_keys(Checker& check) const override {
    if (delay_ > std::chrono::seconds(1)) check.refuse("delay", "it cannot be over 1 s");
  }

  [[nodiscard]] bool takes_complex() const override { return true; }
  // So that threads do not share out the delay.
  [[nodiscard]] bool uses_crew() const override { return true; }
  // A trial would meet the trouble before the run does.
  [[nodiscard]] Preference preference() const override { return Preference::heavy; }

  Description plan(const StreamInfo& input, Checker& /*check*/) override {
    frame_bytes_ = input.frame_bytes();
    return {input, {}};
  }

  Needs prepare(Form /*form*/, u64 /*most_frames*/) override { return {}; }

  void adopt(const Stage& replacement) override {
    delay_ = static_cast<const Drill&>(replacement).delay_;
    fail_at_ = static_cast<const Drill&>(replacement).fail_at_;
  }

  void transform(const Work& work, std::byte* output, u32* /*fault*/) const override {
    const Window& window = work.window;
    copy_with_trouble(work.queue, {.to = output,
                                   .from = window.samples,
                                   .bytes = window.frames * frame_bytes_,
                                   .delay = delay_.value_or(Duration{}) * static_cast<i64>(window.frames),
                                   .fails = window.end > fail_at_.value_or(kUnbounded)});
  }

 private:
  std::optional<Duration> delay_;
  std::optional<u64> fail_at_;
  u64 frame_bytes_ = 0;
};

const Registration<Drill> kRegistration("drill",
                                        "Passes frames on unchanged, slowly or until it fails: for rehearsals.");

}  // namespace
}  // namespace sluice
