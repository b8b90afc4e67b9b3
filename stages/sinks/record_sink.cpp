#include <fmt/chrono.h>

#include "sluice/pipeline/planning/document.hpp"
#include "sluice/pipeline/planning/plan.hpp"
#include "sluice/pipeline/system/machine.hpp"
#include "sluice/stages/recording/description.hpp"
#include "sluice/stages/recording/recorder.hpp"
#include "sluice/stages/sinks/byte_size.hpp"

namespace sluice::recording {
namespace {

class RecordSink final : public Sink, public FrameTap {
 public:
  void declare(Parameters& parameters) override {
    parameters
        .add("path", setup_.path,
             "The recording to write. An earlier one is kept under a numbered name. `--record` adds this sink.")
        .required();
    parameters.add("buffer", buffer_,
                   "Memory where frames wait for the disk. By default 256 MiB for a live source, else 32 MiB. It is "
                   "never less than four blocks.");
  }

  void plan(Checker& check) override {
    if (setup_.path == "-") check.refuse("path", "a recording cannot go to standard output");
    if (!setup_.path.empty()) check.writes("path", setup_.path);
    if (buffer_) check.attempt("buffer", [&] { setup_.buffer_bytes = bytes_in(*buffer_); });
  }

  [[nodiscard]] FrameTap* frame_tap() override { return this; }

  u64 plan_frames(const Plan& plan, Checker& check) override {
    const SourceInfo& source = plan.source_info;
    if (source.lends_on_device)
      check.refuse("type", "a recording needs frames in host memory, and this source's are on the GPU");
    setup_.source = source.stream;
    setup_.observations = source.observations;
    setup_.overwrite = overwrites;
    setup_.live = source.live;
    setup_.block_frames = plan.block_frames;
    const u64 wanted = buffer_ ? setup_.buffer_bytes : u64{source.live ? 256U : 32U} << 20U;
    setup_.buffer_bytes = std::max(wanted, 4 * setup_.bytes_for(plan.block_frames));
    if (const u64 available = available_host_bytes(); setup_.buffer_bytes > available) {
      check.refuse("buffer", fmt::format("it needs {} of memory, and {} is available",
                                         format_bytes(setup_.buffer_bytes), format_bytes(available)));
    }
    check.attempt("path", [&] { describe(plan); });
    return setup_.buffer_bytes;
  }

  void open(const Catalog& /*catalog*/, Control& control) override { recorder_.emplace(setup_, control); }

  void begin() override {
    description_.started = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)));
    recorder_->begin(description_.to_json());
  }

  void tap(const TappedBlock& tapped) override { recorder_->tap(tapped); }
  // So that a replay meets the same fault.
  void tap_abandoned(const TappedBlock& tapped) override { recorder_->tap(tapped); }
  void note(const Change& change) override { recorder_->note(change); }
  void write(const CandidateBatch& /*batch*/) override {}
  void finish(u64 /*decided_before*/) override { recorder_->finish(); }

  [[nodiscard]] SinkReport report() const override {
    return {.type = "record",
            .destination = setup_.path,
            .counts = recorder_ ? recorder_->counts() : std::map<std::string, u64>{}};
  }

 private:
  void describe(const Plan& plan) {
    const Value pipeline = with_absolute_paths(plan.document);
    description_ = {.stream = setup_.stored(), .pipeline = json_of(pipeline), .form = plan.form};
    for (const PlannedStage& stage : plan.stages) {
      if (stage.stage->preference() != Preference::per_device) continue;
      description_.per_device = true;
      description_.form = stage.form;
    }
    // A pedestal that has since been measured again would change a replay without a word.
    const std::string stages = pipeline.find("stages") != nullptr ? json_of(*pipeline.find("stages")) : "";
    for (const FileUse& use : plan.files) {
      const std::string path = std::filesystem::absolute(use.path);
      if (!use.written && stages.find(json_of(Value::of_text("", path, {}))) != std::string::npos)
        description_.files[path] = fingerprint_of(path);
    }
  }

  std::optional<Quantity> buffer_;

  Recorder::Setup setup_;
  Description description_;
  std::optional<Recorder> recorder_;
};

const Registration<RecordSink> kRegistration("record",
                                             "Keeps the source's frames and every change, for `sluice replay`.");

}  // namespace
}  // namespace sluice::recording
