#include "sluice/stages/recording/description.hpp"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "sluice/pipeline/planning/document.hpp"
#include "sluice/pipeline/text/json_text.hpp"
#include "sluice/stages/io/json_bounds.hpp"
#include "sluice/stages/recording/layout.hpp"

namespace sluice::recording {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view kHits = "hits";  // as a stream's dtype

Json stored(const Value& value) {
  if (value.kind == Value::Kind::nothing) return nullptr;
  if (value.kind == Value::Kind::text) return value.text;
  Json json = value.kind == Value::Kind::map ? Json::object() : Json::array();
  for (const Value& item : value.items) (json.is_object() ? json[item.key] : json.emplace_back()) = stored(item);
  return json;
}

// JSON has no number for a NaN or an infinity.
Json stored(double number) {
  return std::isfinite(number) ? Json(number) : Json(fmt::format("{}", number));
}

template <class Real>
Json stored(const std::vector<Real>& numbers) {
  Json json = Json::array();
  for (const Real number : numbers) json.push_back(stored(static_cast<double>(number)));
  return json;
}

double real_in(const Json& json) {
  return json.is_string() ? std::stod(json.get<std::string>()) : json.get<double>();
}

// The library would convert any number, whatever it lost.
u64 whole_in(const Json& object, const char* key) {
  if (!object.at(key).is_number_unsigned()) throw InputError(fmt::format("its '{}' is not a whole number", key));
  return object[key].get<u64>();
}

template <class Real>
std::vector<Real> reals_in(const Json& json) {
  std::vector<Real> numbers;
  for (const Json& number : json) numbers.push_back(static_cast<Real>(real_in(number)));
  return numbers;
}

template <class Enum>
Enum choice_in(const Json& json) {
  return Reader<Enum>::read(Value::of_text("", json, {}));
}

Json stored(const Axis& axis) {
  Json json{
      {"name", axis.name}, {"length", axis.length == kUnbounded ? Json() : Json(axis.length)}, {"wrap", axis.wraps}};
  if (const auto& coordinate = axis.coordinate) {
    json["coordinate"] = {{"start", stored(coordinate->start)},
                          {"step", stored(coordinate->step)},
                          {"unit", coordinate->unit},
                          {"values", stored(coordinate->table)}};
  }
  return json;
}

void label(Axis& axis, const Json& json) {
  axis.name = json.at("name");
  axis.wraps = json.at("wrap");
  if (!json.contains("coordinate")) return;
  const Json& kept = json["coordinate"];
  axis.coordinate = {real_in(kept.at("start")), real_in(kept.at("step")), kept.at("unit"),
                     reals_in<double>(kept.at("values"))};
  if (!axis.coordinate->table.empty() && axis.coordinate->table.size() != axis.length)
    throw InputError("axis '" + axis.name + "' has the wrong number of coordinates");
}

Json stored(const StreamInfo& stream) {
  Json json{{"dtype", enum_name(stream.type)}, {"complex", stream.complex}, {"labels", stream.has_labels}};
  for (const Axis& axis : stream.axes) json["axes"].push_back(stored(axis));
  if (stream.table) {
    json["dtype"] = kHits;
    json["fields"] = Json::array();
    for (const TableInfo::Column& column : stream.table->columns)
      json["fields"].push_back({{"name", column.name}, {"dtype", enum_name(column.type)}});
  }
  if (const auto& packing = stream.packing)
    json["packing"] = {
        {"bits", packing->bits}, {"high_first", packing->high_first}, {"levels", stored(packing->levels)}};
  if (stream.scale) json["scale"] = {{"factor", stream.scale->factor}, {"unit", stream.scale->unit}};
  if (stream.noise.deviation) json["noise_deviation"] = *stream.noise.deviation;
  if (stream.noise.powers) json["noise_powers"] = *stream.noise.powers;
  if (stream.start_mjd) json["start_mjd"] = fmt::format("{:.40g}", *stream.start_mjd);  // a double has too few digits
  json["metadata"] = stream.metadata;
  return json;
}

Packing packing_in(const Json& json, const StreamInfo& stream) {
  const u64 bits = whole_in(json, "bits");
  const std::vector<float> levels = reals_in<float>(json.at("levels"));
  const auto suits_type = [&](float level) {
    if (stream.type == SampleType::float32) return true;
    const float lowest = is_signed(stream.type) ? -128 : 0;
    return size_of(stream.type) == 1 && level >= lowest && level <= lowest + 255;
  };
  if (bits == 0 || 8 % bits != 0 || levels.size() != size_t{1} << bits || stream.values() * bits % 8 != 0 ||
      !std::ranges::all_of(levels, suits_type))
    throw InputError("its packing is impossible");
  return {static_cast<u32>(bits), json.at("high_first"), levels};
}

StreamInfo stream_in(const Json& json) {
  const Json& axes = json.at("axes");
  std::vector<u64> shape;
  for (size_t axis = 1; axis < axes.size(); ++axis) shape.push_back(whole_in(axes[axis], "length"));
  const bool has_hits = json.at("dtype") == kHits;
  StreamInfo stream =
      StreamInfo::of_shape(has_hits ? SampleType::uint8 : choice_in<SampleType>(json["dtype"]), shape,
                           axes.at(0).at("length").is_null() ? kUnbounded : whole_in(axes[0], "length"));
  for (size_t axis = 0; axis < axes.size(); ++axis) label(stream.axes[axis], axes[axis]);
  stream.complex = json.at("complex");
  stream.has_labels = json.at("labels");
  if (has_hits) {
    stream.table.emplace();
    for (const Json& field : json.at("fields"))
      stream.table->columns.push_back({field.at("name"), choice_in<SampleType>(field.at("dtype"))});
    if (stream.table->columns.empty()) throw InputError("its hits have no value");
  }
  if (json.contains("packing")) stream.packing = packing_in(json["packing"], stream);
  if (json.contains("scale")) stream.scale = {json["scale"].at("factor"), json["scale"].at("unit")};
  if (json.contains("noise_deviation")) stream.noise.deviation = json["noise_deviation"].get<double>();
  if (json.contains("noise_powers")) stream.noise.powers = json["noise_powers"].get<double>();
  if (json.contains("start_mjd")) stream.start_mjd = std::stold(json["start_mjd"].get<std::string>());
  json.at("metadata").get_to(stream.metadata);
  return stream;
}

template <class Read>
auto parsed(std::string_view text, std::string_view what, const Read& read) {
  try {
    check_json_bounds(text);
    return read(Json::parse(text));
  } catch (const std::exception& error) {
    throw InputError(fmt::format("its {} cannot be read: {}", what, error.what()));
  }
}

}  // namespace

