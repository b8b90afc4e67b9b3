#include "sluice/stages/sinks/dump/contents.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include <utility>
#include "sluice/pipeline/settings/readers.hpp"
#include "sluice/pipeline/text/json_text.hpp"
#include "sluice/stages/sinks/dump/filterbank_header.hpp"
#include "sluice/stages/sinks/dump/folder.hpp"

namespace sluice::dumps {
namespace {

using Json = nlohmann::ordered_json;

Json describe(const std::optional<Loss>& loss) {
  return loss ? Json(enum_name(*loss)) : Json();
}

Json describe_frames(u64 first, u64 end) {
  return {{"first", first}, {"frames", end - first}};
}

// Describes an axis as a source's `axes` would, for a stream that begins at index `first`.
Json describe(const Axis& axis, u64 first) {
  Json json{{"name", axis.name}};
  if (axis.wraps) json["wrap"] = true;
  if (!axis.coordinate) return json;
  const Coordinate& coordinate = *axis.coordinate;
  json.update(coordinate.table.empty() ? Json{{"start", coordinate.at(first)}, {"step", coordinate.step}}
                                       : Json{{"values", coordinate.table}});
  if (!coordinate.unit.empty()) json["unit"] = coordinate.unit;
  return json;
}

std::string frames_in_words(u64 first, u64 end) {
  if (end == kUnbounded) return fmt::format("frames from {} on", first);
  return end - first == 1 ? fmt::format("frame {}", first) : fmt::format("frames {} to {}", first, end - 1);
}

std::string why_not(const Part& part) {
  switch (*part.loss) {
    case Loss::start: return "before the start of the stream";
    case Loss::end: return "after the end of the stream";
    case Loss::gap:
    case Loss::restart: return "in a gap";
    case Loss::no_longer_held: return "no longer held";
    case Loss::not_come_yet: return "not come yet";
    default: return part.detail;
  }
}

}  // namespace

Contents::Contents(const StreamInfo& source, Format format, bool keeps_numbers,
                   std::shared_ptr<const Observations> observations)
    : format_(choose_format(source, format)),
      keeps_numbers_(keeps_numbers),
      observations_(std::move(observations)),
      data_(DataFormat::make(source, format_)) {}

std::string Contents::extension() const {
  return enum_name(format_);
}

StreamInfo Contents::stream_of(const Dump& dump) const {
  return observations_ ? observations_->describe(data_->stored(), {dump.restarts, dump.extent.first}) : data_->stored();
}

std::string Contents::description(const Dump& dump, const Extent& extent) const {
  const StreamInfo stored = stream_of(dump);
  Json axes = Json::array();
  for (const Axis& axis : stored.axes) axes.push_back(describe(axis, axes.empty() ? extent.first : 0));
  const std::optional<double> mjd = mjd_of(stored, extent.first);
  Json members{{"format", extension()},
               {"first", extent.first},
               {"frames", extent.frames()},
               {"restarts", dump.restarts},
               {"keeps_numbers", keeps_numbers_},
               {"complete", !extent.cut_before && !extent.cut_after},
               {"cut", {{"before", describe(extent.cut_before)}, {"after", describe(extent.cut_after)}}},
               {"part_of", describe_frames(dump.extent.first, dump.extent.end)},
               {"dtype", enum_name(stored.type)},
               {"complex", stored.complex},
               {"shape", stored.frame_shape()},
               {"axes", axes},
               {"scale", stored.scale ? Json{{"factor", stored.scale->factor}, {"unit", stored.scale->unit}} : Json()},
               {"start_mjd", stored.start_mjd ? Json(static_cast<double>(*stored.start_mjd)) : Json()},
               {"first_mjd", mjd ? Json(*mjd) : Json()},
               {"metadata", stored.metadata},
               {"requested", dump.triggers.empty()},
               {"unlisted_candidates", dump.unlisted}};
  // Stages measure and set levels by what a simulation says of its noise.
  if (keeps_numbers_ && stored.noise.deviation) members["noise_deviation"] = *stored.noise.deviation;
  if (keeps_numbers_ && stored.noise.powers) members["noise_powers"] = *stored.noise.powers;
  std::string text(kDescriptionOpening);
  for (const auto& member : members.items())
    text += fmt::format("\n  \"{}\": {},", member.key(), json_text(member.value()));
  // Candidates keep the very text that other sinks give them.
  text += "\n  \"candidates\": [";
  std::string_view separator = "\n    ";
  for (const Trigger& trigger : dump.triggers) {
    if (trigger.first < extent.end && trigger.end > extent.first)
      text.append(std::exchange(separator, ",\n    ")).append(trigger.json);
  }
  return text + "\n  ]\n}\n";
}

std::string answer_request(std::span<const Part> parts, const Extent& held, u64 restarts) {
  Json files = Json::array();
  Json missing = Json::array();
  std::string reasons;
  for (const Part& part : parts) {
    Json& entry = (part.loss ? missing : files).emplace_back(describe_frames(part.first, part.end));
    if (!part.loss) {
      entry["path"] = part.detail;
      continue;
    }
    entry["cause"] = describe(part.loss);
    if (part.end == kUnbounded) entry["frames"] = nullptr;
    constexpr size_t kMostReasons = 4;
    if (missing.size() <= kMostReasons)
      reasons += fmt::format("{}: {}; ", frames_in_words(part.first, part.end), why_not(part));
  }
  if (files.empty()) {
    throw InputError(fmt::format("nothing was dumped. {}held: {}", reasons,
                                 held.frames() == 0 ? "no frames yet" : frames_in_words(held.first, held.end)));
  }
  return json_text(Json{{"complete", missing.empty()},
                        {"files", files},
                        {"missing", missing},
                        {"held", describe_frames(held.first, held.end)},
                        {"restarts", restarts}});
}

}  // namespace sluice::dumps
