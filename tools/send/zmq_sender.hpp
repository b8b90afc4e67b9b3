// Sends frames as the messages that the `zmq` source takes.
#pragma once

#include <future>

#include "sluice/stages/io/guarded_socket.hpp"
#include "sluice/tools/send/frame_sender.hpp"

namespace sluice {

class ZmqSender final : public FrameSender {
 public:
  explicit ZmqSender(const SendSettings& settings)
      : FrameSender(settings),
        socket_(std::make_unique<GuardedSocket>(settings.publish ? zmq::socket_type::xpub : zmq::socket_type::push,
                                                kLargestSubscription)),
        subscribed_(!settings.publish) {
    socket().set(zmq::sockopt::immediate, true);  // nothing is queued for a receiver that is not there
    socket().set(zmq::sockopt::sndhwm, kQueue);
    socket().set(zmq::sockopt::sndtimeo, static_cast<int>(kMoment.count()));
    if (settings.publish) socket().set(zmq::sockopt::xpub_nodrop, true);
    socket_->attach({settings.address, settings.bind, settings.keys});
  }

  void finish(bool ends_stream) override {
    if (ends_stream && !abandoned_) send_message(fmt::format(R"({{"first":{}}})", next_frame_), {});
    if (abandoned_) return;
    // Closing is the only way to wait for the queue, and it cannot be interrupted.
    socket().set(zmq::sockopt::linger, -1);
    std::packaged_task<void()> closing([socket = std::move(socket_)] { socket->close(); });
    const std::future<void> closed = closing.get_future();
    std::thread(std::move(closing)).detach();
    if (!persist([&] { return closed.wait_for(kMoment) == std::future_status::ready; }, kStalled))
      settings_.warn("stopped before the receiver took the last messages");
    count(0, 0);
  }

 private:
  static constexpr u64 kUsualPayload = u64{256} << 10U;
  static constexpr u64 kLargestSubscription = 4096;
  static constexpr int kQueue = 64;
  static constexpr std::chrono::milliseconds kMoment{50};
  static constexpr std::string_view kStalled = "the receiver is gone, or takes nothing";

  zmq::socket_t& socket() { return **socket_; }

  [[nodiscard]] u64 frames_per_message() const override {
    return std::max<u64>(settings_.payload.value_or(kUsualPayload) / settings_.frame_bytes, 1);
  }

  static void list_labels(std::string& header, std::string_view key, std::span<const FrameLabel> labels,
                          u64 FrameLabel::* value) {
    fmt::format_to(std::back_inserter(header), R"(,"{}":[)", key);
    for (const FrameLabel& label : labels) fmt::format_to(std::back_inserter(header), "{},", label.*value);
    header.back() = ']';
  }

  void transmit(u64 first, std::span<const std::byte> samples, std::span<const FrameLabel> labels) override {
    while (!samples.empty() && !abandoned_ && !settings_.stopping()) {
      u64 frames = std::min(frames_per_message(), samples.size() / settings_.frame_bytes);
      std::string header = fmt::format(R"({{"first":{})", first);
      if (!settings_.description.empty()) header.append(",").append(settings_.description);
      if (!labels.empty()) {
        // A message lists a kind of label for all its frames or none.
        const auto differs = [&](const FrameLabel& label) {
          return label.has_event != labels[0].has_event || label.has_timestamp != labels[0].has_timestamp;
        };
        frames = std::ranges::find_if(labels.first(frames), differs) - labels.begin();
        if (labels[0].has_event) list_labels(header, "event", labels.first(frames), &FrameLabel::event);
        if (labels[0].has_timestamp) list_labels(header, "timestamp", labels.first(frames), &FrameLabel::timestamp);
        labels = labels.subspan(frames);
      }
      if (!send_message(header + "}", samples.first(frames * settings_.frame_bytes))) return;
      count(frames, 1);
      first += frames;
      next_frame_ = first;
      samples = samples.subspan(frames * settings_.frame_bytes);
    }
  }

  bool send_message(const std::string& header, std::span<const std::byte> samples) {
    const auto attempt = [&] {
      for (const Trouble& trouble : socket_->take_troubles()) trouble.add_to(troubles_, settings_.warn);
      subscribed_ = subscribed_ || wait_for_message(socket(), kMoment);
      return subscribed_ && socket().send(zmq::buffer(header), zmq::send_flags::sndmore);
    };
    abandoned_ = !persist(attempt, sent().messages == 0 ? "no receiver has connected" : kStalled);
    // Once the first part is taken, so is the second, unless the receiver has left meanwhile.
    if (!abandoned_ && !socket().send(zmq::const_buffer(samples.data(), samples.size())))
      throw std::runtime_error(fmt::format("the receiver at {} has gone", settings_.address));
    return !abandoned_;
  }

  std::unique_ptr<GuardedSocket> socket_;
  std::map<std::string, u64> troubles_;
  bool subscribed_;
  bool abandoned_ = false;
  u64 next_frame_ = 0;
};

}  // namespace sluice
