// `send` runs a pipeline of one stage, so it sends exactly what a stage would get from the file.
#include <fmt/format.h>

#include "sluice/config/load.hpp"
#include "sluice/pipeline/plugins/plugins.hpp"
#include "sluice/stages/io/udp_socket.hpp"
#include "sluice/stages/sources/wire_header.hpp"
#include "sluice/tools/cli/command.hpp"
#include "sluice/tools/cli/common_options.hpp"
#include "sluice/tools/cli/console.hpp"
#include "sluice/tools/cli/key_options.hpp"
#include "sluice/tools/cli/signals.hpp"
#include "sluice/tools/common/reading.hpp"
#include "sluice/tools/common/typed_value.hpp"
#include "sluice/tools/send/frame_sender.hpp"

namespace sluice {
namespace {

// Hands every frame to a sender, and finds nothing. It must run on one thread of the CPU.
class Forwarder final : public Detector {
 public:
  void declare(Parameters& /*parameters*/) override {}
  [[nodiscard]] bool takes_complex() const override { return true; }

  Description plan(const StreamInfo& input, Checker& /*check*/) override {
    stream = input;
    return {.fields = {{"value"}}};
  }

  Needs prepare(Form /*form*/, u64 /*most_frames*/) override { return {.piece_bytes = 1}; }

  void search(const Work& work, const Page& page) const override {
    samples_.assign(work.window.samples, work.window.samples + (work.window.frames * stream.frame_bytes()));
    *page.end = {};
  }

  void join(const Window& /*window*/, std::span<std::byte> /*pieces*/, Emitter& /*out*/) override {}

  void settle(const Window& window, Emitter& out) override {
    if (window.begin == window.end) return;
    labels_.clear();
    for (u64 frame = window.begin; stream.has_labels && frame < window.end; ++frame)
      labels_.push_back(out.label_of(frame));
    sender->send(offset + window.begin, samples_, labels_);
    end = offset + window.end;
  }

  void keep(Archive& /*state*/) override {}

  StreamInfo stream;
  FrameSender* sender = nullptr;
  u64 offset = 0;  // is added to the frame numbers
  u64 end = 0;

 private:
  mutable std::vector<std::byte> samples_;
  std::vector<FrameLabel> labels_;
};

double read_rate(const std::string& text, const StreamInfo& stream) {
  const Origin origin{"--rate"};
  if (text == "realtime") {
    if (const std::optional<double> seconds = stream.frame_seconds(); seconds > 0) return 1 / *seconds;
    throw InputError(origin, "the file does not say how long a frame lasts; give a rate, as in 40kHz");
  }
  if (const std::optional<Quantity> rate = parse_quantity(text); rate && rate->number > 0) {
    if (const auto bytes = convert_to(*rate, "B/s")) return static_cast<double>(*bytes / stream.frame_bytes());
    if (rate->unit.empty() || convert_to(*rate, "Hz")) return read_typed<Rate>(origin.name, text).hertz;
  }
  throw InputError(origin, fmt::format("expected a rate such as 40kHz, 500MB/s or realtime, found '{}'", text));
}

class SendCommand final : public Command {
 public:
  std::vector<Option> options() override {
    return keys_.added_to(
        file_.options_with(
            {{"ADDRESS", &settings_.address, "The source's address: udp://, tcp:// or ipc://", "TEXT", true},
             {"--rate", &rate_, "As in 40kHz (frames), 500MB/s or realtime. By default flat out", "RATE"},
             {"--repeat", &repeat_, "Play the file this many times, as one stream", "N|forever"},
             {"--payload", &payload_, "The most bytes of samples in a packet or message", "BYTES"},
             {"--header", &header_, "UDP: the source's `header`, as in '{bytes: 16, width: 4}'", "YAML"},
             {"--bind", &settings_.bind, "ZeroMQ: listen on the address, for a source that connects"},
             {"--publish", &settings_.publish, "ZeroMQ: for a source with `socket: sub`"},
             {"--wait", &wait_, "Give up on an absent or stalled receiver after this long (30s)", "TIME"},
             {"--no-end", &no_end_, "Leave the stream open, so that the run goes on"}}),
        /*can_bind=*/true);
  }

  int run() override {
    catch_signals();
    load_plugins(file_.plugins);
    read_options();
    Pass pass = plan_pass(log_warning);
    const StreamInfo stream = pass.forwarder->stream;
    settings_.frame_bytes = stream.frame_bytes();
    settings_.description = WireHeader::describe(stream);
    if (rate_) settings_.frames_per_second = read_rate(*rate_, stream);
    const std::unique_ptr<FrameSender> sender = FrameSender::open(settings_);
    print_note(fmt::format("the source needs {}\n", describe_source(stream)));

    drain_on_signal();
    const Report report = play(std::move(pass), *sender);
    if (report.outcome == Outcome::failed) throw std::runtime_error(report.cause);
    sender->finish(!no_end_);
    print_note(describe_sent(sender->sent()));
    warn_if_slow(sender->sent());
    if (report.outcome != Outcome::done) throw InputError(report.cause);
    return kExitDone;
  }

