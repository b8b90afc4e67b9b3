// The service behind `run.monitor`: its threads and its paths.
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <thread>

#include "sluice/pipeline/text/json_text.hpp"
#include "sluice/tools/common/log.hpp"
#include "sluice/tools/common/service.hpp"
#include "sluice/tools/monitor/http_server.hpp"
#include "sluice/tools/monitor/latest_document.hpp"
#include "sluice/tools/monitor/metrics.hpp"
#include "sluice/tools/monitor/painter.hpp"
#include "sluice/tools/monitor/report_log.hpp"
#include "sluice/tools/monitor/status.hpp"
#include "sluice/tools/pages/pages.hpp"

namespace sluice::monitor {
namespace {

using namespace std::chrono_literals;

constexpr Duration kPreviewPeriod = 250ms;
// The executor copies these itself, so they are few.
constexpr u64 kPreviewBytes = u64{256} << 10U;
constexpr u64 kMostFrameValues = u64{1} << 24U;
constexpr size_t kListedCandidates = 12;

// The calling thread, and those that it starts, then yield to the run and keep off its cores. Failing is harmless.
void lower_priority(const RunSettings& settings) {
  constexpr int kNiceness = 10;
  const sched_param no_priority{};
  sched_setscheduler(0, SCHED_BATCH, &no_priority);  // waking up then preempts nothing
  setpriority(PRIO_PROCESS, gettid(), std::max(kNiceness, getpriority(PRIO_PROCESS, gettid())));
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  for (const u64 core : settings.cores) CPU_CLR(core, &cores);
  if (CPU_COUNT(&cores) > 0) sched_setaffinity(0, sizeof cores, &cores);
}

// Returns false as soon as the thread is to stop.
bool sleep_until(const std::stop_token& stop, Clock::time_point time) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_until(lock, stop, time, [] { return false; });
  return !stop.stop_requested();
}

class Monitor final : public Service {
 public:
  explicit Monitor(Run& run) : run_(run) {
    const auto prepare_thread = [this] { lower_priority(plan_.run); };
    server_ = HttpServer::start(
        parse_http_address(plan_.run.monitor),
        [this](const std::string& path, const std::string& seen) { return answer(path, seen); }, prepare_thread);
    run.watch_candidates([this, &run](const CandidateBatch& batch) { candidates_.offer(batch, run); });
    log_thread_ = start(&Monitor::keep_log);
    picture_thread_ = start(&Monitor::take_pictures);
    log_note(fmt::format("monitor: http://{}/", server_->address.describe()));
    if (!server_->address.is_loopback())
      log_warning("the monitor has no authentication: whoever can reach it sees the data and the candidates");
  }

  ~Monitor() override {
    picture_thread_.request_stop();
    log_thread_ = {};
    // So that an open page learns how the run ended.
    if (status_.watched()) std::this_thread::sleep_for(1s);
    status_.close();
    picture_.close();
  }

 private:
  std::jthread start(void (Monitor::*work)(const std::stop_token&)) {
    return std::jthread([this, work](const std::stop_token& stop) {
      lower_priority(plan_.run);
      try {
        (this->*work)(stop);
      } catch (const std::exception& error) {
        log_warning(fmt::format("part of the monitor has stopped, and the run goes on: {}", error.what()));
      }
    });
  }

  HttpReply answer(const std::string& path, const std::string& seen) {
    constexpr std::string_view kHistory = "/history/";
    const std::string json = "application/json";
    if (path == "/status") return {status_.read(seen), json};
    if (path == "/picture") return {picture_.read(seen), json};
    if (path == "/metrics" || path == "/healthz") {
      const auto [recent, health] = reports_.recent();
      if (path == "/metrics")
        return {format_metrics(recent.now, health.healthy()), "text/plain; version=0.0.4; charset=utf-8"};
      return {.body = as_utf8(health.state + ": " + health.reason + "\n"), .status = health.healthy() ? 200 : 503};
    }
    if (path.starts_with(kHistory)) {
      if (auto history = reports_.history(path.substr(kHistory.size()))) return {std::move(*history), json};
    }
    for (const PageFile& file : monitor_page_files()) {
      if (file.path == (path == "/" ? "/index.html" : path)) return {std::string(file.content), std::string(file.type)};
    }
    return {.body = "there is only /, /metrics and /healthz\n", .status = 404};
  }

  void keep_log(const std::stop_token& stop) {
    publish_status();
    for (bool last = false; !last;) {
      last = !sleep_until(stop, Clock::now() + ReportLog::kPeriod);
      reports_.record();
      publish_status();
    }
  }

