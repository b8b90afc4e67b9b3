#include <fmt/format.h>

#include <cmath>

#include "sluice/kernels/smooth/smooth.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/common/fft_kernels.hpp"
#include "sluice/stages/common/streams.hpp"

namespace sluice {
namespace {

class SmoothBaseline final : public Transform {
 public:
  void declare(Parameters& parameters) override {
    parameters
        .add(kChunkKey, chunk_,
             "The samples that are smoothed together: an even number. By default the input's own, else 32768.")
        .between(2, kLongestChunk);
    parameters
        .add(kBoxcarKey, boxcar_,
             "The bins that the baseline is a mean of: an even number. By default the input's own, else 8192.")
        .between(2, kLongestChunk);
  }

  [[nodiscard]] bool takes_complex() const override { return true; }
  [[nodiscard]] bool uses_crew() const override { return true; }
  [[nodiscard]] Preference preference() const override { return Preference::per_device; }

  [[nodiscard]] Traits traits() const override { return {.uses_fft = true}; }

  Description plan(const StreamInfo& input, Checker& check) override {
    origin_ = check.origin("type");
    if (!input.complex)
      check.refuse("type", fmt::format("it takes complex samples, and its input is {}", input.describe()));
    shape_ = {input.type, input.cells(), 32768, 8192};
    check.attempt(kChunkKey, [&] { choose_length(shape_.chunk, chunk_, input, kChunkKey); });
    check.attempt(kBoxcarKey, [&] { choose_length(shape_.boxcar, boxcar_, input, kBoxcarKey); });
    if (shape_.boxcar > shape_.chunk && !check.faulty(kChunkKey) && !check.faulty(kBoxcarKey)) {
      check.refuse(chunk_ && !boxcar_ ? kChunkKey : kBoxcarKey,
                   fmt::format("{} ({}) may not exceed {} ({})", kBoxcarKey, shape_.boxcar, kChunkKey, shape_.chunk));
    }

    StreamInfo output = input;
    output.type = SampleType::float32;
    output.complex = true;
    output.scale.reset();
    output.noise = {};  // it is white again
    return {output, {.batch = shape_.chunk, .to_edges = true}};
  }

  Needs prepare(Form form, u64 /*most_frames*/) override {
    const bool on_gpu = form != Form::cpu;
    smoother_ = plan_kernels<BaselineSmoother>("smooth_baseline", origin_, on_gpu, shape_);
    Needs needs;
    (on_gpu ? needs.scratch_bytes : needs.scratch_bytes_per_thread) = smoother_->scratch_bytes();
    return needs;
  }

  // With no history or look-ahead, a window holds just the frames to produce.
  void transform(const Work& work, std::byte* output, u32* /*fault*/) const override {
    const Window& window = work.window;
    smoother_->run(work.queue,
                   {window.samples, work.scratch, output, window.first % shape_.chunk, window.end - window.begin});
  }

 private:
  static constexpr const char* kChunkKey = "bsmooth_chunk_size";
  static constexpr const char* kBoxcarKey = "bsmooth_boxcar_length";
  static constexpr u64 kLongestChunk = u64{1} << 20U;

  // Leaves the default if neither the pipeline nor the input gives a length.
  static void choose_length(u64& length, std::optional<u64> typed, const StreamInfo& input, const std::string& key) {
    if (typed) {
      if (*typed % 2 != 0) throw InputError(fmt::format("it must be even, and is {}", *typed));
      length = *typed;
    } else if (const std::string text = metadata_of(input, key); !text.empty()) {
      const std::optional<Quantity> stated = parse_quantity(text);
      if (!stated || !stated->unit.empty() || stated->number < 2 || stated->number > kLongestChunk ||
          std::fmod(stated->number, 2) != 0) {
        throw InputError(fmt::format(
            "the input gives it as '{}', which is not an even number from 2 to {}; set it here", text, kLongestChunk));
      }
      length = static_cast<u64>(stated->number);
    }
  }

  std::optional<u64> chunk_;
  std::optional<u64> boxcar_;

  Origin origin_;
  SmoothShape shape_;
  std::unique_ptr<BaselineSmoother> smoother_;
};

const Registration<SmoothBaseline> kRegistration(
    "smooth_baseline", "Flattens the spectrum of complex samples, a chunk at a time, as SETI@home does.");

}  // namespace
}  // namespace sluice
