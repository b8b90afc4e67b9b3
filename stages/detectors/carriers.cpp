#include <fmt/format.h>

#include <utility>

#include "sluice/kernels/carriers/band_layout.hpp"
#include "sluice/kernels/carriers/carrier_picker.hpp"
#include "sluice/pipeline/archive.hpp"
#include "sluice/pipeline/bands.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/pipeline/span_search.hpp"
#include "sluice/pipeline/system/counter.hpp"
#include "sluice/stages/common/coarse_channels.hpp"
#include "sluice/stages/detectors/drift_range.hpp"

namespace sluice {
namespace {

// A step searches one band: the device flattens and screens it, and the CPU picks the carriers.
class Carriers final : public SpanSearch {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("above", settings_.level, "Only carriers whose S/N is strictly over this level.")
        .at_least(1)
        .changeable();
    range_.declare(parameters);
    parameters.add("distance", distance_,
                   "A weaker carrier is not looked for within this many channels of a stronger one.");
    coarse_channels_.declare(parameters);
  }

  void check_keys(Checker& check) const override { range_.check_keys(check); }
  [[nodiscard]] bool uses_crew() const override { return true; }
  [[nodiscard]] Preference preference() const override { return Preference::heavy; }

  Description plan(const StreamInfo& input, Checker& check) override {
    Description description{.fields = {{"value", true}, {"frames"}, {"channels"}, {"sidebands"}}, .axes = input.axes};
    if (!range_.plan(input, check)) return description;
    if (range_.frames() > CarrierScreen::kMostFrames)
      check.refuse("span", fmt::format("a span may have {} frames at most", CarrierScreen::kMostFrames));
    type_ = input.type;
    channels_ = input.cells();
    first_index_ = input.axes[1].first_index;
    coarse_channel_ = coarse_channels_.width_in(input);
    bands_ = {channels_, range_.frames(), static_cast<u64>(range_.most())};
    settings_.least_drift = range_.least();
    settings_.most_drift = range_.most();
    check.attempt("distance", [&] {
      settings_.distance = static_cast<i64>(std::min(input.axes[1].samples_reaching(distance_), channels_));
    });
    description.axes.push_back(range_.axis());
    description.reach = disjoint_reach_of(range_.frames());
    return description;
  }

  [[nodiscard]] bool wants_bands() const override { return bands_.count() > 1; }
  void read_from(BandSource& source) override { source_ = &source; }

  Needs prepare(Form form, u64 /*most_frames*/) override {
    on_cpu_ = form == Form::cpu;
    screen_.emplace(range_.frames(), range_.most(), bands_.widest());
    Carver page;
    Carver scratch;
    std::ignore = buffers_in(page, scratch);
    return {.scratch_bytes = scratch.used(),
            .constants = screen_->constants(),
            .state_bytes = screen_->scratch_bytes(),
            .piece_bytes = page.used()};
  }

  void adopt(const Stage& replacement) override { settings_ = static_cast<const Carriers&>(replacement).settings_; }

  void open(const Window& /*span*/) override {
    next_band_ = 0;
    fetched_.reset();
    found_.clear();
    span_counts_ = {};
  }

  [[nodiscard]] bool finished() const override { return next_band_ >= bands_.count(); }

  void start_step(const Work& work, std::span<std::byte> page) override {
    Carver on_host(page.data());
    Carver on_device(work.scratch);
    const Buffers buffers = buffers_in(on_host, on_device);
    const u64 first = bands_.first(next_band_);
    const u64 width = bands_.width(next_band_);
    const u64 row_bytes = width * size_of(type_);
    std::byte* inbox = buffers.inboxes.at(next_band_ % 2);
    step_ = buffers.in_page;
    spectra_ = {{type_, inbox}, width, work.window.frames, width, first_index_ + first, coarse_channel_};

    Spectra input = spectra_;
    if (source_ == nullptr) {
      input.samples.data = work.window.samples + (first * size_of(type_));
      input.pitch = channels_;
      for (u64 frame = 0; frame < input.frames; ++frame)
        work.queue.copy(inbox + (frame * row_bytes), input.samples.data + (frame * channels_ * size_of(type_)),
                        row_bytes);
    } else {
      fetch(next_band_, work.window, buffers);
      if (!on_cpu_) {
        input.samples.data = buffers.spectra;
        work.queue.copy(buffers.spectra, inbox, input.frames * row_bytes);
      }
    }
    const Results& results = buffers.on_device;
    flatten(work.queue, input, results.cells, buffers.for_flatten);
    screen_->run(
        {work.queue, results.cells, settings_.seed_level(), work.constants, buffers.for_screen, results.seeds});
    if (on_cpu_) return;
    work.queue.copy(page.data(), work.scratch, results.bytes);
    if (source_ != nullptr && next_band_ + 1 < bands_.count()) fetch(next_band_ + 1, work.window, buffers);
  }

