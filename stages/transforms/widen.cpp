#include "sluice/kernels/widen/widen.hpp"

#include "sluice/kernels/base/real_type.hpp"
#include "sluice/kernels/widen/row_scales.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/common/streams.hpp"

namespace sluice {
namespace {

class Widen final : public Transform {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("floats", floats_, "Whether integers become floats: float32 up to 16 bits, else float64.");
  }

  [[nodiscard]] bool takes_complex() const override { return true; }

  Description plan(const StreamInfo& input, Checker& /*check*/) override {
    input_ = input;
    StreamInfo output = input;
    output.packing.reset();
    output.scaled_row_frames.reset();
    if (floats_) {
      output.type = real_type_for(input.type);
      output.metadata[kLostFrames] = "masked";
    }
    if (input.packing && input.packing->bits < 8) {
      // Quantisers put the outermost of 2^n levels about this far out.
      output.noise.then([bits = input.packing->bits](NoiseModel& model) {
        model.bound((1.0 + (2.0 * bits)) / 3, "the input's packing");
      });
    }
    type_ = output.type;
    if (input.packing) table_ = input.packing->table(type_);
    return {output, {}, input.packing || floats_ ? "" : "its input is not packed"};
  }

  Needs prepare(Form form, u64 most_frames) override {
    if (!input_.scaled_row_frames) return {.constants = table_};
    scaler_.emplace(*input_.packing, input_.cells(), *input_.scaled_row_frames, most_frames);
    return {.scratch_bytes = form == Form::cpu ? 0 : scaler_->scratch_bytes(),
            .constants = scaler_->constants(),
            .counts_nans = true};
  }

  [[nodiscard]] u64 phase_of(const Window& window) const override { return window.lost ? 1 : 0; }

  void transform(const Work& work, std::byte* output, u32* /*fault*/) const override {
    const Window& window = work.window;
    if (scaler_ && !window.lost) {
      return scaler_->run(work.queue, {window.samples, window.first, window.frames, input_.cells(), window.scales},
                          {work.constants, work.scratch, reinterpret_cast<float*>(output), work.nans});
    }
    const u64 count = window.frames * input_.values();
    if (input_.packing && !window.lost)
      return unpack(work.queue, *input_.packing, type_, {window.samples, work.constants, output, count});
    const AnySamples from{input_.type, window.lost ? nullptr : window.samples};
    if (type_ == SampleType::float32)
      return run_grid(work.queue, {1, count}, ToReal<float>{from, reinterpret_cast<float*>(output)});
    run_grid(work.queue, {1, count}, ToReal<double>{from, reinterpret_cast<double*>(output)});
  }

 private:
  bool floats_ = false;

  StreamInfo input_;
  SampleType type_{};
  std::vector<std::byte> table_;
  std::optional<RowScaler> scaler_;
};

const Registration<Widen> kRegistration(
    "widen",
    "Unpacks samples on the device, and applies PSRFITS's scales. It is added after any source that needs it.");

}  // namespace
}  // namespace sluice
