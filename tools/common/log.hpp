// Where the libraries of tools/ leave their notes and warnings. The front end decides who sees them.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>

namespace sluice {

enum class LogLevel : std::uint8_t { note, warning };

// Called on any thread. A message has no final line feed, and may quote bytes from files or from the network.
using Log = void (*)(LogLevel level, const std::string& message);

// A process has one log, which drops everything until a front end replaces it.
inline std::atomic<Log> process_log{[](LogLevel /*level*/, const std::string& /*message*/) {}};

inline void log_note(const std::string& message) {
  process_log.load()(LogLevel::note, message);
}

inline void log_warning(const std::string& message) {
  process_log.load()(LogLevel::warning, message);
}

}  // namespace sluice
