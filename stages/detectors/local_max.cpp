#include "sluice/kernels/local_max/local_max.hpp"

#include "sluice/kernels/select/select.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/detectors/levels.hpp"

namespace sluice {
namespace {

class LocalMax final : public Detector {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("above", above_, "Only elements strictly over this level are candidates.");
  }

  Description plan(const StreamInfo& input, Checker& check) override {
    if (input.axes.size() == 1)
      check.refuse("type", "local_max needs a frame axis, and this stream has only time; use peaks");
    type_ = input.type;
    cells_ = input.cells();
    search_.screen.level = plan_above(above_, input, check);
    auto stride = static_cast<i64>(cells_);
    for (const Axis& axis : std::span(input.axes).subspan(1)) {
      stride /= static_cast<i64>(axis.length);
      search_.axes[search_.rank++] = {static_cast<i64>(axis.length), stride, axis.wraps};
    }
    return {.fields = {{"value", is_float(type_)}}};
  }

  Needs prepare(Form form, u64 most_frames) override {
    return {.scratch_bytes = form == Form::cpu ? 0 : select_scratch_bytes(most_frames * cells_),
            .piece_bytes = sizeof(LocatedSample)};
  }

  void search(const Work& work, const Page& page) const override {
    select(work.queue, search_, area_of(work.window, type_, cells_), work.scratch, page);
  }

  void join(const Window& window, std::span<const std::byte> pieces, Emitter& out) override {
    for (const LocatedSample& found : as<LocatedSample>(pieces)) {
      const u64 frame = window.first + (found.element / cells_);
      out.emit({.frame = frame, .cell = found.element % cells_, .settled_at = frame, .label = out.label_of(frame)},
               std::array{sample_of(type_, found.key, Polarity::positive)});
    }
  }

 private:
  std::optional<Quantity> above_;
  SampleType type_{};
  u64 cells_ = 1;
  LocalMaxSearch search_;
};

const Registration<LocalMax> kRegistration("local_max", "Finds the elements that top their neighbours in a frame.");

}  // namespace
}  // namespace sluice
