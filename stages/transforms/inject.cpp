#include "sluice/stages/transforms/inject.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstring>

#include "sluice/kernels/base/split_mix.hpp"
#include "sluice/pipeline/registry.hpp"

namespace sluice {
namespace {

constexpr u64 kLeastSpacing = 1000;  // so that baselines and noise levels are still those of the background

// Samples are whole already, so plain rounding would lose all of a signal that is under half a count.
template <class T>
double dither(u64 frame, u64 cell) {
  if (std::is_floating_point_v<T>) return 0;
  return ((static_cast<double>(split_mix(split_mix(frame) + cell) >> 32U) + 0.5) * 0x1p-32) - 0.5;
}

const Registration<Inject> kRegistration("inject", "Adds known signals to the stream, for measuring efficiency.");

}  // namespace

void Inject::declare(Parameters& parameters) {
  parameters.add("signal", signal_, "What to add, shaped as `simulate` does.").required();
  parameters
      .add("amplitude", amplitudes_typed_,
           "A jet's total, a pulse's height, or a dispersed pulse's S/N. A list is used in turn.")
      .required();
  parameters.add("width", width_, "A jet's standard deviation, a pulse's decay time, or a dispersed pulse's length.");
  parameters
      .add("channels", channels_,
           "The channels that each pulse lands on at once: its own and the next, going round after the last.")
      .at_least(1);
  parameters.add(
      "every", every_,
      "The frames from one signal to the next. By default 1 where a signal fits a frame, else four times its "
      "length, and 1,000 or more.");
  parameters.add("dm", dm_, "A dispersed pulse's dispersion measure.").at_least(0);
  parameters.add("noise", noise_, "One channel's standard deviation, which a dispersed pulse's S/N refers to.");
  parameters.add("seed", seed_, "The same seed gives the same places within the frames.");
}

Transform::Description Inject::plan(const StreamInfo& input, Checker& check) {
  stream_ = input;
  if (signal_ == Injected::jets && input.axes.size() < 3) check.refuse("signal", "jets need frames of two axes");
  if (signal_ != Injected::dispersed) {
    for (const char* key : {"dm", "noise"}) check.refuse_if_typed(key, "it applies to dispersed pulses only");
  }
  check.attempt("amplitude", [&] {
    for (const Quantity& amplitude : amplitudes_typed_)
      amplitudes_.push_back(static_cast<double>(input.counts_in(amplitude)));
  });
  const size_t axis =
      signal_ == Injected::jets ? input.axes.size() - 1 : (input.has_axis("sample") ? input.find_axis("sample") : 0);
  check.attempt("width", [&] {
    width_samples_ = static_cast<double>(input.axes[axis].samples_in(width_));
    if (width_samples_ < 0.01 || width_samples_ > 1e6) throw InputError("it must be 0.01 to 1,000,000 samples");
  });
  if (!check.clean()) return {input, {}};

  if (signal_ != Injected::dispersed)
    shape_.emplace(input, signal_ == Injected::jets ? Signal::jets : Signal::pulses, width_samples_, channels_);
  signal_frames_ = shape_ ? shape_->frames() : plan_dispersed(check);
  slot_frames_ = axis != 0 ? 1 : std::max(4 * signal_frames_, kLeastSpacing);
  check.attempt("every", [&] {
    if (every_) slot_frames_ = input.axes[0].whole_samples_in(*every_);
    if (slot_frames_ < signal_frames_) throw InputError(fmt::format("one signal lasts {} frames", signal_frames_));
  });
  lead_ = saturating_sub(slot_frames_, signal_frames_) / 2;
  const u64 longest =
      shape_ ? signal_frames_ : static_cast<u64>(dispersed_.empty() ? 0 : 4 * dispersed_[0].smeared_width());
  tolerance_ = axis != 0 ? 0 : std::min(longest + 8, (slot_frames_ - 1) / 2);
  return {input, {}};
}

// Returns the frames that one lasts.
u64 Inject::plan_dispersed(Checker& check) {
  if (noise_ <= 0)
    check.refuse("noise", "a dispersed pulse needs 'noise': one channel's standard deviation, in counts");
  if (!check.clean() || !check.attempt("signal", [&] {
        const double start = stream_.axes[0].coordinate_in("s").value_or(Coordinate{}).start;
        for (const double snr : amplitudes_)
          dispersed_.emplace_back(DispersedPulse::Settings{start, dm_, width_, snr}, stream_, noise_);
      }))
    return 1;
  return dispersed_[0].frames();
}

Needs Inject::prepare(Form /*form*/, u64 /*most_frames*/) {
  return {.scratch_bytes = stream_.cells() * sizeof(double)};
}

Injection Inject::place_of(u64 signal) const {
  return {(signal * slot_frames_) + lead_, split_mix(split_mix(seed_) + signal) % stream_.cells()};
}

std::optional<double> Inject::usual_tolerance_on(const Axis& axis) const {
  if (!shape_ || !stream_.has_axis(axis.name)) return std::nullopt;
  const size_t own = stream_.find_axis(axis.name);
  if (2 * axis.length <= stream_.axes[own].length) return std::nullopt;  // a stage has rebinned it
  if (signal_ == Injected::jets && own + 2 >= stream_.axes.size()) return std::ceil(3 * width_samples_) + 4;
  if (signal_ == Injected::pulses && axis.name == "sample") return std::ceil(4 * width_samples_) + 8;
  return std::nullopt;
}

void Inject::add_signal(u64 number, std::span<double> frame) const {
  const u64 signal = number / slot_frames_;
  const Injection place = place_of(signal);
  if (shape_) return shape_->add(place, amplitudes_[amplitude_of(signal)], number, frame);
  dispersed_[amplitude_of(signal)].add_to(number - place.frame, frame);
}

void Inject::transform(const Work& work, std::byte* output, u32* /*fault*/) const {
  const Window& window = work.window;
  std::memcpy(output, window.samples, window.frames * stream_.frame_bytes());
  const std::span added(reinterpret_cast<double*>(work.scratch), stream_.cells());
  visit_sample_type(stream_.type, [&]<class T>(T) {
    for (u64 number = window.first; number < window.first + window.frames; ++number) {
      if (const u64 place = number % slot_frames_; place - lead_ >= signal_frames_) {
        number += (place < lead_ ? lead_ : slot_frames_) - place - 1;  // to the next signal, or the next slot
        continue;
      }
      std::ranges::fill(added, 0);
      add_signal(number, added);
      T* samples = reinterpret_cast<T*>(output) + ((number - window.first) * added.size());
      for (size_t cell = 0; cell < added.size(); ++cell) {
        if (added[cell] != 0)
          samples[cell] = digitize<T>(static_cast<double>(samples[cell]) + added[cell] + dither<T>(number, cell));
      }
    }
  });
}

}  // namespace sluice
