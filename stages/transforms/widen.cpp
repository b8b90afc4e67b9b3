#include "sluice/kernels/widen/widen.hpp"

#include "sluice/pipeline/registry.hpp"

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
    if (floats_ && !is_float(input.type))
      output.type = size_of(input.type) <= 2 ? SampleType::float32 : SampleType::float64;
    type_ = output.type;
    if (input.packing) table_ = input.packing->table(type_);
    return {output, {}, input.packing || floats_ ? "" : "its input is not packed"};
  }

  Needs prepare(Form /*form*/, u64 /*most_frames*/) override { return {.constants = table_}; }
  [[nodiscard]] u64 phase_of(const Window& window) const override { return window.lost ? 1 : 0; }

  void transform(const Work& work, std::byte* output, u32* /*fault*/) const override {
    const u64 count = work.window.frames * input_.values();
    if (input_.packing && !work.window.lost)
      return unpack(work.queue, *input_.packing, type_, {work.window.samples, work.constants, output, count});
    const AnySamples from{input_.type, work.window.lost ? nullptr : work.window.samples};
    if (type_ == SampleType::float32)
      return run_grid(work.queue, {1, count}, ToReal<float>{from, reinterpret_cast<float*>(output)});
    run_grid(work.queue, {1, count}, ToReal<double>{from, reinterpret_cast<double*>(output)});
  }

 private:
  bool floats_ = false;

  StreamInfo input_;
  SampleType type_{};
  std::vector<std::byte> table_;
};

const Registration<Widen> kRegistration(
    "widen", "Unpacks samples of under a byte on the device. It is added after any source that needs it.");

}  // namespace
}  // namespace sluice
