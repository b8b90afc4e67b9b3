// What others need to act on a candidate: its identifier, its date and its place on the sky.
#pragma once

#include "sluice/pipeline/calendar.hpp"
#include "sluice/pipeline/observations.hpp"

namespace sluice {

// The metadata that tells one live run from another unless the stream brings dates that do so.
inline constexpr const char* kRunToken = "run_token";

struct Annotation {
  u128 id = 0;
  std::optional<long double> mjd;
  std::optional<u64> beam;
  std::optional<SkyPosition> position;
  std::shared_ptr<const Observation> observation;
};

// Annotates one stage's candidates.
class Annotator {
 public:
  explicit Annotator(Schema schema);

  // `fields` are the candidate's own.
  [[nodiscard]] Annotation of(const Candidate& candidate, std::span<const Number> fields) const;

 private:
  Schema schema_;
  std::optional<Calendar> calendar_;
  std::string origin_;  // the part of an identifier's text that all candidates share
};

// As a UUID.
std::string format_id(u128 id);
// A random one.
std::string make_run_token();

}  // namespace sluice
