#include "sluice/kernels/elementwise/elementwise.hpp"

namespace sluice {
namespace {

template <class Value>
void run_strips(const ElementwisePass& pass, u64 begin, u64 end) {
  alignas(64) std::array<Value, kStripSamples> spare;
  const bool in_place = pass.to.holds<Value>();
  for (u64 first = begin; first < end; first += kStripSamples) {
    const u64 count = std::min(end - first, kStripSamples);
    Value* values = in_place ? reinterpret_cast<Value*>(pass.to.data) + first : spare.data();
    pass.from.read(first, count, values);
    pass.step.apply(values, first, count);
    if (!in_place) pass.to.write(first, count, values);
  }
}

}  // namespace

void run_elementwise(const Queue& queue, const ElementwisePass& pass) {
  if constexpr (kWithCuda) {
    if (queue.on_gpu()) return run_elementwise_on_gpu(queue, pass);
  }
  if (pass.count == 0) return;
  queue.crew().share_out(ceil_div(pass.count, kTaskSamples), [&](u64 task, u64 /*worker*/) {
    visit_value_type(pass.step.type, [&]<class Value>(Value) {
      run_strips<Value>(pass, task * kTaskSamples, std::min((task + 1) * kTaskSamples, pass.count));
    });
  });
}

}  // namespace sluice