  void end_step(std::span<const std::byte> /*page*/) override {
    if (!picker_) picker_.emplace(*screen_);
    count_samples();
    const size_t earlier = found_.size();
    for (Carrier carrier : picker_->pick(spectra_, step_.cells, step_.seeds, settings_)) {
      carrier.track.middle += Track::kParts * static_cast<i64>(bands_.first(next_band_));
      if (carrier.kind == Carrier::Kind::carrier) {
        if (is_own(carrier, kSeamSlack) && !was_found(carrier, earlier)) found_.push_back(carrier);
      } else if (is_own(carrier, 0)) {
        ++(carrier.kind == Carrier::Kind::flash ? span_counts_.flashes : span_counts_.out_of_range);
      }
    }
    ++next_band_;
  }

  [[nodiscard]] double share_done() const override {
    return static_cast<double>(next_band_) / static_cast<double>(bands_.count());
  }

  void keep_progress(Archive& state) override {
    u64 count = found_.size();
    state(next_band_, count, span_counts_);
    // One at a time, so that a false count meets the end of the state before it takes any memory.
    for (u64 index = 0; index < count; ++index) {
      Carrier& carrier = state.loading() ? found_.emplace_back() : found_[index];
      state(carrier.track.middle, carrier.track.drift, carrier.track.width, carrier.snr, carrier.sidebands);
    }
  }

  void close(const Window& span, Emitter& out) override {
    for (const Carrier& carrier : found_) emit(carrier, span, out);
    counts_.searched += span_counts_.searched;
    counts_.not_searched += span_counts_.not_searched;
    counts_.out_of_range += span_counts_.out_of_range;
    counts_.flashes += span_counts_.flashes;
  }

  void keep(Archive& state) override { state(counts_); }

  void interrupt(const Break& cause, Emitter& /*out*/) override {
    if (cause.kind == Break::Kind::end && counts_.searched == 0 && counts_.not_searched != 0) had_no_data_ += 1;
  }

  [[nodiscard]] StageStatus status() const override {
    if (had_no_data_.get() == 0) return {};
    return {.warning = "needs noise to measure, and every sample is blank, constant or NaN",
            .failure = "searched nothing"};
  }

  [[nodiscard]] std::map<std::string, double> figures(std::span<const u64> /*tallies*/) const override {
    std::map<std::string, double> figures;
    if (counts_.not_searched != 0) figures["samples_not_searched"] = static_cast<double>(counts_.not_searched);
    if (counts_.out_of_range != 0) figures["carriers_out_of_range"] = static_cast<double>(counts_.out_of_range);
    if (counts_.flashes != 0) figures["flashes"] = static_cast<double>(counts_.flashes);
    return figures;
  }

 private:
  static constexpr i64 kSeamSlack = BandLayout::kSeamSlack;

  struct Counts {
    u64 searched = 0;  // samples
    u64 not_searched = 0;
    u64 out_of_range = 0;  // carriers
    u64 flashes = 0;

    void keep(Archive& state) { state(searched, not_searched, out_of_range, flashes); }
  };

  // What the device makes of the next band. It lies at the start of both the scratch memory and the page.
  struct Results {
    CarrierCells cells;
    CarrierSeed* seeds = nullptr;
    u64 bytes = 0;
  };

  Results results_in(Carver& memory) const {
    CarrierCells cells{nullptr, CarrierCells::pitch_for(bands_.widest()), range_.frames(), bands_.width(next_band_)};
    cells.values = memory.take<float>(cells.size());
    auto* seeds = memory.take<CarrierSeed>(screen_->seed_count());
    return {cells, seeds, memory.used()};
  }

  // The CPU makes its results in the page itself, and needs only one inbox.
  struct Buffers {
    Results in_page;
    Results on_device;
    std::array<std::byte*, 2> inboxes{};  // the picker reads a band's spectra in one, while the other takes the next
    std::byte* spectra = nullptr;         // a copy on the device
    std::byte* for_screen = nullptr;
    std::byte* for_flatten = nullptr;
  };