 private:
  struct Pass {
    Plan plan;
    Forwarder* forwarder;
  };

  [[nodiscard]] bool is_udp() const { return settings_.address.starts_with(UdpAddress::kScheme); }

  void read_options() {
    if (header_ && !is_udp()) throw InputError({"--header"}, "it is for udp:// addresses");
    if (is_udp() && (settings_.bind || settings_.publish))
      throw InputError({settings_.bind ? "--bind" : "--publish"}, "it is for tcp:// and ipc:// addresses");
    settings_.keys = keys_.endpoint(settings_.address, settings_.bind).keys;
    if (is_udp() && !settings_.keys.empty()) throw InputError({"--key"}, "it is for tcp:// and ipc:// addresses");
    if (header_) settings_.header = read_typed<PacketHeader>("--header", *header_);
    if (wait_) settings_.timeout = read_typed<Duration>("--wait", *wait_);
    if (payload_) settings_.payload = read_typed<u64>("--payload", *payload_);
    if (settings_.payload == 0) throw InputError({"--payload"}, "it must be 1 or more");
    if (repeat_) passes_ = repeat_ == "forever" ? kUnbounded : read_typed<u64>("--repeat", *repeat_);
    if (passes_ == 0) throw InputError({"--repeat"}, "it must be 1 or more, or forever");
    std::error_code unknown;
    if (passes_ > 1 && (file_.path == "-" || std::filesystem::is_fifo(file_.path, unknown)))
      throw InputError({"--repeat"}, "a pipe can be read only once");
    settings_.stopping = signal_came;
    settings_.warn = log_warning;
  }

  [[nodiscard]] Pass plan_pass(const Control::Warn& warn) const {
    const Overrides overrides = overrides_to_read({file_.path}, file_.settings);
    PipelineSpec spec =
        parse_pipeline("{stages: [{name: send, type: max_find}], run: {device: cpu, threads: 1}}", "send", overrides);
    auto forwarder = std::make_unique<Forwarder>();
    Forwarder* const stage = forwarder.get();
    spec.stages[0].component = std::move(forwarder);
    spec.sinks.clear();
    return {make_plan(std::move(spec), {.warn = warn, .cpu_only = true}), stage};
  }

  // Returns the last pass's report.
  Report play(Pass first_pass, FrameSender& sender) {
    const Control::Warn quiet = [](const std::string& /*message*/) {};
    const auto keep_going = [](const Progress& /*progress*/) { return !signal_came(); };
    std::optional<Pass> pass(std::move(first_pass));
    for (u64 done = 1, offset = 0;; ++done) {
      pass->forwarder->sender = &sender;
      pass->forwarder->offset = offset;
      Report report = run_plan(pass->plan, {.warn = done == 1 ? log_warning : quiet, .keep_going = keep_going});
      frames_played_ += report.frames.offered + report.frames.missing;
      if (done == passes_ || signal_came() || report.outcome != Outcome::done || report.frames.offered == 0)
        return report;
      offset = pass->forwarder->end;
      pass.emplace(plan_pass(quiet));
    }
  }

  [[nodiscard]] std::string describe_source(const StreamInfo& stream) const {
    std::string keys = fmt::format("type: {}, dtype: {}, shape: [{}]", is_udp() ? "udp" : "zmq", enum_name(stream.type),
                                   fmt::join(stream.frame_shape(), ", "));
    if (stream.complex) keys += ", complex: true";
    if (is_udp() && payload_) keys += fmt::format(", payload: {}", *settings_.payload);
    if (header_) keys += ", header: " + *header_;
    if (settings_.publish) keys += ", socket: sub";
    return "{" + keys + "}";
  }

  void warn_if_slow(const Sent& sent) const {
    if (!settings_.frames_per_second || frames_played_ == 0) return;
    const double planned = static_cast<double>(frames_played_) / *settings_.frames_per_second;
    if (seconds_in(sent.time) > (1.05 * planned) + 0.1)
      log_warning("that is below --rate: the receiver or this machine is too slow, or a repeated file too short");
  }

  [[nodiscard]] std::string describe_sent(const Sent& sent) const {
    std::string text = fmt::format("sent {} in {} to {}", counted(sent.frames, "frame"),
                                   counted(sent.messages, is_udp() ? "packet" : "message"), settings_.address);
    if (sent.messages < 2) return text + "\n";
    const double rate = static_cast<double>(sent.frames) / seconds_in(sent.time);
    return fmt::format("{} in {}: {}frames/s, {}B/s\n", text, format_duration(sent.time), format_rate(rate),
                       format_rate(rate * static_cast<double>(settings_.frame_bytes)));
  }

  FileArguments file_;
  SendSettings settings_;
  KeyOptions keys_;
  std::optional<std::string> rate_;
  std::optional<std::string> repeat_;
  std::optional<std::string> payload_;
  std::optional<std::string> header_;
  std::optional<std::string> wait_;
  bool no_end_ = false;
  u64 passes_ = 1;
  u64 frames_played_ = 0;  // gaps included
};

const CommandRegistration<SendCommand> kRegistration("send", "Play a file into a UDP or ZeroMQ source");

}  // namespace
}  // namespace sluice
