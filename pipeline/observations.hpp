// When a stream's frames were taken and where the telescope looked, as both change during a run.
#pragma once

#include <mutex>

#include "sluice/pipeline/pointing.hpp"
#include "sluice/pipeline/stream.hpp"

namespace sluice {

// What holds from one frame on.
struct Observation {
  Position from;
  std::optional<long double> start_mjd;  // where the time coordinate of that numbering is 0
  Pointing pointing;
};

// A run's observations, by position. Any thread may add to it, before the frames concerned are searched, or read it.
class Observations {
 public:
  // Set before the run by a source that will add dates, and so may have none in its stream.
  bool brings_dates = false;
  // Set before the run to what the pipeline says, which overrules the first observation's header.
  Pointing typed;
  // Set before the run if another process annotates the candidates, and would not hear of a new pointing.
  bool is_reported_elsewhere = false;

  // Replaces all that was known from that position on, as a new header does.
  void begin(Observation observation);
  // Changes only what `pointing` knows, until the next observation begins.
  void point(Position from, const Pointing& pointing);
  // Leaves only what the pipeline says of the pointing. For use before the run.
  void forget_headers_pointings();

  // The latest that began at or before the position. Its date holds only within its own numbering: see start_mjd().
  [[nodiscard]] std::shared_ptr<const Observation> at(Position position) const;
  [[nodiscard]] std::optional<long double> start_mjd(u64 restarts) const;
  // The stream with the date and the pointing that hold at the position.
  [[nodiscard]] StreamInfo describe(StreamInfo stream, Position position) const;

 private:
  void add(Observation observation);

  mutable std::mutex mutex_;
  std::map<Position, std::shared_ptr<const Observation>> by_start_{{{}, std::make_shared<Observation>()}};
};

}  // namespace sluice
