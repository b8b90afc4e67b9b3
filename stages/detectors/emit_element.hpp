// Emits a candidate at an element of the window that is being joined.
#pragma once

#include "sluice/pipeline/stage.hpp"

namespace sluice {

// `frame` and `cell` are those of `element`. Returns the fields, as Emitter::emit() does.
inline Number* emit_element(const Window& window, u64 element, u64 frame, u64 cell, u64 settled_at, Emitter& out) {
  const FrameLabel& label = out.label_of(frame);
  // Reading a label just after one byte of it was set would wait for all earlier stores, which miss the cache.
  if (window.column.empty()) return out.emit(frame, cell, settled_at, 0, label);
  return out.emit(frame, cell, settled_at, 0, window.with_column(label, element));
}

}  // namespace sluice
