// Chooses the kind of picture that suits the source, and makes it from previews.
#pragma once

#include <limits>

#include "sluice/pipeline/control/run.hpp"
#include "sluice/tools/monitor/picture.hpp"
#include "sluice/tools/monitor/recent_candidates.hpp"

namespace sluice {

class Painter {
 public:
  explicit Painter(const Plan& plan);

  // Whether the picture is of the recent past, and not of one frame.
  [[nodiscard]] bool rolls() const { return blank_.rolling; }
  // The most source frames from a published candidate to the frame that decides it.
  [[nodiscard]] u64 lookahead() const { return lookahead_; }

  // Of the preview's last frame that has a candidate, or else of its last.
  [[nodiscard]] Picture paint_frame(const Preview& preview, std::span<const ShownCandidate> candidates) const;

  void roll(const Preview& preview, double frames_per_second);
  // After roll().
  [[nodiscard]] Picture paint_past(std::span<const ShownCandidate> candidates) const;

 private:
  // How a frame's cells fall on one side of the picture.
  struct Fold {
    Axis axis{.length = 1};
    u64 stride = 1;
    u64 bins = 1;

    [[nodiscard]] u64 bin_of(u64 cell) const {
      return bins == 1 ? 0 : cell / stride % axis.length * bins / axis.length;
    }
  };

  struct Bin {
    double low = std::numeric_limits<double>::quiet_NaN();
    double high = low;
    double sum = 0;
    double count = 0;
  };

  struct Column {
    u64 first = 0;
    u64 frames = 0;  // that were seen
    std::vector<Bin> bins;
  };

  void choose_layout();
  void add_frame(const Preview& preview, u64 frame, std::span<Bin> bins) const;
  void append_extremes(Picture& picture, std::span<const Bin> bins) const;
  void flatten_bands(Picture& picture) const;
  [[nodiscard]] Picture::Mark mark_of(const Candidate& candidate) const;

  const StreamInfo& stream_;
  const Catalog& catalog_;
  u64 lookahead_ = 0;
  Picture blank_;
  double factor_ = 1;  // from counts to the picture's unit
  Fold x_;
  Fold y_;

  std::deque<Column> past_;
  u64 span_ = 1;  // the frames that the picture is wide
  u64 end_ = 0;
  u64 restarts_ = 0;
};

}  // namespace sluice
