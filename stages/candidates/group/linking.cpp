#include "sluice/stages/candidates/group/linking.hpp"

#include <fmt/format.h>

#include <numeric>

#include "sluice/stages/formats/number_file.hpp"

namespace sluice {
namespace {

constexpr u64 kMostGroupedCells = u64{1} << 28U;
constexpr u64 kAnyDistance = u64{1} << 62U;

}  // namespace

void Linking::declare(Parameters& parameters) {
  parameters.add("within", within_,
                 "How far apart two linked hits may be, as in `{time: 10, channel: all}`. By default 0 along time, and "
                 "1 on other axes.");
  parameters.add("diagonal", diagonal_, "Whether linked hits may be apart on several axes at once.");
  parameters.add("neighbours", neighbours_,
                 "A file with two linked cells in each row, in place of `within` on the frame axes.");
}

std::vector<u64> Linking::read_distances(const StreamInfo& stream) const {
  std::vector<u64> distances(stream.axes.size(), 1);
  distances[0] = 0;
  for (const Keyed<SpanLength>& entry : within_) {
    const size_t axis = stream.find_axis(entry.key);
    if (axis != 0 && !neighbours_.empty())
      throw InputError(entry.origin, fmt::format("'neighbours' links the cells, so leave '{}' out", entry.key));
    distances[axis] = entry.value.length
                          ? std::min(static_cast<u64>(stream.axes[axis].samples_in(*entry.value.length)), kAnyDistance)
                          : kAnyDistance;
  }
  return distances;
}

void Linking::read_pairs(u64 cells) {
  const NumberFile file(neighbours_, kMostGroupedCells);
  if (file.shape.back() != 2 || file.shape.size() > 2) {
    throw InputError(fmt::format("{} has shape [{}]; expected a row of two cells for each pair", neighbours_.string(),
                                 fmt::join(file.shape, ", ")));
  }
  std::vector<std::pair<u32, u32>> pairs;
  for (size_t entry = 0; entry < file.numbers.size(); ++entry) {
    const long double cell = file.numbers[entry];
    if (cell < 0 || cell >= static_cast<long double>(cells) || cell != std::floor(cell)) {
      throw InputError(fmt::format("{}: pair {} has {}; the cells are numbered 0 to {}", neighbours_.string(),
                                   (entry / 2) + 1, static_cast<double>(cell), cells - 1));
    }
    if (entry % 2 == 0) continue;
    const auto [a, b] = pairs.emplace_back(static_cast<u32>(file.numbers[entry - 1]), static_cast<u32>(cell));
    pairs.emplace_back(std::pair(b, a));
  }
  std::ranges::sort(pairs);
  pairs.erase(std::ranges::unique(pairs).begin(), pairs.end());
  pairs_.assign(cells + 1, 0);
  for (const auto& pair : pairs) ++pairs_[pair.first];
  most_neighbours_ = 1 + std::ranges::max(pairs_);
  std::exclusive_scan(pairs_.begin(), pairs_.end(), pairs_.begin(), static_cast<u32>(cells + 1));
  for (const auto& pair : pairs) pairs_.push_back(pair.second);
}

Links Linking::plan(const std::vector<Axis>& axes, Checker& check) {
  const StreamInfo stream{.axes = axes};
  if (axes.size() > 1 + kMostGroupedAxes || stream.cells() > kMostGroupedCells) {
    check.refuse("input", fmt::format("group takes frames of up to {} axes and 2^28 cells", kMostGroupedAxes));
    return {};
  }
  std::vector<u64> distances(axes.size());
  check.attempt("within", [&] { distances = read_distances(stream); });
  Links links{.frames = distances[0], .diagonal = diagonal_};
  for (size_t index = axes.size() - 1; index > 0; --index) {
    const auto length = static_cast<u32>(std::max<u64>(axes[index].length, 1));
    const auto within = static_cast<u32>(std::min<u64>(distances[index], length - 1));
    const bool counts =
        !neighbours_.empty() || (distances[index] != kAnyDistance && (!diagonal_ || within + 1 < length));
    links.axes[links.rank++] = {Divisor(length), counts ? within : 0, counts ? links.sites : 0, axes[index].wraps};
    if (!counts) continue;
    links.sites *= length;
    const u64 row = std::min((2 * within) + 1, length);
    most_neighbours_ = diagonal_ ? most_neighbours_ * row : most_neighbours_ + row - 1;
  }
  if (neighbours_.empty()) return links;
  check.reads("neighbours", neighbours_);
  if (check.attempt("neighbours", [&] { read_pairs(stream.cells()); })) links.pairs = pairs_.data();
  return links;
}

}  // namespace sluice
