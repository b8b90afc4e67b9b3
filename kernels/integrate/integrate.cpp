#include "sluice/kernels/integrate/integrate.hpp"

#include <numeric>

#include "sluice/kernels/base/real_type.hpp"
#include "sluice/kernels/device/grid_cpu.hpp"

namespace sluice {
namespace {

constexpr u64 kNumbers = PartialSums<float, 1>::kNumbers;
constexpr u64 kMostExactTerms = 256;  // of 16 bits, in float32
constexpr u64 kWideRow = u64{1} << 18U;

// Small groups give a GPU enough threads. Wide rows do that anyway, and each level costs them much memory.
std::vector<u64> spans_for(u64 columns) {
  if (columns >= kWideRow) return {1024, kUnbounded};
  return {64, 64, 64, kUnbounded};
}

// Short sums of few columns would leave a CPU's lanes empty, so each lane takes one sum. It adds in the same order.
// Whatever is out of the ordinary, such as a NaN or a sum that began earlier, is left to AddGroups.
template <class T, class Real>
struct AddShortSums {
  const AddGroups<Real>& add;

  template <u32 Lanes>
  void run(u64 column, u64 first) const {
    const u64 length = add.level.items;
    const u64 group = add.first_group + first;
    const u64 skipped = add.skipped_before(group);
    PerLane<Real, Lanes> sums{};
    bool is_ordinary = first != 0 && skipped == add.skipped_before(group + Lanes - 1);
    if (is_ordinary) {
      const T* from = reinterpret_cast<const T*>(add.samples.data) +
                      (((group * length) + skipped - add.begin) * add.columns) + column;
      const auto add_up = [&](auto items, auto columns) {
        for (u64 item = 0; item < items; ++item) {
          for (u32 lane = 0; lane < Lanes; ++lane)
            sums[lane] += static_cast<Real>(from[((lane * items) + item) * columns]);
        }
      };
      // The shortest can be read in whole vectors.
      const auto add_series = [&]<u64 Length>() {
        add_up(std::integral_constant<u64, Length>{}, std::integral_constant<u64, 1>{});
      };
      add.columns == 1 && length == 2   ? add_series.template operator()<2>()
      : add.columns == 1 && length == 4 ? add_series.template operator()<4>()
                                        : add_up(length, add.columns);
      for (const Real sum : sums) is_ordinary &= !std::isnan(sum);
    }
    for (u32 lane = 0; lane < Lanes; ++lane) add.to[((first + lane) * add.columns) + column] = sums[lane];
    for (u32 lane = 0; lane < Lanes && !is_ordinary; ++lane) add_with_care(first + lane, column);
  }

  [[gnu::noinline]] void add_with_care(u64 row, u64 column) const { add.template run<1>(row, column); }
};

// Returns false if the level does not suit that.
template <class Real>
bool try_short_sums(Crew& crew, const AddGroups<Real>& add) {
  constexpr u64 kFewColumns = 4;
  const u64 sums = add.end_group - add.first_group;
  if (add.partials != nullptr || !add.gives_totals || add.compensated || add.has_steps() || add.columns > kFewColumns ||
      sums < 2 || add.end_group * add.level.items > add.end) {
    return false;
  }
  return visit_sample_type(add.samples.stored(), [&]<class T>(T) {
    if constexpr (std::is_same_v<RealFor<T>, Real>)
      run_grid_on_cpu(crew, {add.columns, sums, add.level.items}, AddShortSums<T, Real>{add});
    return std::is_same_v<RealFor<T>, Real>;
  });
}

template <class Real>
void add_groups(const Queue& queue, const AddGroups<Real>& add) {
  if constexpr (kWithCuda) {
    if (queue.on_gpu()) return add_groups_on_gpu(queue, add);
  }
  if (try_short_sums(queue.crew(), add)) return;
  run_grid_on_cpu(queue.crew(), {add.rows(), add.columns, std::min(add.level.span, add.level.items)}, add);
}

}  // namespace

Integrator::Integrator(const IntegrationShape& shape, u64 most_rows) : shape_(shape) {
  u64 items = shape.length;
  u64 most_items = most_rows;
  for (const u64 span : spans_for(shape.columns)) {
    levels_.push_back({items, span, WideDivisor(ceil_div(items, span))});
    if (items <= span) return;
    // Each sum can end in a short group, and a job can begin and end inside one.
    most_items = std::min(most_items, (most_items / span) + (most_items / items) + 3);
    most_groups_.push_back(most_items);
    items = levels_.back().groups.value();
  }
}

// A row for each level to carry, then each level's finished groups.
u64 Integrator::scratch_bytes() const {
  const u64 rows = std::accumulate(most_groups_.begin(), most_groups_.end(), u64{levels_.size()});
  return rows * shape_.columns * kNumbers * size_of(shape_.sum_type);
}

template <class Real>
void Integrator::run_as(const Queue& queue, const IntegrationJob& job) const {
  const u64 row_numbers = kNumbers * shape_.columns;
  Real* carry = reinterpret_cast<Real*>(job.scratch);
  Real* finished = carry + (levels_.size() * row_numbers);
  if (job.starts_afresh) run_grid(queue, {1, levels_.size() * row_numbers}, ClearSums<Real>{carry});

  const auto repeats = [&](const SampleStep& step) { return shape_.columns % step.period.value() == 0; };
  AddGroups<Real> add{
      .columns = shape_.columns,
      .compensated = shape_.compensated,
      .fills = shape_.fills,
      .begin = job.begin,
      .end = job.end,
      .samples = job.samples,
      .rows_share_levels = std::ranges::all_of(std::span(job.samples.steps.list, job.samples.steps.count), repeats),
      .adds_as_integers = size_of(job.samples.stored()) == 1 || sizeof(Real) == sizeof(double) ||
                          std::min(levels_[0].span, levels_[0].items) <= kMostExactTerms,
      .sums_between_skips = WideDivisor(shape_.sums_between_skips),
      .skip = shape_.skip};
  for (size_t depth = 0; depth < levels_.size(); ++depth, carry += row_numbers) {
    const bool is_last = depth + 1 == levels_.size();
    add.level = levels_[depth];
    const u64 next_group = add.level.group_of(add.end);
    const bool next_has_begun = add.level.items_of(next_group).begin < add.end;
    add.first_group = add.level.group_of(add.begin);
    add.end_group = next_group + (next_has_begun && job.cuts_short ? 1 : 0);
    add.carries = next_has_begun && !job.cuts_short && add.begin < add.end;
    add.carry = carry;
    add.to = is_last ? reinterpret_cast<Real*>(job.output) : finished;
    add.gives_totals = is_last;
    add_groups(queue, add);
    if (is_last) return;
    add.begin = add.first_group;
    add.end = add.end_group;
    add.partials = finished;
    finished += most_groups_[depth] * row_numbers;
  }
}

void Integrator::run(const Queue& queue, const IntegrationJob& job) const {
  shape_.sum_type == SampleType::float32 ? run_as<float>(queue, job) : run_as<double>(queue, job);
}

}  // namespace sluice
