// The .json beside a dump, which says where its frames lay in the run that wrote it.
#pragma once

#include "sluice/pipeline/stream.hpp"
#include "sluice/tools/common/json_lines_file.hpp"

namespace sluice::plot {

struct DumpDescription {
  std::filesystem::path path;
  u64 first = 0;
  bool follows_restart = false;
  std::vector<Axis> axes{};  // without lengths
  std::vector<CandidateJson> candidates{};

  // None if that file is no dump. Throws an InputError if its description is damaged.
  static std::optional<DumpDescription> beside(const std::filesystem::path& data);

  [[nodiscard]] bool lists(const CandidateJson& candidate) const;
  // Whether its frame has the same number in that run and in a new search of the dump.
  [[nodiscard]] bool numbers_alike(const CandidateJson& candidate) const;
  // That run's stream, up to the dump's end. Throws an InputError if it does not describe this dump.
  [[nodiscard]] StreamInfo stream_of_run(StreamInfo dump) const;
};

}  // namespace sluice::plot
