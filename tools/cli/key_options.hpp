#pragma once

#include "sluice/stages/io/endpoint.hpp"
#include "sluice/tools/cli/command.hpp"
#include "sluice/tools/cli/console.hpp"

namespace sluice {

// The CURVE options of a command that opens a ZeroMQ socket.
class KeyOptions {
 public:
  KeyOptions() = default;
  KeyOptions(std::string own, std::string server, std::vector<std::string> clients)
      : own_(std::move(own)), server_(std::move(server)), clients_(std::move(clients)) {}

  [[nodiscard]] std::vector<Command::Option> added_to(std::vector<Command::Option> options, bool can_bind) {
    options.push_back({kNames.own, &own_, "This end's secret key, from `sluice keygen`", "FILE"});
    options.push_back({kNames.server, &server_, "The public key of the end that binds", "FILE"});
    if (can_bind)
      options.push_back({kNames.clients, &clients_, "With --bind: a public key that may connect; repeatable", "FILE"});
    return options;
  }

  // Reads the keys, and prints any warnings. Throws an InputError.
  [[nodiscard]] Endpoint endpoint(const std::string& address, bool binds) const {
    Typed typed;
    for (const std::string& name : {kNames.own, kNames.server, kNames.clients})
      typed.map.set({.key = name, .origin = {name}});
    Findings findings;
    Checker check(typed, findings);
    const KeyFiles files{own_, server_, {clients_.begin(), clients_.end()}};
    Endpoint endpoint{address, binds, files.load(binds, kNames, check)};
    findings.mistakes.throw_if_any();
    for (const std::string& warning : findings.warnings) print_warning(warning);
    return endpoint;
  }

 private:
  inline static const KeyNames kNames{"--key", "--server-key", "--client"};

  std::string own_;
  std::string server_;
  std::vector<std::string> clients_;
};

}  // namespace sluice
