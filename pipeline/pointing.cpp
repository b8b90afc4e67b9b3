#include "sluice/pipeline/pointing.hpp"

#include <fmt/format.h>

#include <cmath>
#include <sstream>

namespace sluice {
namespace {

constexpr double kDegreesPerHour = 15;

// From "19:21:44.8" or "-00:30", in the unit of the first part.
std::optional<double> read_sexagesimal(const std::string& text) {
  if (text.find(':') == std::string::npos) return std::nullopt;
  std::istringstream parts(text);
  double sum = 0;
  double weight = 1;
  for (std::string part; std::getline(parts, part, ':'); weight /= 60) {
    const std::optional<Quantity> number = parse_quantity(part);
    if (!number || !number->unit.empty() || (weight < 1 && (number->number < 0 || number->number > 60)))
      return std::nullopt;
    sum += weight * std::abs(static_cast<double>(number->number));
  }
  return text.starts_with('-') ? -sum : sum;
}

std::string write_sexagesimal(double value) {
  constexpr i64 kTicks = 10000;  // in a second
  const i64 ticks = std::llround(std::abs(value) * 3600 * kTicks);
  return fmt::format("{:02}:{:02}:{:02}.{:04}", ticks / kTicks / 3600, ticks / kTicks / 60 % 60, ticks / kTicks % 60,
                     ticks % kTicks);
}

struct AngleKind {
  double least;
  double most;
  double degrees_per_unit;  // of its sexagesimal form
  std::string_view expected;

  [[nodiscard]] std::optional<double> if_in_range(double degrees) const {
    return degrees >= least && degrees <= most ? std::optional(degrees) : std::nullopt;
  }
  [[nodiscard]] std::optional<double> from_sexagesimal(const std::string& text) const {
    const std::optional<double> units = read_sexagesimal(text);
    return units ? if_in_range(*units * degrees_per_unit) : std::nullopt;
  }
  [[nodiscard]] double read(const Value& value) const {
    const std::optional<Quantity> number = parse_quantity(value.text);
    const std::optional<double> degrees = number && (number->unit.empty() || number->unit == "deg")
                                              ? if_in_range(static_cast<double>(number->number))
                                              : from_sexagesimal(value.text);
    if (!degrees) refuse_value(value, expected);
    return *degrees;
  }
};

constexpr AngleKind kRightAscension{0, 360, kDegreesPerHour, "0 to 360 degrees, or hours as in 19:21:44.8"};
constexpr AngleKind kDeclination{-90, 90, 1, "-90 to 90 degrees, as in 21.88 or +21:53:02"};

}  // namespace

template <>
struct Reader<SkyPosition> {
  static SkyPosition read(const Value& value) {
    if (value.kind != Value::Kind::list || value.items.size() != 2) refuse_value(value, "a pair, as in [ra, dec]");
    return {kRightAscension.read(value.items[0]), kDeclination.read(value.items[1])};
  }
  static std::string type() { return "[ra, dec]"; }
};

Pointing Reader<Pointing>::read(const Value& value) {
  Pointing pointing;
  Parameters parameters;
  parameters.add("name", pointing.name, "What is being observed.");
  parameters.add("ra", pointing.ra, "The right ascension.").assign = [&](const Value& typed) {
    pointing.ra = kRightAscension.read(typed);
  };
  parameters.add("dec", pointing.dec, "The declination.").assign = [&](const Value& typed) {
    pointing.dec = kDeclination.read(typed);
  };
  parameters.add("beams", pointing.beams, "Each beam's position.");
  Mistakes mistakes;
  parameters.read(value, mistakes);
  mistakes.throw_if_any();
  return pointing;
}

Pointing Pointing::in_metadata(const std::map<std::string, std::string>& metadata) {
  const auto text_of = [&](const char* key) { return metadata.contains(key) ? metadata.at(key) : ""; };
  Pointing pointing{text_of("source_name"), kRightAscension.from_sexagesimal(text_of("ra")),
                    kDeclination.from_sexagesimal(text_of("dec"))};
  std::istringstream beams(text_of("beam_positions"));
  for (SkyPosition beam; beams >> beam.ra >> beam.dec; beams.ignore()) pointing.beams.push_back(beam);
  return pointing;
}

void Pointing::write_to(std::map<std::string, std::string>& metadata) const {
  if (!name.empty()) metadata["source_name"] = name;
  if (ra) metadata["ra"] = write_sexagesimal(*ra / kDegreesPerHour);
  if (dec) metadata["dec"] = (*dec < 0 ? "-" : "+") + write_sexagesimal(*dec);
  if (ra || dec) metadata.erase("beam_positions");
  std::string list;
  for (const SkyPosition& beam : beams) list += fmt::format("{}{} {}", list.empty() ? "" : ", ", beam.ra, beam.dec);
  if (!beams.empty()) metadata["beam_positions"] = list;
}

void Pointing::update(const Pointing& later) {
  if (!later.name.empty()) name = later.name;
  if ((later.ra && later.ra != ra) || (later.dec && later.dec != dec) || !later.beams.empty()) beams = later.beams;
  if (later.ra) ra = later.ra;
  if (later.dec) dec = later.dec;
}

std::optional<SkyPosition> Pointing::position_of(std::optional<u64> beam) const {
  if (beam && !beams.empty()) return *beam < beams.size() ? std::optional(beams[*beam]) : std::nullopt;
  return ra && dec ? std::optional(SkyPosition{*ra, *dec}) : std::nullopt;
}

}  // namespace sluice
