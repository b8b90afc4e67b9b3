// The record of a change to a run, which sinks pass on and reports list.
#pragma once

#include <memory>

#include "sluice/pipeline/settings/readers.hpp"

namespace sluice {

struct Pointing;

// Something that was done to a run while it went on.
struct Change {
  enum class Kind : std::uint8_t { set, pause, resume };

  Kind kind = Kind::set;
  std::vector<std::string> settings;  // each NAME.KEY=VALUE
  // The source frame that it holds from: all work that waited for this frame or a later one is done the new way.
  u64 frame = 0;
  u64 restarts = 0;                            // of the source's numbering before it
  std::shared_ptr<const Value> pipeline{};     // as it stands after it
  std::shared_ptr<const Pointing> pointing{};  // what it changes of `source.pointing`, if anything

  // As in "set jet.above=200 from frame 1024".
  [[nodiscard]] std::string describe() const;
  // One object, with `event` first.
  [[nodiscard]] std::string to_json() const;
};

constexpr auto enum_names(Change::Kind /*tag*/) {
  return std::array<std::string_view, 3>{"set", "pause", "resume"};
}

}  // namespace sluice
