#include "sluice/pipeline/observations.hpp"

namespace sluice {

void Observations::begin(Observation observation) {
  if (observation.from == Position{}) observation.pointing.update(typed);
  add(std::move(observation));
}

void Observations::add(Observation observation) {
  const Position from = observation.from;
  auto shared = std::make_shared<const Observation>(std::move(observation));
  const std::scoped_lock lock(mutex_);
  by_start_[from] = std::move(shared);
}

void Observations::point(Position from, const Pointing& pointing) {
  Observation changed{from, start_mjd(from.restarts), at(from)->pointing};
  changed.pointing.update(pointing);
  add(std::move(changed));
}

void Observations::forget_headers_pointings() {
  for (auto& [from, observation] : by_start_)
    observation = std::make_shared<const Observation>(Observation{from, observation->start_mjd, typed});
}

std::shared_ptr<const Observation> Observations::at(Position position) const {
  const std::scoped_lock lock(mutex_);
  return std::prev(by_start_.upper_bound(position))->second;
}

std::optional<long double> Observations::start_mjd(u64 restarts) const {
  const std::shared_ptr<const Observation> latest = at({restarts, kUnbounded});
  return latest->from.restarts == restarts ? latest->start_mjd : std::nullopt;
}

StreamInfo Observations::describe(StreamInfo stream, Position position) const {
  stream.start_mjd = start_mjd(position.restarts);
  const std::shared_ptr<const Observation> observation = at(position);
  if (observation->from == Position{} && !brings_dates) return stream;  // whose header's own spelling is kept
  for (const char* key : {"source_name", "ra", "dec", "beam_positions"}) stream.metadata.erase(key);
  observation->pointing.write_to(stream.metadata);
  return stream;
}

}  // namespace sluice
