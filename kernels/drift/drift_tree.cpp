#include "sluice/kernels/drift/drift_tree.hpp"

#include <map>
#include <numeric>

namespace sluice {
namespace {

constexpr u64 kBranches = 4;
constexpr u64 kExactFrames = 16;

// floor(drift * frame / (frames - 1) + 1/2)
i64 nearest_channel(i64 drift, u64 frames, u64 frame) {
  const auto steps = static_cast<i64>(std::max<u64>(frames - 1, 1));
  const i64 doubled = (2 * drift * static_cast<i64>(frame)) + steps;
  return (doubled / (2 * steps)) - (doubled % (2 * steps) < 0 ? 1 : 0);
}

// A stretch of a path, from its own first channel.
struct Path {
  u64 first_frame;
  u64 frames;
  i64 drift;
  std::vector<i64> channels;  // only of a short one

  static Path straight(u64 first_frame, u64 frames, i64 drift) {
    Path path{first_frame, frames, drift, {}};
    for (u64 frame = 0; frames <= kExactFrames && frame < frames; ++frame)
      path.channels.push_back(nearest_channel(drift, frames, frame));
    return path;
  }

  [[nodiscard]] i64 channel_at(u64 frame) const {
    return channels.empty() ? nearest_channel(drift, frames, frame) : channels[frame];
  }

  [[nodiscard]] Path part(u64 begin, u64 end) const {
    Path part = straight(first_frame + begin, end - begin, channel_at(end - 1) - channel_at(begin));
    for (u64 frame = begin; !channels.empty() && frame < end; ++frame)
      part.channels[frame - begin] = channels[frame] - channels[begin];
    return part;
  }

  bool operator<(const Path& other) const {
    return std::tie(first_frame, drift, channels) < std::tie(other.first_frame, other.drift, other.channels);
  }
};

// Returns the level that sums these paths, and replaces them with their distinct parts.
SumLevel split(std::vector<Path>& paths) {
  SumLevel level;
  std::map<Path, u32> rows;
  std::vector<Path> parts;
  for (const Path& path : paths) {
    RowRecipe& recipe = level.emplace_back();
    const u64 branches = std::min(kBranches, path.frames);
    for (u64 branch = 0; branch < branches; ++branch) {
      const u64 begin = path.frames * branch / branches;
      const auto [entry, is_new] =
          rows.emplace(path.part(begin, path.frames * (branch + 1) / branches), static_cast<u32>(parts.size()));
      if (is_new) parts.push_back(entry->first);
      recipe.push_back({entry->second, path.channel_at(begin)});
    }
  }
  paths = std::move(parts);
  return level;
}

}  // namespace

std::vector<SumLevel> plan_drift_tree(u64 frames, u64 most) {
  std::vector<i64> drifts((2 * most) + 1);
  std::iota(drifts.begin(), drifts.end(), -static_cast<i64>(most));
  return plan_drift_tree(frames, drifts, static_cast<i64>(most), kBranches);
}

std::vector<SumLevel> plan_drift_tree(u64 frames, std::span<const i64> drifts, i64 margin, u64 leaf_frames) {
  std::vector<Path> paths;
  for (const i64 drift : drifts) paths.push_back(Path::straight(0, frames, drift));
  std::vector<SumLevel> levels;
  for (u64 longest = frames; longest > leaf_frames; longest = ceil_div(longest, kBranches))
    levels.push_back(split(paths));

  SumLevel& lowest = levels.emplace_back();
  for (const Path& path : paths) {
    RowRecipe& recipe = lowest.emplace_back();
    for (u64 frame = 0; frame < path.frames; ++frame)
      recipe.push_back({static_cast<u32>(path.first_frame + frame), margin + path.channel_at(frame)});
  }
  std::ranges::reverse(levels);
  return levels;
}

}  // namespace sluice
