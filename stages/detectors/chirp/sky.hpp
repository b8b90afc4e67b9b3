// Where a stream's samples come from: in frequency, and on the sky.
#pragma once

#include "sluice/stages/detectors/chirp/chirp_settings.hpp"

namespace sluice {

struct TrackPosition {
  double ra = 0;   // in hours
  double dec = 0;  // in degrees
};

class Sky {
 public:
  Sky(const StreamInfo& stream, const ChirpSettings& settings, Checker& check);

  [[nodiscard]] bool is_inverted() const { return inverted_; }
  // In degrees, at the middle of the band.
  [[nodiscard]] double beam() const { return beam_; }
  // In Hz: that of bin 0, and that of the middle of the series' band.
  [[nodiscard]] double base_of(u64 series) const { return bases_[series / series_of_channel_ % bases_.size()]; }
  [[nodiscard]] double middle_of(u64 series) const { return base_of(series) + base_to_middle_; }
  // Seconds count from frame 0. Nothing if the stream has no track.
  [[nodiscard]] std::optional<TrackPosition> position_at(double seconds) const;

 private:
  struct Fix {
    double seconds = 0;
    TrackPosition position;
  };

  void read_track(const std::string& text, Checker& check);

  bool inverted_ = false;
  double beam_ = 0;
  std::vector<double> bases_;  // of the channels, or one for all
  u64 series_of_channel_ = 1;
  double base_to_middle_ = 0;
  std::vector<Fix> track_;
};

}  // namespace sluice
