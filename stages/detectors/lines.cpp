#include <fmt/format.h>

#include "sluice/kernels/device/grid.hpp"
#include "sluice/kernels/lines/find_lines.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/pipeline/stage.hpp"
#include "sluice/stages/common/coarse_channels.hpp"

namespace sluice {
namespace {

// Spectra are summed before they come here, so there is too little work left for a GPU.
class Lines final : public Detector {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("height", height_, "Only lines whose S/N is at least this.").at_least(1).changeable();
    parameters.add("distance", distance_,
                   "Of two lines of like width that are less than this many channels apart, one is kept.");
    coarse_channels_.declare(parameters);
  }

  [[nodiscard]] bool has_form(Form form) const override { return form == Form::cpu; }
  [[nodiscard]] Traits traits() const override { return {.series_axis = last_axis_}; }

  Description plan(const StreamInfo& input, Checker& check) override {
    const Axis& axis = input.axes.back();
    if (input.axes.size() == 1 || axis.length < LineProfile::kLeastBoxes) {
      check.refuse("type",
                   fmt::format("lines needs spectra of {} channels or more on the last axis, and its input is {}",
                               LineProfile::kLeastBoxes, input.describe()));
    }
    type_ = input.type;
    cells_ = input.cells();
    last_axis_ = input.axes.size() - 1;
    channels_ = axis.length;
    first_index_ = axis.first_index;
    coarse_channel_ = coarse_channels_.width_in(input);
    check.attempt("distance", [&] { least_apart_ = std::min(axis.samples_reaching(distance_), channels_); });
    return {.fields = {{"value", true}, {"width"}}};
  }

  Needs prepare(Form /*form*/, u64 /*most_frames*/) override {
    constexpr u64 kBytesForChannel = 112;  // a sample, and three profiles
    return {.state_bytes = saturating_mul(channels_, kBytesForChannel), .piece_bytes = sizeof(Piece)};
  }

  void adopt(const Stage& replacement) override { height_ = static_cast<const Lines&>(replacement).height_; }

  void search(const Work& work, const Page& page) const override {
    const SearchArea area = area_of(work, type_, cells_);
    auto* pieces = reinterpret_cast<Piece*>(page.pieces);
    *page.end = {};
    for (u64 first = std::max(area.begin, page.resume_at / channels_ * channels_); first < area.end;
         first += channels_) {
      for (const SpectralLine& line : find_lines(spectrum_at({type_, area.samples}, first), height_, least_apart_)) {
        const u64 element = first + line.channel;
        if (element < page.resume_at || is_coarse_channel(line)) continue;
        if (page.end->pieces == page.capacity) {
          *page.end = {page.capacity, element, /*more=*/true};
          return;
        }
        pieces[page.end->pieces++] = {element, line.width, line.snr};
      }
    }
  }

  void join(const Window& window, std::span<std::byte> pieces, Emitter& out) override {
    for (const Piece& line : as<Piece>(pieces)) {
      const u64 frame = window.first + (line.element / cells_);
      Number* fields = out.emit(frame, line.element % cells_, frame, 0, out.label_of(frame));
      fields[0] = number(static_cast<float>(line.snr));
      fields[1] = number(line.width);
    }
  }

  void keep(Archive& /*state*/) override {}

 private:
  struct Piece {
    u64 element;
    u64 width;
    double snr;
  };

  [[nodiscard]] std::vector<LineSample> spectrum_at(const AnySamples& samples, u64 first) const {
    std::vector<LineSample> spectrum;
    spectrum.reserve(channels_);
    for (u64 channel = 0; channel < channels_; ++channel) {
      const auto value = samples.at<double>(first + channel);
      const bool is_spike = coarse_channel_ != 0 && (first_index_ + channel) % coarse_channel_ == coarse_channel_ / 2;
      if (std::isfinite(value) && !is_spike) spectrum.push_back({value, channel});
    }
    return spectrum;
  }

  // One whose gain is higher than its neighbours'.
  [[nodiscard]] bool is_coarse_channel(const SpectralLine& line) const {
    if (coarse_channel_ == 0) return false;
    const auto in_coarse = [&](u64 channels) {
      return static_cast<double>(channels) / static_cast<double>(coarse_channel_);
    };
    const double place = in_coarse((first_index_ + line.channel) % coarse_channel_);
    return std::abs(place - 0.5) < 0.06 && std::abs(in_coarse(line.width) - 0.85) < 0.2;
  }

  double height_ = 8;
  Quantity distance_{4};
  CoarseChannels coarse_channels_;

  SampleType type_{};
  u64 cells_ = 1;
  size_t last_axis_ = 0;
  u64 channels_ = 1;
  u64 first_index_ = 0;
  u64 coarse_channel_ = 0;
  u64 least_apart_ = 0;
};

const Registration<Lines> kRegistration("lines", "Finds lines of any width in spectra of power, along the last axis.");

}  // namespace
}  // namespace sluice
