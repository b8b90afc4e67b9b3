#include "sluice/kernels/window_sum/window_sum.hpp"

#include <algorithm>
#include <bit>
#include <span>

#include "sluice/kernels/device/grid_cpu.hpp"
#include "sluice/kernels/window_sum/axis_sum.hpp"
#include "sluice/kernels/window_sum/halves.hpp"

namespace sluice {
namespace {

// The axes of a sum, in the order in which they are summed.
class SumPasses {
 public:
  // Each element is `parts` numbers, which are summed apart.
  SumPasses(const WindowSum& sum, SampleType working_type, u64 parts)
      : array_bytes_(padded(saturating_mul(sum.elements(), parts * size_of(working_type)))) {
    u64 outers = 1;
    for (u32 index = 0; index < sum.rank; ++index) {
      u64 inner = parts;
      for (u32 later = index + 1; later < sum.rank; ++later) inner *= sum.axes[later].length;
      if (sum.axes[index].window > 1)
        axes_[count_++] = {working_type, outers, sum.axes[index], inner, index == 0 ? sum.first_frame : 0};
      outers = saturating_mul(outers, sum.axes[index].summed_length());
    }
    if (count_ == 0) axes_[count_++] = {working_type, 1, {outers}, 1};
  }

  // The sums between passes, and then what one pass needs.
  [[nodiscard]] u64 scratch_bytes() const {
    u64 most = 0;
    for (const AxisSum& axis : std::span(axes_).first(count_)) most = std::max(most, axis.scratch_bytes());
    return saturating_add(saturating_mul(spare_arrays(), array_bytes_), most);
  }

  void run(const Queue& queue, SampleReader from, SampleType output_type, std::byte* output, std::byte* scratch) const {
    for (u32 index = 0, pass = 0; index < count_; ++pass) {
      const AxisSum& sum = axes_[index];
      const std::optional<SumTiling> both = tiling_with_next(index, queue.on_gpu());
      index += both ? 2 : 1;
      const SampleType type = index == count_ ? output_type : sum.sum_type;
      std::byte* to = index == count_ ? output : scratch + (pass % 2 * array_bytes_);
      if (both) {
        const u64 width = axes_[index - 1].axis.window;
        SumJob job = both->job(from, type, to);
        job.sweeps = {both->sweep_down(sum.axis.window, sum.axis.window - 1), both->sweep_across(width, width - 1)};
        run_sum_job(queue, job);
      } else {
        sum.run(queue, from, type, to, scratch + (spare_arrays() * array_bytes_));
      }
      from = {type, to};
    }
  }

 private:
  [[nodiscard]] u64 spare_arrays() const { return std::min<u64>(count_ - 1, 2); }

  // Short windows on two neighbouring axes share a tile.
  [[nodiscard]] std::optional<SumTiling> tiling_with_next(u32 index, bool on_gpu) const {
    if (index + 1 == count_) return std::nullopt;
    const AxisSum& down = axes_[index];
    const AxisSum& across = axes_[index + 1];
    if (std::max(down.axis.window, across.axis.window) > kShortWindow ||
        down.inner != across.axis.length * across.inner)
      return std::nullopt;
    return SumTiling::within(kMostSumOverhead,
                             {down.outers, AxisLayout::of(down.axis), AxisLayout::of(across.axis), across.inner},
                             down.sum_type, sum_tuning(on_gpu));
  }

  u64 array_bytes_;
  std::array<AxisSum, kMaxFrameAxes + 1> axes_{};
  u32 count_ = 0;
};

// Of the samples' halves, and twice that of their sums.
u64 halves_bytes(const WindowSum& sum) {
  return padded(saturating_mul(sum.elements(), sizeof(u64)));
}

void sum_in_halves(const Queue& queue, const WindowSum& sum, const SumBuffers& buffers) {
  const u64 raise = is_signed(sum.type) ? u64{1} << 63U : 0;
  const std::byte* halves = buffers.input.data;
  if (raise != 0) {
    run_grid(queue, {1, sum.elements()},
             RaiseSamples{reinterpret_cast<const u64*>(halves), raise, reinterpret_cast<u64*>(buffers.scratch)});
    halves = buffers.scratch;
  }
  std::byte* sums = buffers.scratch + halves_bytes(sum);
  SumPasses(sum, SampleType::int64, 2)
      .run(queue, {SampleType::uint32, halves}, SampleType::int64, sums, sums + (2 * halves_bytes(sum)));
  u64 count = 1;
  for (u32 axis = 0; axis < sum.rank; ++axis) count *= sum.axes[axis].summed_length();
  run_grid(queue, {1, count},
           JoinHalves{reinterpret_cast<const u64*>(sums), raise, sum.terms(), reinterpret_cast<u64*>(buffers.output),
                      buffers.overflow});
}

}  // namespace

SampleType working_type_for(SampleType type, SampleType stored, u64 terms) {
  constexpr u64 kSteppedBits = 17;
  if (is_float(type)) return type;
  const u64 bits = size_of(stored) <= 2 ? std::min(8 * size_of(type), kSteppedBits) : 8 * size_of(type);
  return bits + static_cast<u64>(std::bit_width(terms)) < 32 ? SampleType::int32 : SampleType::int64;
}

u64 WindowSum::terms() const {
  u64 count = 1;
  for (u32 axis = 0; axis < rank; ++axis) count = saturating_mul(count, axes[axis].window);
  return count;
}

SampleType WindowSum::sum_type() const {
  if (is_float(type)) return type;
  if ((8 * size_of(type)) + static_cast<u64>(std::bit_width(terms() - 1)) <= 32)
    return is_signed(type) ? SampleType::int32 : SampleType::uint32;
  return is_signed(type) ? SampleType::int64 : SampleType::uint64;
}

u64 WindowSum::elements() const {
  u64 count = 1;
  for (u32 axis = 0; axis < rank; ++axis) count = saturating_mul(count, axes[axis].length);
  return count;
}

u64 WindowSum::scratch_bytes() const {
  const WindowSum whole = over(std::max(axes[0].length, axes[0].window));
  if (!may_overflow()) return SumPasses(whole, working_type_for(type, type, terms()), 1).scratch_bytes();
  return saturating_add(saturating_mul(3, halves_bytes(whole)), SumPasses(whole, SampleType::int64, 2).scratch_bytes());
}

void window_sum(const Queue& queue, const WindowSum& sum, const SumBuffers& buffers) {
  if (sum.may_overflow()) return sum_in_halves(queue, sum, buffers);
  SumPasses(sum, working_type_for(sum.type, buffers.input.stored(), sum.terms()), 1)
      .run(queue, buffers.input, sum.sum_type(), buffers.output, buffers.scratch);
}

}  // namespace sluice
