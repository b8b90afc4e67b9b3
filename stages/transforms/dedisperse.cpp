#include <fmt/format.h>

#include "sluice/kernels/dedisperse/dispersion.hpp"
#include "sluice/kernels/dedisperse/turn.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/common/noise_model.hpp"

namespace sluice {
namespace {

constexpr u64 kMostDelays = u64{1} << 28U;  // trials times channels
constexpr u64 kBatchBytes = u64{32} << 20U;
constexpr double kLongestSweep = 0x1p31;

Dispersion dispersion_of(const StreamInfo& input, double constant) {
  const Axis& axis = input.axes.back();
  const std::optional<Coordinate> megahertz = input.axes.size() > 1 ? axis.coordinate_in("MHz") : std::nullopt;
  if (!megahertz || axis.length < 2) {
    throw InputError(fmt::format(
        "dedisperse needs two or more channels on the last axis, with their frequencies, as in {{name: freq, start: "
        "1500, step: -1, unit: MHz}} in the source's 'axes', and its input is {}. For a series that is dedispersed "
        "already, use "
        "single-pulse.yaml",
        input.describe()));
  }
  if (!input.frame_seconds())
    throw InputError("dedisperse needs the sample time, as in {name: time, step: 64, unit: us} in the source's 'axes'");
  std::vector<double> channels;
  for (u64 channel = 0; channel < axis.length; ++channel) channels.push_back(megahertz->at(axis.first_index + channel));
  const auto [lowest, highest] = std::ranges::minmax(channels);
  if (lowest <= 0 || highest == lowest ||
      !std::ranges::all_of(channels, [](double value) { return std::isfinite(value); })) {
    throw InputError(
        fmt::format("dedisperse needs a band of positive frequencies, and this is {} to {} MHz", lowest, highest));
  }
  return {channels, *input.frame_seconds(), constant};
}

class Dedisperse final : public Transform {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("dm_min", dm_min_, "The first trial, in pc/cm3.").at_least(0);
    parameters.add("dm_max", dm_max_, "The last trial.").at_least(0);
    parameters
        .add("tolerance", tolerance_,
             "Spaces the trials: the factor by which a narrow pulse at one is wider at the next, as in Heimdall.")
        .between(1.001, 10);
    parameters.add("dm_step", dm_step_, "Even spacing, in place of `tolerance`.").at_least(1e-6);
    parameters.add("dms", listed_, "The trials, in place of a range.").at_least(0);
    parameters.add("constant", constant_, "The delay in seconds at 1 MHz for a DM of 1.").at_least(1e-9);
    parameters.add("exact", exact_,
                   "Whether every channel is summed at its nearest frame. Otherwise trials share subband sums, "
                   "several times faster.");
  }

  void check_keys(Checker& check) const override {
    if (check.given("dms")) {
      for (const char* key : {"dm_min", "dm_max", "tolerance", "dm_step"})
        check.refuse_if_typed(key, "it has no effect where `dms` lists the trials");
    } else if (check.given("dm_step")) {
      check.refuse_if_typed("tolerance", "give either tolerance or dm_step");
    }
    if (dm_min_ > dm_max_) check.refuse("dm_min", fmt::format("it is over dm_max, which is {}", dm_max_));
  }

  [[nodiscard]] bool uses_crew() const override { return true; }
  [[nodiscard]] Preference preference() const override { return Preference::heavy; }

  Description plan(const StreamInfo& input, Checker& check) override {
    type_ = input.type;
    channels_ = input.axes.size() > 1 ? input.axes.back().length : 1;
    beams_ = input.cells() / channels_;
    std::optional<Dispersion> dispersion;
    std::vector<double> dms{0};
    sweeps_ = {0};
    if (check.attempt("type", [&] { dispersion = dispersion_of(input, constant_); }) &&
        check.attempt(range_key(), [&] { dms = trials(*dispersion, input.frames(), check); })) {
      levels_ = exact_ ? dispersion->exact_sums(dms) : dispersion->quick_sums(dms);
      sweeps_.clear();
      for (const double dm : dms) sweeps_.push_back(std::llround(dispersion->sweep(dm)));
      lookahead_ = std::max<u64>(columns_read(levels_).most, sweeps_.back());
    }

    StreamInfo output = input;
    output.type = SampleType::float32;
    output.noise.then([axis = input.axes.back().name, channels = channels_](NoiseModel& model) {
      model.sum_along_tracks(axis, channels);
      model.bar_sums("dm", "neighbouring trials share their samples");
    });
    if (input.axes.size() > 1) output.axes.pop_back();
    output.axes.push_back({.name = "dm",
                           .length = dms.size(),
                           .coordinate = Coordinate{.unit = "pc/cm3", .table = dms},
                           .sweep = sweeps_});
    // Each window turns its whole reach again, so small blocks are gathered first, as far as their sums stay small.
    const u64 batch = std::clamp(kBatchBytes / output.frame_bytes(), lookahead_ / 64, lookahead_ / 4);
    return {output, {.lookahead = lookahead_, .batch = std::max<u64>(batch, 1), .to_edges = true}};
  }

