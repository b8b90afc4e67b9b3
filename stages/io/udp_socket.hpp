// Sends and receives UDP datagrams.
#pragma once

#include <sys/socket.h>

#include <array>
#include <span>
#include <vector>

#include "sluice/kernels/device/device.hpp"
#include "sluice/pipeline/settings/quantity.hpp"
#include "sluice/pipeline/system/descriptor.hpp"
#include "sluice/stages/io/host_port.hpp"

namespace sluice {

struct UdpAddress {
  static constexpr std::string_view kScheme = "udp://";

  HostPort place;

  // Throws an InputError.
  static UdpAddress parse(std::string_view text);
  [[nodiscard]] std::string describe() const;
};

class UdpSocket : Immovable {
 public:
  enum class Use : std::uint8_t { bind, connect };

  // Throws an InputError.
  UdpSocket(const UdpAddress& address, Use use);

  [[nodiscard]] int descriptor() const { return descriptor_.get(); }
  [[nodiscard]] std::uint16_t port() const;

 private:
  Descriptor descriptor_;
};

// Receives datagrams in batches, and can put their payloads straight where they are expected to belong.
class UdpReceiver : Immovable {
 public:
  static constexpr size_t kBatch = 32;
  static constexpr u64 kUsualBuffer = u64{64} << 20U;

  // What the system would give for a receive buffer of this size.
  static u64 buffer_granted_for(u64 bytes);

  // Throws an InputError.
  UdpReceiver(const UdpAddress& address, u64 buffer_bytes);

  [[nodiscard]] std::uint16_t port() const { return socket_.port(); }
  [[nodiscard]] u64 buffer_bytes() const { return buffer_bytes_; }

  // Returns how many datagrams were ready. What follows the header of the first few goes to `places`, which leaves
  // that stretch of their bytes() unset until gather().
  size_t receive(u64 header_bytes = 0, std::span<const std::span<std::byte>> places = {});
  void gather(size_t datagram);
  [[nodiscard]] std::span<const std::byte> bytes(size_t datagram) const {
    return {slot(datagram), messages_[datagram].msg_len};
  }
  // Whether the kernel has joined several packets into it.
  [[nodiscard]] bool is_joined(size_t datagram) const { return segments_[datagram] < messages_[datagram].msg_len; }

  template <class Take>
  void for_each_packet(size_t datagram, const Take& take) const {
    std::span<const std::byte> rest = bytes(datagram);
    do {
      const size_t size = std::min<size_t>(segments_[datagram], rest.size());
      take(rest.first(size));
      rest = rest.subspan(size);
    } while (!rest.empty());
  }

  void wait(Duration timeout) const;

  // The datagrams that the kernel has dropped since the last call. It tells of them with the next that it keeps.
  u64 take_drops();
  // Asks for those that it has not yet told of.
  void refresh_drops();

 private:
  static constexpr u64 kSlotBytes = 65536 + 64;  // any datagram fits, and the slots fall in different cache sets

  struct alignas(cmsghdr) Notes {
    std::array<std::byte, 2 * CMSG_SPACE(sizeof(int))> bytes;
  };

  [[nodiscard]] std::byte* slot(size_t datagram) { return &slots_[datagram * kSlotBytes]; }
  [[nodiscard]] const std::byte* slot(size_t datagram) const { return &slots_[datagram * kSlotBytes]; }
  void read_notes(size_t datagram);

  UdpSocket socket_;
  u64 buffer_bytes_;
  std::vector<std::byte> slots_ = std::vector<std::byte>(kBatch * kSlotBytes);
  std::array<mmsghdr, kBatch> messages_{};
  std::array<std::array<iovec, 3>, kBatch> pieces_{};
  std::array<Notes, kBatch> notes_{};
  std::array<u32, kBatch> segments_{};
  u32 drops_ = 0;
  u32 drops_taken_ = 0;
};

}  // namespace sluice
