// Gathers the samples around one candidate into a trace or an image.
#pragma once

#include <span>

#include "sluice/pipeline/stream.hpp"

namespace sluice::plot {

// What a picture needs of a candidate.
struct CandidateNumbers {
  std::vector<std::pair<std::string, u64>> index;  // in its own order
  std::map<std::string, double> numbers;           // its fields, and `coord.AXIS`

  [[nodiscard]] std::optional<double> number(const std::string& name) const;
  [[nodiscard]] std::optional<u64> index_on(const std::string& axis) const;
};

struct Ruler {
  std::string name;
  double from = 0;
  double to = 0;
};

// The data around one candidate, gathered as the frames go by.
class Picture {
 public:
  Picture(const CandidateNumbers& candidate, StreamInfo stream);

  [[nodiscard]] u64 first_frame() const { return static_cast<u64>(std::max<i64>(frames_.first, 0)); }
  [[nodiscard]] u64 end_frame() const { return static_cast<u64>(frames_.first + frames_.length() + longest_delay_); }
  void add(u64 number, std::span<const double> cells);
  // Row by row, from the bottom. NaN where no frame came.
  [[nodiscard]] std::vector<double> values() const;

  std::string kind;
  u64 restarts = 0;  // of the sender, before its frames
  u64 frame = 0;     // the candidate's, in the source
  u64 columns = 1;
  std::optional<u64> marked_column;
  std::optional<u64> marked_row;
  Ruler across;
  Ruler up;
  std::string foreign_axis;  // one of the candidate's that the input lacks

 private:
  // Positions on one axis, in bins.
  struct Stretch {
    i64 first = 0;
    i64 bins = 1;
    i64 step = 1;

    [[nodiscard]] i64 length() const { return bins * step; }
    [[nodiscard]] std::optional<u64> bin_of(i64 position) const;
    // Moved, and if need be shortened, to lie within the axis.
    static Stretch around(std::optional<u64> centre, const Axis& axis, i64 most_bins, i64 step = 1);
  };

  void find_frame(const CandidateNumbers& candidate);
  void plan_waterfall(const CandidateNumbers& candidate, size_t band);
  void plan_in_frame(const CandidateNumbers& candidate, size_t column_axis, size_t row_axis);
  void plan_trace_along_time(const CandidateNumbers& candidate);
  void overlay_channels(const CandidateNumbers& candidate);
  void choose_cells(const CandidateNumbers& candidate, bool adds_others);
  [[nodiscard]] Ruler ruler_of(size_t axis, const Stretch& stretch) const;

  // A cell of the frame that is drawn.
  struct Tap {
    u64 cell;
    u64 pixel;  // if time runs across, that of its row's first column
    i64 delay;
  };

  StreamInfo stream_;
  double stride_ = 1;
  Stretch frames_;
  size_t column_axis_ = 0;
  size_t row_axis_ = 0;  // 0 for a single row
  Stretch columns_;
  Stretch rows_;
  std::vector<i64> delays_;  // along the row axis
  i64 longest_delay_ = 0;
  bool levels_rows_ = false;
  std::vector<Tap> taps_;
  std::vector<double> sums_;
  std::vector<u64> counts_;
};

}  // namespace sluice::plot
