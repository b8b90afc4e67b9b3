#include "sluice/kernels/local_max/local_max.hpp"

#include "sluice/kernels/select/select.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/detectors/element_emitter.hpp"
#include "sluice/stages/detectors/fusing_detector.hpp"

namespace sluice {
namespace {

class LocalMax final : public FusingDetector {
 public:
  [[nodiscard]] Traits traits() const override { return {.level_only_filters = true}; }

  Description plan(const StreamInfo& input, Checker& check) override {
    if (input.axes.size() == 1)
      check.refuse("type", "local_max needs a frame axis, and this stream has only time; use peaks");
    plan_samples(input, check);

    i64 stride = 1;
    for (size_t index = input.axes.size() - 1; index > 0; --index) {
      const Axis& axis = input.axes[index];
      if (axis.length <= 1) continue;  // it has no neighbours
      search_.axes[search_.rank++] = {WideDivisor(axis.length), stride, axis.wraps};
      stride *= static_cast<i64>(axis.length);
    }
    return {.fields = {{"value", is_float(type())}}, .locator = PieceLocator{offsetof(LocatedSample, element)}};
  }

  [[gnu::flatten]] void join(const Window& window, std::span<std::byte> pieces, Emitter& out) override {
    const WideDivisor frame_cells(cells());
    ElementEmitter maxima(window, 1, out);
    for (const LocatedSample& found : as<LocatedSample>(pieces)) {
      const u64 frame = frame_cells.quotient(found.element);
      maxima.emit(found.element, window.first + frame, found.element - (frame * cells()), window.first + frame)
          ->integer = sample_of(type(), found.key, Polarity::positive).integer;
    }
    maxima.finish();
  }

  void keep(Archive& /*state*/) override {}

 private:
  [[nodiscard]] std::optional<Epilogue> epilogue(Form /*form*/) const override { return Epilogue::local_maxima; }

  Needs prepare_search(Form form, u64 most_frames) override {
    return {.scratch_bytes = form == Form::cpu ? 0 : select_scratch_bytes(most_frames * cells()), .counts_nans = true};
  }

  void search_samples(const Work& work, const SearchArea& area, const Page& page) const override {
    LocalMaxSearch search = search_;
    search.screen.level = level();
    select(work.queue, search, area, work.scratch, page);
  }

  LocalMaxSearch search_;
};

const Registration<LocalMax> kRegistration("local_max", "Finds the elements that top their neighbours in a frame.");

}  // namespace
}  // namespace sluice
