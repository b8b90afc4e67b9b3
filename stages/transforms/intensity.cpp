#include "sluice/kernels/intensity/intensity.hpp"

#include <fmt/format.h>

#include <bit>

#include "sluice/kernels/base/real_type.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/common/sample_input.hpp"
#include "sluice/stages/common/streams.hpp"

namespace sluice {
namespace {

class Intensity final : public Transform {
 public:
  void declare(Parameters& parameters) override {
    parameters
        .add("planes", typed_planes_,
             "The indices on the `pol` axis to add. By default they follow from the source's `pol_type`.")
        .between(0, 63);
  }

  [[nodiscard]] bool takes_complex() const override { return true; }

  Description plan(const StreamInfo& input, Checker& check) override {
    input_type_ = input.type;
    if (holds_voltages(input)) amplitude_ = input.complex ? Amplitude::complex : Amplitude::real;
    StreamInfo output = input;
    columns_ = input.cells();
    if (input.has_axis("pol")) {
      const size_t pol = input.find_axis("pol");
      planes_ = input.axes[pol].length;
      rows_per_frame_ = cells_before(input, pol);
      columns_ = cells_after(input, pol);
      chosen_planes_ = typed_planes_.empty() ? usual_planes(input, check) : typed_planes(check);
      output.axes.erase(output.axes.begin() + static_cast<i64>(pol));
    } else {
      check.refuse_if_typed("planes", fmt::format("the input has no 'pol' axis: it is {}", input.describe()));
      if (amplitude_ == Amplitude::none) return {input, {}, "its input is already total power"};
    }

    output.type = real_type_for(input.type);
    output.complex = false;
    output.metadata.erase("pol_type");
    if (amplitude_ != Amplitude::none) {
      become_power(output, input.complex ? 1 : 0.5);
      name_frequency_axis(output);
    }
    output.noise.then(
        [planes = std::popcount(chosen_planes_)](NoiseModel& model) { model.sum_along_tracks("pol", planes); });
    return {output, {}};
  }

  bool take_steps(SampleType /*stored*/, Form /*form*/) override { return true; }
  Needs prepare(Form /*form*/, u64 /*most_frames*/) override { return {}; }

  void transform(const Work& work, std::byte* output, u32* /*fault*/) const override {
    add_powers(work.queue, {reader_of(work, input_type_),
                            {real_type_for(input_type_), output},
                            work.window.frames * rows_per_frame_,
                            planes_,
                            columns_,
                            chosen_planes_,
                            amplitude_});
  }

 private:
  u64 usual_planes(const StreamInfo& input, Checker& check) const {
    constexpr u64 kFirst = 0b01;
    constexpr u64 kFirstTwo = 0b11;
    const std::string kind = metadata_of(input, "pol_type");
    if (planes_ == 1) return kFirst;
    if (kind == "AABB" || kind == "AABBCRCI") return kFirstTwo;
    if (kind == "IQUV" || kind == "AA+BB") return kFirst;
    if (planes_ == 2) return kFirstTwo;
    check.refuse("planes", fmt::format("the source does not say what its {} polarisation planes are. Set planes: [0] "
                                       "if the first is total power, or planes: [0, 1] if the first two are AA and BB",
                                       planes_));
    return kFirst;
  }

  u64 typed_planes(Checker& check) const {
    u64 chosen = 0;
    for (const u64 plane : typed_planes_) {
      const u64 bit = u64{1} << (plane % 64);
      if (plane >= planes_)
        check.refuse("planes", fmt::format("there is no plane {}: axis 'pol' has {}", plane, planes_));
      if ((chosen & bit) != 0) check.refuse("planes", fmt::format("plane {} is listed twice", plane));
      chosen |= bit;
    }
    return chosen;
  }

  static void name_frequency_axis(StreamInfo& stream) {
    if (stream.has_axis("freq") || !stream.has_axis("channel")) return;
    Axis& channel = stream.axes[stream.find_axis("channel")];
    if (!channel.coordinate_in("MHz")) return;
    channel.name = "freq";
    stream.noise.then([](NoiseModel& model) { model.rename("channel", "freq"); });
  }

  OneOrMore<u64> typed_planes_;

  SampleType input_type_{};
  Amplitude amplitude_ = Amplitude::none;
  u64 rows_per_frame_ = 1;
  u64 planes_ = 1;
  u64 columns_ = 1;
  u64 chosen_planes_ = 1;
};

const Registration<Intensity> kRegistration(
    "intensity", "Gives total power: squares voltages, and adds the polarisations. It is skipped if there is no need.");

}  // namespace
}  // namespace sluice