  Buffers buffers_in(Carver& page, Carver& scratch) const {
    Buffers buffers{results_in(page)};
    buffers.on_device = on_cpu_ ? buffers.in_page : results_in(scratch);
    buffers.inboxes[0] = page.take<std::byte>(inbox_bytes());
    buffers.inboxes[1] = on_cpu_ ? buffers.inboxes[0] : page.take<std::byte>(inbox_bytes());
    buffers.spectra = scratch.take<std::byte>(on_cpu_ ? 0 : inbox_bytes());
    buffers.for_screen = scratch.take<std::byte>(screen_->scratch_bytes());
    buffers.for_flatten = scratch.take<std::byte>(flatten_scratch_bytes(range_.frames(), bands_.widest()));
    return buffers;
  }

  [[nodiscard]] u64 inbox_bytes() const { return range_.frames() * bands_.widest() * size_of(type_); }

  void fetch(u64 band, const Window& span, const Buffers& buffers) {
    if (std::exchange(fetched_, band) == band) return;
    source_->read_band({span.first, span.frames, bands_.first(band), bands_.width(band)},
                       {buffers.inboxes.at(band % 2), inbox_bytes()});
  }

  void count_samples() {
    const auto [first, end] = bands_.own(next_band_);
    u64 searched = 0;
    for (const float live : std::span(step_.cells.live_frames() + (first - bands_.first(next_band_)), end - first))
      searched += static_cast<u32>(live);
    span_counts_.searched += searched;
    span_counts_.not_searched += (spectra_.frames * (end - first)) - searched;
  }

  [[nodiscard]] bool is_own(const Carrier& carrier, i64 slack) const {
    const i64 start = std::clamp<i64>(carrier.track.channel(0, range_.frames()), 0, static_cast<i64>(channels_) - 1);
    const auto [first, end] = bands_.own(next_band_);
    return start >= static_cast<i64>(first) - slack && start < static_cast<i64>(end) + slack;
  }

  // Whether it is one of the first `count` again.
  [[nodiscard]] bool was_found(const Carrier& carrier, size_t count) const {
    const Track& track = carrier.track;
    if (track.middle / Track::kParts > static_cast<i64>(bands_.own(next_band_).first) + (2 * kSeamSlack)) return false;
    return std::ranges::any_of(std::span(found_).first(count), [&](const Carrier& other) {
      const i64 near = (track.width + other.track.width) / 2;
      const i64 at_start = (track.middle - other.track.middle) / Track::kParts;
      return std::abs(at_start) <= near && std::abs(at_start + track.drift - other.track.drift) <= near;
    });
  }

  // A carrier that drifts into the band is placed where it enters.
  void emit(const Carrier& carrier, const Window& span, Emitter& out) const {
    const auto channel_at = [&](u64 frame) { return carrier.track.channel(frame, range_.frames()); };
    u64 frame = 0;
    while (frame < span.frames && static_cast<u64>(channel_at(frame)) >= channels_) ++frame;
    if (frame == span.frames) frame = 0;
    const auto channel = static_cast<u64>(std::clamp<i64>(channel_at(frame), 0, static_cast<i64>(channels_) - 1));
    const u64 cell = (channel * range_.drifts()) + static_cast<u64>(range_.most() + carrier.track.drift);
    Number* fields = out.emit(span.first + frame, cell, span.end - 1, 0, kNoLabel);
    fields[0] = number(static_cast<float>(carrier.snr));
    fields[1] = number(span.frames - frame);
    fields[2] = number(carrier.track.width);
    fields[3] = number(carrier.sidebands);
  }

  CarrierPicker::Settings settings_{.level = 10};
  DriftRange range_;
  Quantity distance_{4};
  CoarseChannels coarse_channels_;

  SampleType type_{};
  u64 channels_ = 1;
  u64 first_index_ = 0;
  u64 coarse_channel_ = 0;
  bool on_cpu_ = true;
  BandLayout bands_;
  BandSource* source_ = nullptr;  // null if windows hold the samples
  std::optional<CarrierScreen> screen_;
  std::optional<CarrierPicker> picker_;

  // Of the open span.
  u64 next_band_ = 0;
  std::optional<u64> fetched_;
  Spectra spectra_;  // of the band, in host memory
  Results step_;
  std::vector<Carrier> found_;
  Counts span_counts_;

  Counts counts_;
  Counter had_no_data_;
};

const Registration<Carriers> kRegistration(
    "carriers",
    "Finds narrow carriers whose frequency drifts steadily, in spectra of power as a telescope gives them.");

}  // namespace
}  // namespace sluice
