// What the program says to a person. All but print_out goes to standard error.
// Notes, warnings, errors and tables show control characters as escapes, since their text may come from files.
#pragma once

#include "sluice/pipeline/control/run.hpp"

namespace sluice {

void print_out(std::string_view text);
void print_note(std::string_view text);
void print_warning(const std::string& message);
void print_error(std::string_view message);
void print_mistakes(const InputError& error);

// For a host program with a log of its own: notes, warnings and errors then go there, from any thread.
void divert_notes(void (*take)(std::string_view text));

// Shows nothing unless standard error is a terminal.
void show_progress(const Progress& progress);
void hide_progress();

// Columns two spaces apart. The first `left_aligned` are set left, the rest right.
std::string format_table(std::vector<std::vector<std::string>> rows, size_t left_aligned);

// As in "1,234 frames".
std::string counted(u64 count, std::string_view noun);
std::string with_commas(u64 count);

}  // namespace sluice
