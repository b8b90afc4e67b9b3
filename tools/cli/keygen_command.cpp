#include "sluice/stages/io/curve_keys.hpp"
#include "sluice/tools/cli/command.hpp"

namespace sluice {

SLUICE_COMMAND(keygen, "Make a pair of CURVE keys for control or data sockets") {
  std::string name;
  line.require("NAME", name, "Writes NAME.key and NAME.key_secret, unless either exists");
  line.parse();
  const auto [public_path, secret_path] = write_key_pair(name);
  print_note("wrote " + public_path + ", for the other end, and " + secret_path + ", to keep to yourself\n");
}

}  // namespace sluice