std::string json_of(const Value& settings) {
  return json_text(stored(settings));
}

std::string Description::to_json() const {
  return json_text(Json{{"version", kVersion},
                        {"started", started},
                        {"device", enum_name(form)},
                        {"per_device", per_device},
                        {"stream", stored(stream)},
                        {"pipeline", Json::parse(pipeline)},
                        {"files", files}});
}

Description Description::from_json(std::string_view text) {
  return parsed(text, "description", [](const Json& json) {
    if (json.at("version") != kVersion)
      throw InputError(
          fmt::format("it has format version {}, and this Sluice reads {}", json_text(json["version"]), kVersion));
    return Description{stream_in(json.at("stream")),
                       json_text(json.at("pipeline")),
                       choice_in<Form>(json.at("device")),
                       json.at("per_device"),
                       json.at("started"),
                       json.at("files")};
  });
}

std::string StoredChange::to_json(const Change& change) {
  Json json = Json::parse(change.to_json());
  if (change.kind == Change::Kind::set) json["pipeline"] = stored(with_absolute_paths(*change.pipeline));
  return json_text(json);
}

std::string json_of(const Observation& observation) {
  const Pointing& pointing = observation.pointing;
  Json json{{"restarts", observation.from.restarts}, {"frame", observation.from.frame}, {"source_name", pointing.name}};
  if (observation.start_mjd) json["start_mjd"] = fmt::format("{:.40g}", *observation.start_mjd);
  if (pointing.ra) json["ra"] = *pointing.ra;
  if (pointing.dec) json["dec"] = *pointing.dec;
  json["beams"] = Json::array();
  for (const SkyPosition& beam : pointing.beams) json["beams"].push_back({beam.ra, beam.dec});
  return json_text(json);
}

Observation observation_in(std::string_view json) {
  return parsed(json, "record of an observation", [](const Json& record) {
    Observation observation{{whole_in(record, "restarts"), whole_in(record, "frame")}, {}, {record.at("source_name")}};
    if (record.contains("start_mjd")) observation.start_mjd = std::stold(record["start_mjd"].get<std::string>());
    if (record.contains("ra")) observation.pointing.ra = record["ra"].get<double>();
    if (record.contains("dec")) observation.pointing.dec = record["dec"].get<double>();
    for (const Json& beam : record.at("beams")) observation.pointing.beams.push_back({beam.at(0), beam.at(1)});
    return observation;
  });
}

StoredChange StoredChange::from_json(std::string_view text) {
  return parsed(text, "record of a change", [](const Json& json) {
    return StoredChange{{choice_in<Change::Kind>(json.at("event")), json.value("settings", std::vector<std::string>{}),
                         whole_in(json, "frame"), json.contains("restarts") ? whole_in(json, "restarts") : 0},
                        json_text(json.value("pipeline", Json()))};
  });
}

}  // namespace sluice::recording
