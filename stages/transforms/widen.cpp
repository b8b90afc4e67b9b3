#include "sluice/kernels/widen/widen.hpp"

#include "sluice/kernels/base/real_type.hpp"
#include "sluice/kernels/elementwise/elementwise.hpp"
#include "sluice/kernels/widen/row_scales.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/pipeline/source_adapter.hpp"
#include "sluice/stages/common/sample_input.hpp"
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
    output.has_holes = false;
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

  [[nodiscard]] bool is_elementwise() const override { return !input_.packing && !input_.has_holes; }
  bool take_steps(SampleType /*stored*/, Form /*form*/) override { return is_elementwise(); }

  Needs prepare(Form form, u64 most_frames) override {
    if (!input_.scaled_row_frames) return {.constants = table_};
    scaler_.emplace(*input_.packing, input_.cells(), *input_.scaled_row_frames, most_frames);
    return {.scratch_bytes = form == Form::cpu ? 0 : scaler_->scratch_bytes(),
            .constants = scaler_->constants(),
            .counts_nans = true};
  }

  void transform(const Work& work, std::byte* output, u32* /*fault*/) const override {
    const Window& window = work.window;
    if (!window.lost) convert(work, output);
    const Hole whole{window.first, window.first + window.frames, 0, input_.cells()};
    for (const Hole& hole : window.lost ? std::span(&whole, 1) : window.holes)
      type_ == SampleType::float32 ? fill<float>(work, hole, output) : fill<double>(work, hole, output);
  }

 private:
  void convert(const Work& work, std::byte* output) const {
    const Window& window = work.window;
    if (scaler_) {
      return scaler_->run(work.queue, {window.samples, window.first, window.frames, input_.cells(), window.scales},
                          {work.constants, work.scratch, reinterpret_cast<float*>(output), work.nans});
    }
    const u64 count = window.frames * input_.values();
    if (input_.packing)
      return unpack(work.queue, *input_.packing, type_, {window.samples, work.constants, output, count});
    const SampleStep none{.type = type_ == SampleType::float32 ? ValueType::float32 : ValueType::float64};
    run_elementwise(work.queue, {reader_of(work, input_.type), none, {type_, output}, count});
  }

  // Writes NaNs over the part of the hole that lies in the window.
  template <class Real>
  void fill(const Work& work, const Hole& hole, std::byte* output) const {
    const u64 first = std::max(hole.first_frame, work.window.begin);
    const u64 frames = saturating_sub(std::min(hole.end_frame, work.window.end), first);
    const u64 parts = input_.complex ? 2 : 1;
    const u64 values = saturating_sub(std::min(hole.end_cell, input_.cells()), hole.first_cell) * parts;
    if (frames == 0) return;
    Real* corner =
        reinterpret_cast<Real*>(output) + ((first - work.window.begin) * input_.values()) + (hole.first_cell * parts);
    run_grid(work.queue, values == input_.values() ? Grid{1, frames * values} : Grid{frames, values},
             FillWithNans<Real>{corner, input_.values()});
  }

  bool floats_ = false;

  StreamInfo input_;
  SampleType type_{};
  std::vector<std::byte> table_;
  std::optional<RowScaler> scaler_;
};

const SourceAdapter kWidensSources([](const StreamInfo& source, bool masks_gaps) -> SourceAdapter::Keys {
  const bool needs_nans = masks_gaps || source.has_holes;
  if (source.table || (!needs_nans && !source.packing)) return {};
  return {{"type", "widen"}, {"floats", needs_nans ? "true" : "false"}};
});

const Registration<Widen> kRegistration(
    "widen",
    "Unpacks samples on the device, and applies PSRFITS's scales. It is added after any source that needs it.");

}  // namespace
}  // namespace sluice
