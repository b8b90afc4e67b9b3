// The VOEvent 2.0 of a burst's detection, in the form agreed for fast radio bursts.
#pragma once

#include "sluice/pipeline/annotation.hpp"

namespace sluice {

enum class AlertRole : std::uint8_t { test, observation };
constexpr auto enum_names(AlertRole /*tag*/) {
  return std::array<std::string_view, 2>{"test", "observation"};
}

// What all alerts of a run share.
struct AlertSender {
  AlertRole role = AlertRole::test;
  std::string ivorn = "ivo://example.org/sluice";
  std::string contact_name;
  std::string contact_email;
  std::optional<double> beam_radius;  // in degrees
  StreamInfo stream;                  // the source's
};

struct AlertedBurst {
  Annotation annotation;  // with a date
  double dm = 0;
  double snr = 0;
  double width_seconds = 0;
};

std::string write_voevent(const AlertSender& sender, const AlertedBurst& burst);

}  // namespace sluice
