#include "sluice/stages/detectors/false_alarms.hpp"

#include <fmt/format.h>

#include "sluice/stages/detectors/noise_level.hpp"

namespace sluice {
namespace {

constexpr double kLeastChance = 1e-100;

double chance_for_each_sample(const Quantity& rate, const StreamInfo& input) {
  const std::optional<Coordinate>& time = input.axes[0].coordinate;
  if (time && !time->unit.empty() && !input.frame_seconds())
    throw InputError(
        fmt::format("it counts by the second, and time's step of {} {} is no such length", time->step, time->unit));
  if (!rate.unit.empty() && !input.frame_seconds())
    throw InputError(
        "a rate with a unit needs a step and a unit for time in the source's 'axes'; a bare number counts by the "
        "frame");
  const std::optional<long double> count = rate.unit.empty() ? rate.number : convert_to(rate, "Hz");
  if (!count) throw InputError(fmt::format("cannot convert '{}' to 'Hz'", rate.unit));

  const double samples = static_cast<double>(input.cells()) / input.frame_seconds().value_or(1);
  const double chance = static_cast<double>(*count) / samples;
  if (chance < kLeastChance || chance >= 1) {
    throw InputError(fmt::format("it must lie between {:g} and {:g}, which is every sample of a {}",
                                 kLeastChance * samples, samples, input.frame_seconds() ? "second" : "frame"));
  }
  return chance;
}

}  // namespace

void FalseAlarms::declare(Parameters& parameters) {
  parameters
      .add(kKey, rate_,
           "In place of a level: how many samples of noise may pass it each second, or each frame if time has "
           "no unit.")
      .changeable();
}

void FalseAlarms::check_against(const std::string& level_key, Checker& check) {
  if (check.given(level_key)) check.refuse_if_typed(kKey, fmt::format("give '{}' or '{}', not both", level_key, kKey));
}

void FalseAlarms::check_one_level(const std::string& type, Checker& check) {
  if (!check.given("above") && !check.given("below") && !check.given(kKey))
    check.refuse("above", type + " requires 'above', or 'below' for negative pulses, or 'false_alarm_rate'");
  check_against(check.given("above") ? "above" : "below", check);
  if (check.given("above")) check.refuse_if_typed("below", "give 'above' or 'below', not both");
}

std::optional<Quantity> FalseAlarms::plan(const StreamInfo& input, Polarity polarity, Checker& check) {
  if (!rate_ || !check.attempt(kKey, [&] {
        level_ = level_passed_by_noise(input, chance_for_each_sample(*rate_, input), polarity);
      })) {
    return std::nullopt;
  }
  return Quantity{*level_};
}

std::map<std::string, double> FalseAlarms::figures() const {
  if (!level_) return {};
  return {{"level", *level_}};
}

}  // namespace sluice
