#include "sluice/tools/send/udp_sender.hpp"
#include "sluice/tools/send/zmq_sender.hpp"

namespace sluice {

std::unique_ptr<FrameSender> FrameSender::open(const SendSettings& settings) {
  if (settings.is_udp()) return std::make_unique<UdpSender>(settings);
  if (settings.address.starts_with("tcp://") || settings.address.starts_with("ipc://"))
    return std::make_unique<ZmqSender>(settings);
  throw InputError(fmt::format("'{}' begins with none of udp://, tcp:// and ipc://", settings.address));
}

}  // namespace sluice
