#include "sluice/stages/io/udp_socket.hpp"

#include <fmt/format.h>
#include <linux/sock_diag.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <poll.h>

#include <cstring>
#include <utility>

#include "sluice/pipeline/settings/mistake.hpp"

namespace sluice {
namespace {

bool is_multicast(const sockaddr& address) {
  if (address.sa_family == AF_INET6)
    return IN6_IS_ADDR_MULTICAST(&reinterpret_cast<const sockaddr_in6&>(address).sin6_addr);
  return IN_MULTICAST(ntohl(reinterpret_cast<const sockaddr_in&>(address).sin_addr.s_addr));
}

// Every option here only helps, so a system that lacks one is no error.
void request(int descriptor, int level, int option, int value) {
  setsockopt(descriptor, level, option, &value, sizeof value);
}

// Linux doubles the size that it grants, to allow for its own bookkeeping.
u64 request_buffer(int descriptor, u64 bytes) {
  request(descriptor, SOL_SOCKET, SO_RCVBUF, static_cast<int>(bytes));
  int granted = 0;
  socklen_t size = sizeof granted;
  getsockopt(descriptor, SOL_SOCKET, SO_RCVBUF, &granted, &size);
  return granted / 2;
}

}  // namespace

UdpAddress UdpAddress::parse(std::string_view text) {
  const std::optional<HostPort> address = HostPort::parse(text.substr(text.starts_with(kScheme) ? kScheme.size() : 0));
  if (!address || address->port == 0)
    throw InputError(fmt::format("'{}' is not an address like udp://127.0.0.1:5554", text));
  return {*address};
}

std::string UdpAddress::describe() const {
  return std::string(kScheme) + place.describe();
}

UdpSocket::UdpSocket(const UdpAddress& address, Use use) {
  const auto refusal = [&](std::string_view cause) {
    return InputError(
        fmt::format("cannot {} {}: {}", use == Use::bind ? "bind" : "send to", address.describe(), cause));
  };
  std::string host = address.place.with_localhost_resolved().host;
  if (host == "*" && use == Use::bind) host = "0.0.0.0";
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_DGRAM};
  addrinfo* list = nullptr;
  if (const int error = getaddrinfo(host.c_str(), std::to_string(address.place.port).c_str(), &hints, &list))
    throw refusal(gai_strerror(error));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> found(list, freeaddrinfo);
  if (is_multicast(*found->ai_addr)) throw refusal("multicast is not supported");

  descriptor_ = Descriptor(socket(found->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (descriptor_ && (use == Use::bind ? bind : connect)(descriptor(), found->ai_addr, found->ai_addrlen) == 0) return;
  throw refusal(last_system_error());
}

std::uint16_t UdpSocket::port() const {
  sockaddr_in6 address{};  // the port is in the same place for IPv4
  socklen_t size = sizeof address;
  getsockname(descriptor(), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

u64 UdpReceiver::buffer_granted_for(u64 bytes) {
  const Descriptor probe(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  return request_buffer(probe.get(), bytes);
}

UdpReceiver::UdpReceiver(const UdpAddress& address, u64 buffer_bytes)
    : socket_(address, UdpSocket::Use::bind), buffer_bytes_(request_buffer(socket_.descriptor(), buffer_bytes)) {
  request(socket_.descriptor(), SOL_SOCKET, SO_RXQ_OVFL, 1);
  request(socket_.descriptor(), SOL_UDP, UDP_GRO, 1);
}

size_t UdpReceiver::receive(u64 header_bytes, std::span<const std::span<std::byte>> places) {
  for (size_t index = 0; index < kBatch; ++index) {
    const bool placed = index < places.size();
    if (placed) {
      const u64 rest = header_bytes + places[index].size();
      pieces_[index] = {{{slot(index), header_bytes},
                         {places[index].data(), places[index].size()},
                         {slot(index) + rest, kSlotBytes - rest}}};
    } else {
      pieces_[index][0] = {slot(index), kSlotBytes};
    }
    messages_[index].msg_hdr = {.msg_iov = pieces_[index].data(),
                                .msg_iovlen = placed ? 3U : 1U,
                                .msg_control = &notes_[index],
                                .msg_controllen = sizeof(Notes)};
  }
  const int count = recvmmsg(socket_.descriptor(), messages_.data(), kBatch, MSG_DONTWAIT, nullptr);
  if (count < 0 && errno != EAGAIN && errno != EINTR)
    throw std::runtime_error("cannot receive UDP packets: " + last_system_error());
  for (int index = 0; index < count; ++index) read_notes(index);
  return std::max(count, 0);
}

void UdpReceiver::read_notes(size_t datagram) {
  msghdr& message = messages_[datagram].msg_hdr;
  segments_[datagram] = kSlotBytes;
  for (cmsghdr* note = CMSG_FIRSTHDR(&message); note != nullptr; note = CMSG_NXTHDR(&message, note)) {
    if (note->cmsg_level == SOL_UDP && note->cmsg_type == UDP_GRO)
      std::memcpy(&segments_[datagram], CMSG_DATA(note), sizeof(u32));
    if (note->cmsg_level == SOL_SOCKET && note->cmsg_type == SO_RXQ_OVFL)
      std::memcpy(&drops_, CMSG_DATA(note), sizeof drops_);
  }
}

void UdpReceiver::gather(size_t datagram) {
  const mmsghdr& message = messages_[datagram];
  const iovec& header = pieces_[datagram][0];
  const iovec& place = pieces_[datagram][1];
  if (message.msg_hdr.msg_iovlen == 1 || message.msg_len <= header.iov_len) return;
  std::memcpy(slot(datagram) + header.iov_len, place.iov_base,
              std::min(place.iov_len, message.msg_len - header.iov_len));
}

void UdpReceiver::wait(Duration timeout) const {
  const auto whole = std::chrono::floor<std::chrono::seconds>(timeout);
  const timespec time{whole.count(), (timeout - whole).count()};
  pollfd item{socket_.descriptor(), POLLIN, 0};
  ppoll(&item, 1, &time, nullptr);
}

u64 UdpReceiver::take_drops() {
  return drops_ - std::exchange(drops_taken_, drops_);
}

void UdpReceiver::refresh_drops() {
  std::array<u32, SK_MEMINFO_VARS> counts{};
  socklen_t size = sizeof counts;
  if (getsockopt(socket_.descriptor(), SOL_SOCKET, SO_MEMINFO, counts.data(), &size) == 0 && size == sizeof counts)
    drops_ = counts[SK_MEMINFO_DROPS];
}

}  // namespace sluice
