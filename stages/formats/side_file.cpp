#include "sluice/stages/formats/side_file.hpp"

#include <fmt/format.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "sluice/pipeline/settings/readers.hpp"
#include "sluice/pipeline/text/text_file.hpp"
#include "sluice/stages/io/json_bounds.hpp"

namespace sluice {
namespace {

// The members before the candidates, which come last, may be many, and spell infinities in a way of their own.
nlohmann::json read_side_members(const std::filesystem::path& path) {
  std::string text = read_text(path, SideFile::kMostBytes, "a dump's description");
  if (const size_t candidates = text.find(",\n  \"candidates\": ["); candidates != std::string::npos)
    text.replace(candidates, std::string::npos, "}");
  check_json_bounds(text);
  return nlohmann::json::parse(text);
}

void label_from_side_file(Axis& axis, const nlohmann::json& label) {
  axis.name = label.at("name");
  axis.wraps = label.value("wrap", false);
  if (!label.contains("step") && !label.contains("values")) return;
  const Coordinate& coordinate =
      axis.coordinate.emplace(Coordinate{label.value("start", 0.0), label.value("step", 1.0), label.value("unit", ""),
                                         label.value("values", std::vector<double>())});
  if (coordinate.step == 0) throw InputError("an axis's step cannot be 0");
  if (!coordinate.table.empty() && coordinate.table.size() != axis.length)
    throw InputError("its axes are not those of the dump");
}

std::optional<double> noise_in_side_file(const nlohmann::json& json, const std::string& key) {
  if (!json.contains(key)) return std::nullopt;
  if (json[key].get<double>() <= 0) throw InputError("its " + key + " must be over 0");
  return json[key].get<double>();
}

StreamInfo stream_in_side_file(const nlohmann::json& json) {
  StreamInfo stream = StreamInfo::of_shape(Reader<SampleType>::read(Value::of_text("dtype", json.at("dtype"), {})),
                                           json.at("shape"), json.at("frames"));
  stream.complex = json.at("complex");
  if (json.at("axes").size() != stream.axes.size()) throw InputError("its axes are not those of the dump");
  for (size_t axis = 0; axis < stream.axes.size(); ++axis)
    label_from_side_file(stream.axes[axis], json["axes"].at(axis));
  if (const auto& scale = json.at("scale"); !scale.is_null()) stream.scale = {scale.at("factor"), scale.at("unit")};
  if (stream.scale && stream.scale->factor <= 0) throw InputError("its scale's factor must be over 0");
  if (!json.at("start_mjd").is_null()) stream.start_mjd = json["start_mjd"].get<double>();
  stream.noise.deviation = noise_in_side_file(json, "noise_deviation");
  stream.noise.powers = noise_in_side_file(json, "noise_powers");
  json.at("metadata").get_to(stream.metadata);
  return stream;
}

}  // namespace

std::optional<SideFile> SideFile::beside(const std::filesystem::path& data) {
  std::error_code absent;
  std::filesystem::path path = path_for_conversion(data);
  if (!std::filesystem::exists(path, absent)) path = std::filesystem::path(data).replace_extension(".json");
  std::string opening(kDescriptionOpening.size(), ' ');
  if (std::filesystem::is_regular_file(path, absent)) std::ifstream(path).read(opening.data(), std::ssize(opening));
  if (opening != kDescriptionOpening) return std::nullopt;
  try {
    const nlohmann::json json = read_side_members(path);
    constexpr u64 kFurthestFirst = u64{1} << 59U;
    const nlohmann::json& first = json.at("first");
    if (!first.is_number_unsigned() || first.get<u64>() > kFurthestFirst)
      throw InputError("'first' must number a frame");
    return SideFile{path, json.at("format"), stream_in_side_file(json), first, json.value("keeps_numbers", false)};
  } catch (const std::exception& error) {
    throw InputError({path}, fmt::format("it is no whole description of a dump: {}", error.what()));
  }
}

}  // namespace sluice
