#include "clip.hpp"

#include <sluice/kernels/device/grid_cpu.hpp>
#include <sluice/pipeline/registry.hpp>

namespace {

using namespace sluice;

class Clip final : public Transform {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("limit", limit_, "No sample is left over this.").required().between(-1e30, 1e30);
  }

  Description plan(const StreamInfo& input, Checker& /*check*/) override {
    input_ = input;
    StreamInfo output = input;
    output.type = SampleType::float32;
    output.noise = {};
    return {.output = output};
  }

  Needs prepare(Form /*form*/, u64 /*most_frames*/) override { return {}; }

  void transform(const Work& work, std::byte* output, u32* /*fault*/) const override {
    run_grid(
        work.queue, {.rows = 1, .columns = work.window.frames * input_.cells()},
        ClipSamples{{input_.type, work.window.samples}, reinterpret_cast<float*>(output), static_cast<float>(limit_)});
  }

 private:
  double limit_ = 0;
  StreamInfo input_;
};

const Registration<Clip> kRegistration("clip", "Lowers the samples that are over a limit to that limit.");

}  // namespace
