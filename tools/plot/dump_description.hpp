// What the .json beside a dump says of the run that wrote it: where its frames lay, and what was found in them.
#pragma once

#include "sluice/stages/formats/side_file.hpp"
#include "sluice/tools/common/json_lines_file.hpp"

namespace sluice::plot {

// pandas writes null where a line had none.
inline CandidateJson restarts_of(const CandidateJson& object) {
  const CandidateJson restarts = object.value("restarts", CandidateJson());
  return restarts.is_null() ? CandidateJson(0) : restarts;
}

struct DumpDescription : SideFile {
  // Throws an InputError if the file is damaged.
  explicit DumpDescription(SideFile side) : SideFile(std::move(side)) {
    attributed_to({path}, [&] {
      const std::string text = read_text(path, kMostBytes, "a dump's description");
      check_json_bounds(text);
      CandidateJson json = parse_with_infinities(text);
      if (json.is_discarded()) throw InputError("it is not valid JSON");
      if (!json["candidates"].is_array()) throw InputError("'candidates' must be a list");
      follows_restart = restarts_of(json) != 0;
      for (const CandidateJson& candidate : json["candidates"])
        require_candidate(candidates.emplace_back(candidate), {});
    });
  }

  [[nodiscard]] bool lists(const CandidateJson& candidate) const {
    return std::ranges::any_of(candidates, [&](const CandidateJson& own) {
      return own["index"] == candidate["index"] && restarts_of(own) == restarts_of(candidate) &&
             own.value("value", CandidateJson()) == candidate.value("value", CandidateJson());
    });
  }

  // Whether its frame has the same number in that run and in a new search of the dump.
  [[nodiscard]] bool numbers_alike(const CandidateJson& candidate) const {
    return (first == 0 || keeps_numbers) && !follows_restart && restarts_of(candidate) == 0 &&
           candidate["index"]["time"] >= first;
  }

  // That run's stream, up to the dump's end. Throws an InputError if it does not describe this dump.
  [[nodiscard]] StreamInfo stream_of_run(StreamInfo dump) const {
    if (dump.frame_shape() != stream.frame_shape()) throw InputError({path}, "its axes are not those of the dump");
    const u64 frames = saturating_add(first, dump.frames());
    dump.axes = stream.axes;
    dump.axes[0].length = frames;
    if (auto& time = dump.axes[0].coordinate) time->start -= time->step * static_cast<double>(first);
    return dump;
  }

  bool follows_restart = false;
  std::vector<CandidateJson> candidates;
};

}  // namespace sluice::plot
