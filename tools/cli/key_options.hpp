// The CURVE options of a command that opens a ZeroMQ socket.
#pragma once

#include "sluice/tools/cli/command.hpp"
#include "sluice/tools/common/endpoints.hpp"

namespace sluice {

class KeyOptions {
 public:
  [[nodiscard]] std::vector<Command::Option> added_to(std::vector<Command::Option> options, bool can_bind) {
    options.push_back({kNames.own, &own_, "This end's secret key, from `sluice keygen`", "FILE"});
    options.push_back({kNames.server, &server_, "The public key of the end that binds", "FILE"});
    if (can_bind)
      options.push_back({kNames.clients, &clients_, "With --bind: a public key that may connect; repeatable", "FILE"});
    return options;
  }

  // Throws an InputError.
  [[nodiscard]] Endpoint endpoint(const std::string& address, bool binds) const {
    return endpoint_with_keys(address, binds, {own_, server_, {clients_.begin(), clients_.end()}}, kNames);
  }

 private:
  inline static const KeyNames kNames{"--key", "--server-key", "--client"};

  std::string own_;
  std::string server_;
  std::vector<std::string> clients_;
};

}  // namespace sluice
