// The stage by which `tune` adds known signals to a background.
#pragma once

#include "sluice/pipeline/stage.hpp"
#include "sluice/stages/common/radio_signals.hpp"
#include "sluice/stages/common/signal_shape.hpp"

namespace sluice {

enum class Injected : std::uint8_t { jets, pulses, dispersed };
constexpr auto enum_names(Injected /*tag*/) {
  return std::array<std::string_view, 3>{"jets", "pulses", "dispersed"};
}

// Adds one signal to each slot of frames. Signals are numbered by their slots, so nothing depends on blocks.
class Inject final : public Transform {
 public:
  void declare(Parameters& parameters) override;
  Description plan(const StreamInfo& input, Checker& check) override;
  [[nodiscard]] bool has_form(Form form) const override { return form == Form::cpu; }
  Needs prepare(Form form, u64 most_frames) override;
  void transform(const Work& work, std::byte* output, u32* fault) const override;

  // The truth, after plan().
  [[nodiscard]] const StreamInfo& stream() const { return stream_; }
  [[nodiscard]] u64 first_from(u64 frame) const { return ceil_div(saturating_sub(frame, lead_), slot_frames_); }
  [[nodiscard]] Injection place_of(u64 signal) const;
  [[nodiscard]] std::optional<double> dm() const { return shape_ ? std::nullopt : std::optional(dm_); }
  [[nodiscard]] const std::vector<Quantity>& amplitudes() const { return amplitudes_typed_; }
  [[nodiscard]] size_t amplitude_of(u64 signal) const { return signal % amplitudes_.size(); }
  // How far from its start a candidate of it should lie.
  [[nodiscard]] u64 usual_tolerance() const { return tolerance_; }
  // The same on a candidate's frame axis, if the signal is confined along it.
  [[nodiscard]] std::optional<double> usual_tolerance_on(const Axis& axis) const;

 private:
  u64 plan_dispersed(Checker& check);
  void add_signal(u64 number, std::span<double> frame) const;

  Injected signal_{};
  OneOrMore<Quantity> amplitudes_typed_;
  Quantity width_{1};
  u64 channels_ = 1;
  std::optional<Quantity> every_;
  double dm_ = 0;
  double noise_ = 0;
  u64 seed_ = 1;

  StreamInfo stream_;
  std::vector<double> amplitudes_;
  std::optional<SignalShape> shape_;
  std::vector<DispersedPulse> dispersed_;  // for each amplitude, beginning at frame 0
  u64 signal_frames_ = 1;
  u64 slot_frames_ = 1;
  u64 lead_ = 0;  // from a slot's first frame to its signal's
  u64 tolerance_ = 0;
  double width_samples_ = 1;
};

}  // namespace sluice