  void publish_status() {
    const auto [recent, health] = reports_.recent();
    status_.publish(status_json(plan_, recent, health, candidates_.latest(kListedCandidates)));
  }

  void take_pictures(const std::stop_token& stop) {
    const StreamInfo& stream = plan_.source_info.stream;
    const auto decline = [&](const char* why) {
      picture_.publish(json_text(Picture{{"kind", "none"}, {"reason", why}}));
    };
    if (plan_.source_info.lends_on_device) return decline("the frames never leave the GPU");
    if (!plan_.source_info.has_samples) return decline("the frames stay on their ranks, or in their file");
    if (stream.values() > kMostFrameValues) return decline("a frame is too large to copy");
    Painter painter(plan_);
    // Large frames are copied less often.
    const Duration period = kPreviewPeriod * ceil_div(stream.frame_bytes(), 4 * kPreviewBytes);
    for (Clock::time_point next = Clock::now(); sleep_until(stop, next);) {
      const Clock::time_point began = Clock::now();
      const bool copied = picture_.watched() && (painter.rolls() ? show_past(painter) : show_frame(painter, stop));
      next = began + (copied ? period : kPreviewPeriod);
    }
  }

  [[nodiscard]] u64 preview_frames() const { return kPreviewBytes / plan_.source_info.stream.frame_bytes(); }

  // Adds the latest frames to a picture of the recent past. Returns whether it got any.
  bool show_past(Painter& painter) {
    const std::optional<Preview> preview = run_.preview(preview_frames(), /*at_candidate=*/false, kPreviewPeriod);
    if (preview) {
      const Interval recent = reports_.recent().first;
      const double came = recent.frames(&FrameCounts::offered) + recent.frames(&FrameCounts::missing);
      painter.roll(*preview, plan_.source_info.frames_per_second.value_or(came / std::max(recent.seconds, 1e-9)));
      has_past_ = true;
    }
    if (has_past_ && Clock::now() >= shown_until_) show(painter.paint_past(candidates_.latest()), 900ms);
    return preview.has_value();
  }

  // Shows one frame, and returns whether it got any. One with a candidate stays up for a while, unless another comes.
  bool show_frame(Painter& painter, const std::stop_token& stop) {
    candidates_.latest(0);
    const u64 frames = std::min(saturating_add(saturating_mul(painter.lookahead(), 2), 1), preview_frames());
    if (const auto preview = run_.preview(frames, /*at_candidate=*/true, kPreviewPeriod)) {
      Picture picture = painter.paint_frame(*preview, candidates_.latest());
      // The publisher may not have had the candidate yet.
      if (picture["marks"].empty() && sleep_until(stop, Clock::now() + 100ms))
        picture = painter.paint_frame(*preview, candidates_.latest());
      if (picture["marks"].empty() && Clock::now() < shown_until_) return true;
      show(picture, picture["marks"].empty() ? 1s : 10s);
      sleep_until(stop, Clock::now() + 750ms);  // so that there is time to see it
      return true;
    }
    if (Clock::now() < shown_until_ || stop.stop_requested()) return false;
    const auto preview = run_.preview(1, /*at_candidate=*/false, kPreviewPeriod);
    if (preview) show(painter.paint_frame(*preview, candidates_.latest()), 1s);
    return preview.has_value();
  }

  void show(const Picture& picture, Duration time) {
    picture_.publish(json_text(picture));
    shown_until_ = Clock::now() + time;
  }

  Run& run_;
  const Plan& plan_ = run_.plan();
  RecentCandidates candidates_{plan_.catalog};
  ReportLog reports_{run_};
  LatestDocument status_;
  LatestDocument picture_;
  // For the picture thread only.
  Clock::time_point shown_until_;
  bool has_past_ = false;
  // Last, since their threads use the rest.
  std::unique_ptr<HttpServer> server_;
  std::jthread log_thread_;
  std::jthread picture_thread_;
};

void check_monitor(const RunSettings& settings, Checker& check) {
  if (!settings.monitor.empty()) check.attempt("monitor", [&] { parse_http_address(settings.monitor); });
}

std::unique_ptr<Service> start_monitor(Run& run) {
  return run.plan().run.monitor.empty() ? nullptr : std::make_unique<Monitor>(run);
}

const ServiceRegistration kMonitor({check_monitor, start_monitor});

}  // namespace
}  // namespace sluice::monitor
