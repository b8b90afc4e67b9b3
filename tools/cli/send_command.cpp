#include "sluice/stages/formats/numpy_samples.hpp"
#include "sluice/stages/sources/wire_header.hpp"
#include "sluice/tools/cli/common_options.hpp"
#include "sluice/tools/cli/signals.hpp"
#include "sluice/tools/common/reading.hpp"
#include "sluice/tools/send/frame_sender.hpp"

namespace sluice {
namespace {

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

// The keys that a source needs, to take what is sent.
std::string describe_source(const SendSettings& settings, const StreamInfo& stream, const std::string& header) {
  std::string keys = fmt::format("type: {}, dtype: {}, shape: [{}]", settings.is_udp() ? "udp" : "zmq",
                                 enum_name(stream.type), fmt::join(stream.frame_shape(), ", "));
  if (stream.complex) keys += ", complex: true";
  if (settings.is_udp() && settings.payload) keys += fmt::format(", payload: {}", *settings.payload);
  if (!header.empty()) keys += ", header: " + header;
  if (settings.publish) keys += ", socket: sub";
  return "{" + keys + "}";
}

std::string describe_sent(const SendSettings& settings, const Sent& sent) {
  std::string text = fmt::format("sent {} in {} to {}", counted(sent.frames, "frame"),
                                 counted(sent.messages, settings.is_udp() ? "packet" : "message"), settings.address);
  if (sent.messages < 2) return text + "\n";
  const double rate = static_cast<double>(sent.frames) / seconds_in(sent.time);
  return fmt::format("{} in {}: {}frames/s, {}B/s\n", text, format_duration(sent.time), format_rate(rate),
                     format_rate(rate * static_cast<double>(settings.frame_bytes)));
}

void refuse_misplaced_options(const SendSettings& settings, bool has_header) {
  if (has_header && !settings.is_udp()) throw InputError({"--header"}, "it is for udp:// addresses");
  for (const auto& [option, is_given] :
       {std::pair{"--bind", settings.bind}, {"--publish", settings.publish}, {"--key", !settings.keys.empty()}}) {
    if (is_given && settings.is_udp()) throw InputError({option}, "it is for tcp:// and ipc:// addresses");
  }
  if (settings.payload == 0) throw InputError({"--payload"}, "it must be 1 or more");
}

u64 read_passes(const std::string& repeat, const std::string& path) {
  const u64 passes = repeat == "forever" ? kUnbounded : read_typed<u64>("--repeat", repeat);
  if (passes == 0) throw InputError({"--repeat"}, "it must be 1 or more, or forever");
  if (passes > 1 && is_pipe(path)) throw InputError({"--repeat"}, "a pipe can be read only once");
  return passes;
}

// Sends the plan's frames, numbered on from `end`, which it moves past them. Returns how many there were, with gaps.
u64 play(Plan& plan, u64& end, FrameSender& sender, const Control::Warn& warn) {
  NumpySamples samples(plan.source_info.stream, /*keeps_complex_integers=*/true);
  const u64 offset = end;
  const auto send_block = [&](const Block& block) {
    std::vector<FrameLabel> labels = block.labels;
    labels.resize(samples.stream.has_labels ? block.frames : 0);
    const std::string_view bytes = samples.of(block.samples, block.frames, block.first, block.scales);
    sender.send(offset + block.first, std::as_bytes(std::span(bytes)), labels);
    end = offset + block.first + block.frames;
    return true;
  };
  const FramesRead read = read_blocks(plan, send_block, signal_came, warn);
  return read.frames + read.missing;
}

}  // namespace

SLUICE_COMMAND(send, "Play a file into a UDP or ZeroMQ source") {
  catch_signals();
  FileOptions file(line);
  SendSettings settings{.stopping = signal_came, .warn = log_warning};
  std::optional<std::string> rate;
  std::string repeat = "1";
  std::string header;
  bool no_end = false;
  line.require("ADDRESS", settings.address, "The source's address: udp://, tcp:// or ipc://", "TEXT");
  line.add("--rate", rate, "As in 40kHz (frames), 500MB/s or realtime. By default flat out", "RATE");
  line.add("--repeat", repeat, "Play the file this many times, as one stream", "N|forever");
  line.add("--payload", settings.payload, "The most bytes of samples in a packet or message", "BYTES");
  line.add("--header", header, "UDP: the source's `header`, as in '{bytes: 16, width: 4}'", "YAML");
  line.add("--bind", settings.bind, "ZeroMQ: listen on the address, for a source that connects");
  line.add("--publish", settings.publish, "ZeroMQ: for a source with `socket: sub`");
  line.add("--wait", settings.timeout, "Give up on an absent or stalled receiver after this long (30s)", "TIME");
  line.add("--no-end", no_end, "Leave the stream open, so that the run goes on");
  KeyOptions keys(line, /*can_bind=*/true);
  line.parse();

  settings.keys = keys.endpoint(settings.address, settings.bind).keys;
  refuse_misplaced_options(settings, !header.empty());
  if (!header.empty()) settings.header = read_typed<PacketHeader>("--header", header);
  const u64 passes = read_passes(repeat, file.path);
  Plan plan = plan_reading({file.path}, file.settings);
  const StreamInfo stream = NumpySamples(plan.source_info.stream, /*keeps_complex_integers=*/true).stream;
  settings.frame_bytes = stream.frame_bytes();
  settings.description = WireHeader::describe(stream);
  if (rate) settings.frames_per_second = read_rate(*rate, stream);
  const std::unique_ptr<FrameSender> sender = FrameSender::open(settings);
  print_note(fmt::format("the source needs {}\n", describe_source(settings, stream, header)));

  const auto finish = [&] {
    sender->finish(!no_end);
    print_note(describe_sent(settings, sender->sent()));
  };
  drain_on_signal();
  u64 end = 0;
  u64 played = 0;
  try {
    played = play(plan, end, *sender, log_warning);
    const Control::Warn quiet = RunHooks{}.warn;  // the first pass has said it all
    for (u64 done = 1; done < passes && played != 0 && !signal_came(); ++done) {
      Plan again = plan_reading({file.path}, file.settings, {}, {}, quiet);
      played += play(again, end, *sender, quiet);
    }
  } catch (const InputError&) {
    finish();  // what came before the damage is a stream too
    throw;
  }
  finish();
  if (rate && played != 0 &&
      seconds_in(sender->sent().time) > (1.05 * static_cast<double>(played) / *settings.frames_per_second) + 0.1)
    log_warning("that is below --rate: the receiver or this machine is too slow, or a repeated file too short");
}

}  // namespace sluice
