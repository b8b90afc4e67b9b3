#include "sluice/kernels/zero_suppress/zero_suppress.hpp"

#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/common/levels.hpp"
#include "sluice/stages/common/streams.hpp"
#include "sluice/stages/detectors/block_grouper.hpp"
#include "sluice/stages/detectors/element_emitter.hpp"
#include "sluice/stages/detectors/false_alarms.hpp"
#include "sluice/stages/detectors/screen_table.hpp"

namespace sluice {
namespace {

class ZeroSuppress final : public Detector {
 public:
  void declare(Parameters& parameters) override {
    parameters
        .add("above", above_, "Elements strictly over this level are candidates. A list gives one for each channel.")
        .changeable();
    parameters.add("below", below_, "In place of `above`, for elements strictly under it.").changeable();
    false_alarms_.declare(parameters);
  }

  [[nodiscard]] Traits traits() const override {
    return {.polarity = polarity(), .level_only_filters = below_.empty()};
  }

  void check_keys(Checker& check) const override { FalseAlarms::check_one_level("zero_suppress", check); }

  Description plan(const StreamInfo& input, Checker& check) override {
    type_ = input.type;
    cells_ = WideDivisor(input.cells());
    search_.layout = channel_layout(input, input.has_axis("sample") ? input.find_axis("sample") : 0);
    const bool positive = !check.given("below");
    search_.screen.polarity = positive ? Polarity::positive : Polarity::negative;
    if (const auto level = false_alarms_.plan(input, Polarity::positive, check)) above_ = {{*level}};
    const ChannelLevels levels(positive ? "above" : "below", positive ? above_ : below_, input,
                               search_.layout.channels(), check);
    for (size_t channel = 0; channel < levels.size(); ++channel) {
      levels_.push_back(level_beyond(type_, levels[channel], polarity()));
      search_.screen.level = looser(search_.screen.level, levels_.back());
    }
    has_channel_levels_ = levels_.size() > 1;
    return {.fields = {{"value", is_float(type_)}}, .locator = PieceLocator{offsetof(LocatedSample, element)}};
  }

  bool take_steps(SampleType /*stored*/, Form /*form*/) override { return is_stepped_type(type_); }

  void offer_grouping(Grouper& grouper, bool may_hold) override {
    grouper_.consider(grouper, may_hold, BlockHits(HitKind::located_sample, type_, polarity(), cells_.value()), 1);
  }

  Needs prepare(Form form, u64 most_frames) override {
    const u64 elements = most_frames * cells_.value();
    const std::span<const std::byte> levels = std::as_bytes(std::span(levels_));
    constants_.assign(levels.begin(), levels.end());
    screens_ = ScreenTable(levels_, type_, search_.layout, cells_.value(), constants_);
    // An overflow stalls a GPU's blocks in flight, so its page has room for every 32nd element.
    Needs needs{.scratch_bytes = form == Form::cpu ? 0 : select_scratch_bytes(elements),
                .constants = constants_,
                .piece_bytes = sizeof(LocatedSample),
                .least_pieces = form == Form::cpu ? 1 : std::min<u64>(ceil_div(elements, 32), 1U << 20U),
                .counts_nans = true};
    grouper_.prepare(form, most_frames, needs);
    return needs;
  }

  [[nodiscard]] std::map<std::string, double> figures(std::span<const u64> /*tallies*/) const override {
    return false_alarms_.figures();
  }

  void vet(const Stage& replacement) const override {
    if (static_cast<const ZeroSuppress&>(replacement).polarity() != polarity())
      throw InputError("'above' and 'below' cannot be swapped while running");
  }

  void adopt(const Stage& replacement) override {
    const auto& changed = static_cast<const ZeroSuppress&>(replacement);
    search_ = changed.search_;
    screens_ = changed.screens_;
    has_channel_levels_ = changed.has_channel_levels_;
    grouper_.adopt(changed.grouper_);
    false_alarms_ = changed.false_alarms_;
  }

  void search(const Work& work, const Page& page) const override {
    ZeroSuppressSearch search = search_;
    search.narrowing = screens_.narrowing(work, 0);
    if (has_channel_levels_) search.levels = reinterpret_cast<const Level*>(work.constants);
    grouper_.search(work, search, through_steps(area_of(work, type_, cells_.value()), work.steps), page, 1);
  }

  [[gnu::flatten]] void join(const Window& window, std::span<std::byte> pieces, Emitter& out) override {
    const std::span hits = as<LocatedSample>(grouper_.take_groups(pieces, out));
    if (!out.is_read()) return out.count(hits.size());
    ElementEmitter elements(window, 1, out);
    for (const LocatedSample& hit : hits) {
      const u64 in_window = cells_.quotient(hit.element);
      const u64 frame = window.first + in_window;
      elements.emit(hit.element, frame, hit.element - (in_window * cells_.value()), frame)->integer =
          sample_of(type_, hit.key, polarity()).integer;
    }
    elements.finish();
  }

  void keep(Archive& /*state*/) override {}

 private:
  [[nodiscard]] Polarity polarity() const { return search_.screen.polarity; }

  OneOrMore<Quantity> above_;
  OneOrMore<Quantity> below_;
  FalseAlarms false_alarms_;

  SampleType type_{};
  WideDivisor cells_;
  std::vector<Level> levels_;
  bool has_channel_levels_ = false;
  ZeroSuppressSearch search_;
  ScreenTable screens_;
  std::vector<std::byte> constants_;
  BlockGrouper grouper_;
};

const Registration<ZeroSuppress> kRegistration("zero_suppress", "Gives a candidate for every element beyond a level.");

}  // namespace
}  // namespace sluice
