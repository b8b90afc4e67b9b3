#include "sluice/tools/listen/sequence_tally.hpp"

#include <nlohmann/json.hpp>

#include "sluice/pipeline/settings/mistake.hpp"
#include "sluice/stages/io/json_bounds.hpp"
#include "sluice/tools/common/log.hpp"
#include "sluice/tools/common/wording.hpp"

namespace sluice {
namespace {

// Reads it from the end of the line: an infinite value elsewhere is more than the JSON library accepts.
std::optional<u64> seq_of(std::string_view line) {
  constexpr std::string_view kKey = R"("seq":)";
  const size_t key = line.rfind(kKey);
  if (key == std::string_view::npos) return std::nullopt;
  line.remove_prefix(key + kKey.size());
  const auto seq =
      nlohmann::json::parse(line.substr(0, line.find_first_of(",[{}")), nullptr, /*allow_exceptions=*/false);
  return seq.is_number_unsigned() ? std::optional(seq.get<u64>()) : std::nullopt;
}

}  // namespace

void SequenceTally::take_candidates(const std::string& topic, std::string_view lines) {
  while (!lines.empty()) {
    const std::string_view line = lines.substr(0, lines.find('\n'));
    lines.remove_prefix(std::min(line.size() + 1, lines.size()));
    if (const std::optional<u64> seq = seq_of(line)) {
      reach(topic, *seq);
      ++next_[topic];
      ++received_;
    }
  }
}

bool SequenceTally::take_status(std::string_view text) {
  try {
    check_json_bounds(text);
  } catch (const InputError& error) {
    log_warning(fmt::format("skipping a status message: {}", error.what()));
    return false;
  }
  const auto status = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!status.is_object()) return false;
  if (const auto sent = status.find("sent"); sent != status.end() && sent->is_object()) {
    for (const auto& topic : sent->items()) {
      if (topic.value().is_number_unsigned()) reach(topic.key(), topic.value().get<u64>());
    }
  }
  const auto is_event = [&](std::string_view name) {
    const auto event = status.find("event");
    return event != status.end() && event->is_string() && event->get<std::string>() == name;
  };
  if (is_event("set") || is_event("pause") || is_event("resume")) {
    log_note(fmt::format("change: {}", text.substr(0, text.find_last_not_of('\n') + 1)));
    ++changes_;
  }
  if (const auto changes = status.find("changes"); changes != status.end() && changes->is_number_unsigned()) {
    const u64 made = changes->get<u64>();
    if (made > changes_) log_warning(fmt::format("missed {} to the run", counted(made - changes_, "change")));
    changes_ = made;
  } else if (is_event("heartbeat")) {
    changes_ = 0;
  }
  if (!is_event("end")) return false;
  next_.clear();
  changes_ = 0;
  return true;
}

void SequenceTally::reach(const std::string& topic, u64 seq) {
  u64& next = next_[topic];
  if (seq < next) {
    log_warning(fmt::format("'{}' went back to seq {}: its publisher restarted", topic, seq));
    next = 0;
  }
  if (seq > next)
    log_warning(
        fmt::format("gap in '{}': missed {} (seq {} to {})", topic, counted(seq - next, "candidate"), next, seq - 1));
  missed_ += seq - next;
  next = seq;
}

}  // namespace sluice
