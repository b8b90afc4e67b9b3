// The parts of a recording that are JSON.
#pragma once

#include "sluice/pipeline/change.hpp"
#include "sluice/pipeline/observations.hpp"
#include "sluice/pipeline/stage.hpp"

namespace sluice::recording {

struct Description {
  StreamInfo stream;
  std::string pipeline;  // as JSON, which is YAML too
  Form form{};
  bool per_device = false;
  std::string started;                       // UTC
  std::map<std::string, std::string> files;  // that stages read, with their fingerprints

  [[nodiscard]] std::string to_json() const;
  // Throws an InputError.
  static Description from_json(std::string_view text);
};

struct StoredChange {
  Change change;  // without its pipeline
  std::string pipeline;

  static std::string to_json(const Change& change);
  static StoredChange from_json(std::string_view text);
};

std::string json_of(const Observation& observation);
Observation observation_in(std::string_view json);

// Every scalar is a string.
std::string json_of(const Value& settings);

}  // namespace sluice::recording