  Needs prepare(Form /*form*/, u64 most_frames) override {
    piece_frames_ = most_frames - std::min(lookahead_, most_frames - ceil_div(most_frames, 8));
    sums_.emplace(levels_, channels_, piece_frames_ + lookahead_, piece_frames_);
    const auto sweeps = std::as_bytes(std::span(sweeps_));
    constants_.assign(sweeps.begin(), sweeps.end());
    constants_.insert(constants_.end(), sums_->constants().begin(), sums_->constants().end());
    return {.scratch_bytes = sums_->scratch_bytes(), .constants = constants_};
  }

  // Only at the end of a short input does a window hold more than one piece.
  void transform(const Work& work, std::byte* output, u32* /*fault*/) const override {
    for (u64 begin = work.window.begin; begin < work.window.end; begin += piece_frames_) {
      float* piece = reinterpret_cast<float*>(output) + ((begin - work.window.begin) * beams_ * sweeps_.size());
      for (u64 beam = 0; beam < beams_; ++beam) sum_piece(work, begin, beam, piece + (beam * sweeps_.size()));
    }
  }

  [[nodiscard]] std::map<std::string, double> figures(std::span<const u64> /*tallies*/) const override {
    return {{"trials", static_cast<double>(sweeps_.size())}, {"constant", constant_}};
  }

 private:
  void sum_piece(const Work& work, u64 begin, u64 beam, float* output) const {
    const Window& window = work.window;
    const u64 frames = std::min(piece_frames_, window.end - begin);
    const u64 input_frames = window.first + window.frames - begin;
    const u64 trials = sweeps_.size();
    const u64 first_sample = (((begin - window.first) * beams_) + beam) * channels_;
    const AnySamples spectra{type_, window.samples + (first_sample * size_of(type_))};
    const TrackInput rows = sums_->input(work.queue, work.scratch);
    for (const bool weights : {false, true}) {
      run_grid(work.queue, {ceil_div(channels_, kTurnedTogether), frames + lookahead_, kTurnedTogether},
               SpectraToRows{spectra, size_of(type_), input_frames, beams_ * channels_, channels_, rows, weights});
    }
    sums_->sum(work.queue, frames, work.constants + (trials * sizeof(u64)), work.scratch,
               [&](const TrackResults& results, u64 first, u64 count) {
                 run_grid(work.queue, {ceil_div(count, kTurnedTogether), trials, kTurnedTogether},
                          RowsToFrames{results, reinterpret_cast<const u64*>(work.constants), count,
                                       input_frames - first, output + (first * beams_ * trials), beams_ * trials});
               });
  }

  [[nodiscard]] std::string range_key() const { return listed_.empty() ? "dm_max" : "dms"; }

  // Those that are shorter than the input; or else the first, which finds nothing.
  std::vector<double> trials(const Dispersion& dispersion, u64 frames, Checker& check) const {
    const auto fits = [&](double dm) { return std::round(dispersion.sweep(dm)) < static_cast<double>(frames); };
    std::vector<double> dms = listed_;
    if (dms.empty()) dms.push_back(dm_min_);
    std::ranges::sort(dms);
    while (listed_.empty() && dms.back() < dm_max_ && fits(dms.back()) && dms.size() * channels_ <= kMostDelays) {
      const double next = dm_step_ ? dm_min_ + (*dm_step_ * static_cast<double>(dms.size()))
                                   : dispersion.trial_after(dms.back(), tolerance_);
      dms.push_back(next < dm_max_ * (1 - 1e-12) ? next : dm_max_);
    }
    if (const auto too_long = std::ranges::find_if_not(dms, fits); too_long != dms.end()) {
      check.warn(range_key(), fmt::format("DMs from {:.6g} on are skipped: they sweep over more than the input's {} "
                                          "frames",
                                          *too_long, frames));
      dms.erase(std::max(too_long, dms.begin() + 1), dms.end());
    }
    if (dms.size() * channels_ > kMostDelays) {
      throw InputError(
          fmt::format("that takes over {} trials of {} channels; narrow the range, space the trials "
                      "wider, or integrate first",
                      kMostDelays / channels_, channels_));
    }
    if (dispersion.sweep(dms.back()) > kLongestSweep) {
      throw InputError(
          fmt::format("DM {} sweeps over {:.3g} frames, which no buffer holds; lower it, or integrate first",
                      dms.back(), dispersion.sweep(dms.back())));
    }
    return dms;
  }

  double dm_min_ = 0;
  double dm_max_ = 1000;
  double tolerance_ = 1.2;
  std::optional<double> dm_step_;
  OneOrMore<double> listed_;
  double constant_ = kDispersionConstant;
  bool exact_ = false;

  SampleType type_{};
  u64 channels_ = 1;
  u64 beams_ = 1;  // the positions on all other axes
  std::vector<u64> sweeps_;
  u64 lookahead_ = 0;
  u64 piece_frames_ = 1;
  std::vector<SumLevel> levels_;
  std::optional<TrackSums> sums_;
  std::vector<std::byte> constants_;
};

const Registration<Dedisperse> kRegistration(
    "dedisperse", "Sums the channels along the sweep of each trial DM. Time is that at the highest frequency.");

}  // namespace
}  // namespace sluice
