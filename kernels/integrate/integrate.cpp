#include "sluice/kernels/integrate/integrate.hpp"

#include <numeric>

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

template <class Real>
void add_groups(const Queue& queue, const AddGroups<Real>& add) {
  if constexpr (kWithCuda) {
    if (queue.on_gpu()) return add_groups_on_gpu(queue, add);
  }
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
