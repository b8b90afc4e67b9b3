#include "sluice/pipeline/engine/local_backend.hpp"

namespace sluice {

LocalBackend::LocalBackend(const Plan& plan, Outbox& outbox, SpanNotes& notes, Control& control)
    : plan_(plan), parallel_(plan, notes, control), ordered_(plan, outbox) {
  for (size_t index = 0; index < plan.stages.size(); ++index) {
    if (Stepper* stepper = parallel_.stepper_of(index)) ordered_.part_of(index).search_with(*stepper);
  }
}

StageBackend::Retired LocalBackend::retire() {
  const Lane& lane = parallel_.open_oldest();
  ordered_.retire(lane, [&](size_t index, CandidateNode& part) {
    parallel_.read_pieces(
        index, [&](const Window& window, std::span<std::byte> pieces) { part.join(window, pieces); },
        [&](const Window& window) { part.settle(window); });
  });
  parallel_.close_oldest();
  return {lane.block};
}

std::optional<Duration> LocalBackend::time_of(size_t index) const {
  if (plan_.stages[index].sifter != nullptr) return ordered_.time_of(index);
  const std::optional<Duration> parallel = parallel_.time_of(index);
  return parallel ? std::optional(*parallel + ordered_.time_of(index)) : std::nullopt;
}

void LocalBackend::keep(Archive& state) {
  parallel_.keep_streams(state);
  ordered_.keep_history(state);
  parallel_.keep_nan_count(state);
  for (size_t index = 0; index < plan_.stages.size(); ++index) {
    parallel_.keep_stage(index, state);
    ordered_.keep_stage(index, state);
  }
  ordered_.set_restarts(front().restarts);
}

// The stages take turns, so their mean never stands still.
std::optional<double> LocalBackend::frames_searched() const {
  double sum = 0;
  double steppers = 0;
  for (size_t index = 0; index < plan_.stages.size(); ++index) {
    if (const Stepper* stepper = parallel_.stepper_of(index)) {
      sum += stepper->frames_searched();
      ++steppers;
    }
  }
  return steppers == 0 ? std::nullopt : std::optional(sum / steppers);
}

}  // namespace sluice
