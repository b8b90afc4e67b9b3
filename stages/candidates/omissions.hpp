// What a menu or a coincidence can miss because an input leaves pulses out.
#pragma once

#include "sluice/pipeline/combiner.hpp"

namespace sluice {

// Takes this input's omission if it is the worse. An announced pulse can veto but never counts, so it is lost too.
inline void inherit_omission(Omission& worst, const Feed& feed, bool highest_stands_for_frame) {
  Omission omission = feed.announcer != nullptr ? feed.announcer->omission() : feed.omission;
  if (omission.kind == Omission::Kind::none) return;
  if (omission.kind == Omission::Kind::announced || !highest_stands_for_frame) omission.kind = Omission::Kind::any;
  if (omission.kind > worst.kind) worst = {omission.kind, "in '" + feed.schema.stage + "', " + omission.cause};
}

}  // namespace sluice
