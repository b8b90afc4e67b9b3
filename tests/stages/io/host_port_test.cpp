#include "sluice/stages/io/host_port.hpp"

#include <gtest/gtest.h>

namespace sluice {
namespace {

TEST(HostPort, IsDescribedAsItWasTyped) {
  for (const char* text : {"127.0.0.1:0", "[::1]:65535", "readout-3:5554", "*:80"})
    EXPECT_EQ(HostPort::parse(text).value().describe(), text);
  EXPECT_EQ(HostPort::parse("[::1]:80").value().host, "::1");
}

TEST(HostPort, ASlipIsNoAddress) {
  for (const char* text :
       {"", "80", ":80", "a:", "a:65536", "a:-1", "a:80x", "a: 80", "::1:80", "[::1]", "[::1:80", "[]:80", "a/b:80"})
    EXPECT_FALSE(HostPort::parse(text).has_value()) << text;
}

TEST(HostPort, OnlyLoopbackNumbersAndLocalhostAreLoopback) {
  for (const char* host : {"127.0.0.1", "127.8.0.1", "::1", "localhost"})
    EXPECT_TRUE(HostPort{host}.is_loopback()) << host;
  for (const char* host : {"0.0.0.0", "::", "*", "128.0.0.1", "127.0.0.1.example", "localhost.example"})
    EXPECT_FALSE(HostPort{host}.is_loopback()) << host;
}

}  // namespace
}  // namespace sluice
