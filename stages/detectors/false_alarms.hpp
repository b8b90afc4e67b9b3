// Lets a detector take its level from a rate of false alarms.
#pragma once

#include <map>

#include "sluice/kernels/base/level.hpp"
#include "sluice/pipeline/component.hpp"
#include "sluice/pipeline/stream.hpp"

namespace sluice {

// `false_alarm_rate`, which a detector takes in place of a level.
class FalseAlarms {
 public:
  static constexpr const char* kKey = "false_alarm_rate";

  void declare(Parameters& parameters);
  // Refuses it beside this key for a level.
  static void check_against(const std::string& level_key, Checker& check);
  // For a stage of this type, which needs just one of it, `above` and `below`.
  static void check_one_level(const std::string& type, Checker& check);
  // The level that the input's noise passes at that rate. Nothing, if the key is absent or wrong.
  std::optional<Quantity> plan(const StreamInfo& input, Polarity polarity, Checker& check);
  [[nodiscard]] std::map<std::string, double> figures() const;

 private:
  std::optional<Quantity> rate_;
  std::optional<double> level_;
};

}  // namespace sluice
