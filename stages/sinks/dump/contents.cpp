#include "sluice/stages/sinks/dump/contents.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include <utility>
#include "sluice/pipeline/settings/readers.hpp"
#include "sluice/pipeline/text/json_text.hpp"
#include "sluice/stages/formats/npy_header.hpp"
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

Contents::Contents(const StreamInfo& source, Format format, bool keeps_numbers)
    : format_(format), keeps_numbers_(keeps_numbers), values_(source), stored_(values_.stream) {
  const std::string objection = FilterbankHeader::objection_to(source);
  if (format == Format::fil && !objection.empty())
    throw InputError(fmt::format("a filterbank needs {}; the source gives {}", objection, source.describe()));
  if (format == Format::automatic) format_ = objection.empty() ? Format::fil : Format::npy;
  if (format_ == Format::fil) {
    values_ = NumpySamples(FilterbankHeader::widened(source));
    stored_ = values_.stream;
  }
  if (format_ == Format::fil && source.type == SampleType::uint8 && source.packing &&
      FilterbankHeader::takes(*source.packing))
    stored_ = source;
}

std::string Contents::extension() const {
  return enum_name(format_);
}

// Nothing says when the numbering after a restart began.
StreamInfo Contents::stream_of(const Dump& dump) const {
  StreamInfo stream = stored_;
  if (dump.restarts != 0) stream.start_mjd.reset();
  return stream;
}

std::string Contents::header(const Dump& dump, const Extent& extent) const {
  return format_ == Format::fil ? FilterbankHeader(stream_of(dump), extent.first).bytes
                                : make_npy_header(stored_, extent.frames());
}

std::string_view Contents::samples(const std::byte* source_samples, u64 frames) {
  if (stored_.packing) return {reinterpret_cast<const char*>(source_samples), frames * frame_bytes()};
  return values_.of(source_samples, frames);
}

std::string Contents::description(const Dump& dump, const Extent& extent) const {
  Json axes = Json::array();
  for (const Axis& axis : stored_.axes) axes.push_back(describe(axis, axes.empty() ? extent.first : 0));
  const StreamInfo dated = stream_of(dump);
  const std::optional<double> mjd = mjd_of(dated, extent.first);
  Json members{
      {"format", extension()},
      {"first", extent.first},
      {"frames", extent.frames()},
      {"restarts", dump.restarts},
      {"keeps_numbers", keeps_numbers_},
      {"complete", !extent.cut_before && !extent.cut_after},
      {"cut", {{"before", describe(extent.cut_before)}, {"after", describe(extent.cut_after)}}},
      {"part_of", describe_frames(dump.extent.first, dump.extent.end)},
      {"dtype", enum_name(stored_.type)},
      {"complex", stored_.complex},
      {"shape", stored_.frame_shape()},
      {"axes", axes},
      {"scale", stored_.scale ? Json{{"factor", stored_.scale->factor}, {"unit", stored_.scale->unit}} : Json()},
      {"start_mjd", dated.start_mjd ? Json(static_cast<double>(*dated.start_mjd)) : Json()},
      {"first_mjd", mjd ? Json(*mjd) : Json()},
      {"metadata", stored_.metadata},
      {"requested", dump.triggers.empty()},
      {"unlisted_candidates", dump.unlisted}};
  // Stages measure and set levels by what a simulation says of its noise.
  if (keeps_numbers_ && stored_.noise.deviation) members["noise_deviation"] = *stored_.noise.deviation;
  if (keeps_numbers_ && stored_.noise.powers) members["noise_powers"] = *stored_.noise.powers;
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
