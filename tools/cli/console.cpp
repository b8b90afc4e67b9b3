#include "sluice/tools/cli/console.hpp"

#include <unistd.h>

#include <mutex>

#include "sluice/pipeline/text/printable.hpp"
#include "sluice/stages/io/output_file.hpp"
#include "sluice/tools/cli/signals.hpp"

namespace sluice {
namespace {

std::atomic<bool> progress_shown = false;

void write_error_stream(std::string_view text) {
  static std::mutex mutex;
  static OutputFile standard_error(STDERR_FILENO, "standard error", signal_came);
  const std::scoped_lock lock(mutex);
  try {
    standard_error.write(text);
  } catch (const WriteError&) {  // NOLINT(bugprone-empty-catch): there is nowhere left to say so
  }
}

}  // namespace

void print_out(std::string_view text) {
  static OutputFile standard_output("-", signal_came);
  standard_output.write_lines(text);
}

void print_note(std::string_view text) {
  if (progress_shown.exchange(false)) write_error_stream("\r\x1b[K");
  write_error_stream(printable(text));
}

void print_log(LogLevel level, const std::string& message) {
  print_note(fmt::format("{}{}\n", level == LogLevel::warning ? "warning: " : "", message));
}

void print_error(std::string_view message) {
  print_note(fmt::format("error: {}\n", message));
}

void show_progress(const Progress& progress) {
  constexpr size_t kBarWidth = 24;
  if (isatty(STDERR_FILENO) == 0) return;
  const double seconds = seconds_in(progress.elapsed);
  std::string line = fmt::format("{}, {}, {:.0f} s", counted(progress.frames, "frame"),
                                 counted(progress.candidates, "candidate"), seconds);
  if (progress.total_frames != kUnbounded && progress.total_frames != 0) {
    const double done = progress.share_done();
    line = fmt::format("[{:<{}}] {:3.0f}%  {}", std::string(static_cast<size_t>(done * kBarWidth), '#'), kBarWidth,
                       100 * done, line);
  }
  write_error_stream("\r" + line.substr(0, 79) + "\x1b[K");
  progress_shown = true;
}

}  // namespace sluice
