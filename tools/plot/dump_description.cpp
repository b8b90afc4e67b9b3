#include "sluice/tools/plot/dump_description.hpp"

#include <fstream>

#include "sluice/stages/sinks/dump/folder.hpp"

namespace sluice::plot {
namespace {

bool opens_as_description(const std::filesystem::path& path) {
  std::error_code absent;
  std::string opening(kDescriptionOpening.size(), ' ');
  if (std::filesystem::is_regular_file(path, absent)) std::ifstream(path).read(opening.data(), std::ssize(opening));
  return opening == kDescriptionOpening;
}

// pandas writes null where a line had none.
CandidateJson restarts_of(const CandidateJson& object) {
  const CandidateJson restarts = object.value("restarts", CandidateJson());
  return restarts.is_null() ? CandidateJson(0) : restarts;
}

Axis described_axis(const CandidateJson& label) {
  Axis axis{.name = label.at("name"), .wraps = label.value("wrap", false)};
  if (!label.contains("step") && !label.contains("values")) return axis;
  axis.coordinate = Coordinate{label.value("start", 0.0), label.value("step", 1.0), label.value("unit", ""),
                               label.value("values", std::vector<double>())};
  if (axis.coordinate->step == 0) throw InputError("an axis's step cannot be 0");
  return axis;
}

DumpDescription read_description(const std::filesystem::path& path) {
  constexpr size_t kMostBytes = size_t{256} << 20U;
  constexpr u64 kFurthestFirst = u64{1} << 59U;
  const std::string text = read_text(path, kMostBytes, "a dump's description");
  check_json_bounds(text);
  const CandidateJson json = parse_with_infinities(text);
  if (json.is_discarded()) throw InputError("it is not valid JSON");
  if (!json.at("first").is_number_unsigned() || json["first"].get<u64>() > kFurthestFirst)
    throw InputError("'first' must number a frame");
  DumpDescription dump{.path = path, .first = json["first"]};
  dump.follows_restart = restarts_of(json) != 0;
  for (const CandidateJson& label : json.at("axes")) dump.axes.push_back(described_axis(label));
  for (const CandidateJson& candidate : json.at("candidates"))
    require_candidate(dump.candidates.emplace_back(candidate), {});
  return dump;
}

}  // namespace

std::optional<DumpDescription> DumpDescription::beside(const std::filesystem::path& data) {
  const std::filesystem::path path = std::filesystem::path(data).replace_extension(".json");
  if (!opens_as_description(path)) return std::nullopt;
  try {
    return read_description(path);
  } catch (const CandidateJson::exception& error) {
    throw InputError({path}, std::string("it is no whole description of a dump: ") + error.what());
  } catch (const InputError& error) {
    throw InputError({path}, error.what());
  }
}

bool DumpDescription::lists(const CandidateJson& candidate) const {
  return std::ranges::any_of(candidates, [&](const CandidateJson& own) {
    return own["index"] == candidate["index"] && restarts_of(own) == restarts_of(candidate) &&
           own.value("value", CandidateJson()) == candidate.value("value", CandidateJson());
  });
}

bool DumpDescription::numbers_alike(const CandidateJson& candidate) const {
  return first == 0 && !follows_restart && restarts_of(candidate) == 0;
}

StreamInfo DumpDescription::stream_of_run(StreamInfo dump) const {
  const auto fits = [](const Axis& described, const Axis& own) {
    const size_t listed = described.coordinate ? described.coordinate->table.size() : 0;
    return listed == 0 || listed == own.length;
  };
  if (!std::ranges::equal(axes, dump.axes, fits)) throw InputError({path}, "its axes are not those of the dump");
  for (size_t index = 0; index < axes.size(); ++index) {
    const u64 length = dump.axes[index].length;
    dump.axes[index] = axes[index];
    dump.axes[index].length = length;
  }
  Axis& time = dump.axes[0];
  if (time.length != kUnbounded) time.length += first;
  if (time.coordinate) time.coordinate->start -= time.coordinate->step * static_cast<double>(first);
  return dump;
}

}  // namespace sluice::plot
