#include "sluice/stages/sinks/voevent.hpp"

#include <fmt/format.h>

#include <boost/property_tree/ptree.hpp>
#include <boost/property_tree/xml_parser.hpp>
#include <numbers>
#include <sstream>

#include "sluice/pipeline/text/printable.hpp"
#include "sluice/stages/common/streams.hpp"

namespace sluice {
namespace {

using XmlNode = boost::property_tree::ptree;

constexpr const char* kVoeventCoordinates = "UTC-FK5-GEO";

// Longitude and latitude, in degrees.
std::pair<double, double> galactic_of(const SkyPosition& position) {
  constexpr double kDegree = std::numbers::pi / 180;
  constexpr SkyPosition kGalacticPole{192.85948, 27.12825};
  constexpr double kLongitudeOfCelestialPole = 122.93192;
  const double dec = position.dec * kDegree;
  const double pole = kGalacticPole.dec * kDegree;
  const double turn = (position.ra - kGalacticPole.ra) * kDegree;
  const double east = std::cos(dec) * std::sin(turn);
  const double north = (std::sin(dec) * std::cos(pole)) - (std::cos(dec) * std::sin(pole) * std::cos(turn));
  const double up = (std::sin(dec) * std::sin(pole)) + (std::cos(dec) * std::cos(pole) * std::cos(turn));
  return {std::fmod(kLongitudeOfCelestialPole - (std::atan2(east, north) / kDegree) + 360, 360),
          std::atan2(up, std::hypot(east, north)) / kDegree};
}

class ParameterGroup {
 public:
  ParameterGroup(XmlNode& event, const char* name) : group_(event.add_child("What.Group", {})) {
    group_.put("<xmlattr>.name", name);
  }

  template <class Number>
  void add(const char* name, Number value, const char* unit = nullptr, const char* ucd = nullptr) {
    XmlNode& attributes = add_text(name, fmt::format("{}", value));
    attributes.put("dataType", std::is_integral_v<Number> ? "int" : "float");
    if (unit != nullptr) attributes.put("unit", unit);
    if (ucd != nullptr) attributes.put("ucd", ucd);
  }

  XmlNode& add_text(const char* name, const std::string& value) {
    XmlNode& attributes = group_.add_child("Param", {}).add_child("<xmlattr>", {});
    attributes.put("name", name);
    attributes.put("value", printable_utf8(value));
    return attributes;
  }

