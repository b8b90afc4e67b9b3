// What the program says to a person. All but print_out goes to standard error, with control characters as escapes,
// since the text may come from files.
#pragma once

#include "sluice/pipeline/control/run.hpp"
#include "sluice/tools/common/log.hpp"
#include "sluice/tools/common/wording.hpp"

namespace sluice {

void print_out(std::string_view text);
void print_note(std::string_view text);
void print_error(std::string_view message);
// The command line's Log.
void print_log(LogLevel level, const std::string& message);

// Shows nothing unless standard error is a terminal. The next note takes the bar's place.
void show_progress(const Progress& progress);

}  // namespace sluice
