#include "sluice/stages/sources/wire_header.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "sluice/pipeline/settings/mistake.hpp"
#include "sluice/pipeline/settings/readers.hpp"
#include "sluice/stages/io/json_bounds.hpp"

namespace sluice {
namespace {

void read_label_list(const nlohmann::json& header, const char* key, u64 frames, u64 FrameLabel::* value,
                     bool FrameLabel::* present, std::vector<FrameLabel>& labels) {
  const auto list = header.find(key);
  if (list == header.end()) return;
  if (!list->is_array() || list->size() != frames || !std::ranges::all_of(*list, &nlohmann::json::is_number_unsigned)) {
    throw InputError(fmt::format("its '{}' is not a list of {} whole numbers, one for each frame", key, frames));
  }
  labels.resize(frames);
  for (u64 frame = 0; frame < frames; ++frame) {
    labels[frame].*value = (*list)[frame].get<u64>();
    labels[frame].*present = true;
  }
}

void check_stated(const nlohmann::json& header, const char* key, const nlohmann::json& own) {
  const auto stated = header.find(key);
  if (stated == header.end() || *stated == own) return;
  throw InputError(fmt::format("its '{}' is {:.80}, and the source's is {}", key, stated->dump(), own.dump()));
}

}  // namespace

std::string WireHeader::describe(const StreamInfo& stream) {
  return fmt::format(R"("dtype":"{}","shape":[{}],"complex":{})", enum_name(stream.type),
                     fmt::join(stream.frame_shape(), ","), stream.complex);
}

WireHeader WireHeader::parse(std::string_view text, u64 frames, const StreamInfo& stream) {
  constexpr u64 kLastFrame = u64{1} << 63U;
  constexpr u64 kRoomForKeys = u64{1} << 20U;
  constexpr u64 kRoomForLabels = 128;  // of one frame, indented or not
  if (const u64 most = saturating_add(kRoomForKeys, saturating_mul(frames, kRoomForLabels)); text.size() > most)
    throw InputError(
        fmt::format("its first part has {} bytes, and with {} frames the most is {}", text.size(), frames, most));
  check_json_bounds(text);
  const auto json = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object()) throw InputError("its first part is not a JSON object");
  check_stated(json, "dtype", enum_name(stream.type));
  check_stated(json, "shape", stream.frame_shape());
  check_stated(json, "complex", stream.complex);
  WireHeader header;
  if (const auto first = json.find("first"); first != json.end()) {
    if (!first->is_number_unsigned() || first->get<u64>() > kLastFrame)
      throw InputError("its 'first' is not a frame number from 0 to 2^63");
    header.first = first->get<u64>();
  }
  read_label_list(json, "event", frames, &FrameLabel::event, &FrameLabel::has_event, header.labels);
  read_label_list(json, "timestamp", frames, &FrameLabel::timestamp, &FrameLabel::has_timestamp, header.labels);
  return header;
}

}  // namespace sluice