 private:
  XmlNode& group_;
};

void add_who(XmlNode& event, const AlertSender& sender) {
  const auto now = std::chrono::duration<long double>(std::chrono::system_clock::now().time_since_epoch());
  event.put("Who.AuthorIVORN", sender.ivorn.substr(0, sender.ivorn.find('/', std::strlen("ivo://"))) + "/contact");
  event.put("Who.Date", format_utc(kMjdOf1970 + (now.count() / kSecondsPerDay)));
  if (!sender.contact_email.empty()) event.put("Who.Author.contactEmail", printable_utf8(sender.contact_email));
  if (!sender.contact_name.empty()) event.put("Who.Author.contactName", printable_utf8(sender.contact_name));
}

void add_observatory(XmlNode& event, const AlertSender& sender, const Annotation& annotation) {
  const StreamInfo& stream = sender.stream;
  ParameterGroup group(event, "observatory parameters");
  if (const std::optional<double> degrees = sender.beam_radius) {
    group.add("beam_semi-major_axis", 60 * *degrees, "MM", "instr.beam;pos.errorEllipse;phys.angSize.smajAxis");
    group.add("beam_semi-minor_axis", 60 * *degrees, "MM", "instr.beam;pos.errorEllipse;phys.angSize.sminAxis");
  }
  if (stream.frame_seconds()) group.add("sampling_time", 1e3 * *stream.frame_seconds(), "ms", "time.resolution");
  const Axis& channels = stream.axes.back();
  if (const std::optional<Coordinate> megahertz = channels.coordinate_in("MHz")) {
    group.add("bandwidth", std::abs(megahertz->step) * static_cast<double>(channels.length), "MHz", "instr.bandwidth");
    group.add("nchan", channels.length, nullptr, "meta.number;em.freq;em.bin");
    group.add("centre_frequency", (megahertz->at(0) + megahertz->at(channels.length - 1)) / 2, "MHz", "em.freq;instr");
  }
  group.add("bits_per_sample", stream.packing ? stream.packing->bits : 8 * size_of(stream.type));
  if (const std::string backend = metadata_of(stream, "instrument"); !backend.empty())
    group.add_text("backend", backend);
  if (annotation.beam) group.add_text("beam", std::to_string(*annotation.beam));
}

void add_burst(XmlNode& event, const AlertedBurst& burst) {
  if (const std::string& target = burst.annotation.observation->pointing.name; !target.empty())
    ParameterGroup(event, "observation parameters").add_text("target_name", target);
  ParameterGroup group(event, "event parameters");
  group.add("dm", burst.dm, "pc/cm^3", "phys.dispMeasure");
  group.add("width", 1e3 * burst.width_seconds, "ms", "time.duration;src.var.pulse");
  group.add("snr", burst.snr, nullptr, "stat.snr");
  if (!burst.annotation.position) return;
  const auto [longitude, latitude] = galactic_of(*burst.annotation.position);
  group.add("gl", longitude, "Degrees", "pos.galactic.lon");
  group.add("gb", latitude, "Degrees", "pos.galactic.lat");
}

void add_where_and_when(XmlNode& event, const AlertSender& sender, const Annotation& annotation) {
  constexpr double kWholeSky = 180;
  XmlNode& location = event.add_child("WhereWhen.ObsDataLocation", {});
  const std::string telescope = metadata_of(sender.stream, "telescope");
  location.put("ObservatoryLocation.<xmlattr>.id", telescope.empty() ? "GEOSURFACE" : printable_utf8(telescope));
  location.put("ObservationLocation.AstroCoordSystem.<xmlattr>.id", kVoeventCoordinates);
  XmlNode& coordinates = location.add_child("ObservationLocation.AstroCoords", {});
  coordinates.put("<xmlattr>.coord_system_id", kVoeventCoordinates);
  coordinates.put("Time.<xmlattr>.unit", "s");
  coordinates.put("Time.TimeInstant.ISOTime", format_utc(*annotation.mjd));
  if (!annotation.position) return;
  XmlNode& position = coordinates.add_child("Position2D", {});
  position.put("<xmlattr>.unit", "deg");
  position.put("Name1", "RA");
  position.put("Name2", "Dec");
  position.put("Value2.C1", fmt::format("{}", annotation.position->ra));
  position.put("Value2.C2", fmt::format("{}", annotation.position->dec));
  position.put("Error2Radius", fmt::format("{}", sender.beam_radius.value_or(kWholeSky)));
}

}  // namespace

std::string write_voevent(const AlertSender& sender, const AlertedBurst& burst) {
  std::string digits = format_utc(*burst.annotation.mjd).substr(2);  // YYMMDDhhmm...
  std::erase_if(digits, [](char letter) { return letter < '0' || letter > '9'; });
  XmlNode document;
  XmlNode& event = document.add_child("voe:VOEvent", {});
  XmlNode& attributes = event.add_child("<xmlattr>", {});
  attributes.put("xmlns:voe", "http://www.ivoa.net/xml/VOEvent/v2.0");
  attributes.put("version", "2.0");
  attributes.put("role", enum_name(sender.role));
  attributes.put("ivorn",
                 fmt::format("{}#FRB{}/{}", sender.ivorn, digits.substr(0, 10), format_id(burst.annotation.id)));
  add_who(event, sender);
  add_observatory(event, sender, burst.annotation);
  add_burst(event, burst);
  add_where_and_when(event, sender, burst.annotation);
  event.put("Why.Name", "FRB" + digits.substr(0, 6));
  std::ostringstream text;
  boost::property_tree::write_xml(text, document, boost::property_tree::xml_writer_make_settings<std::string>(' ', 2));
  return text.str();
}

}  // namespace sluice
