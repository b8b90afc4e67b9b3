#include "sluice/stages/io/curve_keys.hpp"
#include "sluice/tools/cli/command.hpp"
#include "sluice/tools/cli/console.hpp"

namespace sluice {
namespace {

class Keygen final : public Command {
 public:
  std::vector<Option> options() override {
    return {{"NAME", &name_, "Writes NAME.key and NAME.key_secret, unless either exists", "", /*required=*/true}};
  }

  int run() override {
    const auto [public_path, secret_path] = write_key_pair(name_);
    print_note("wrote " + public_path + ", for the other end, and " + secret_path + ", to keep to yourself\n");
    return kExitDone;
  }

 private:
  std::string name_;
};

const CommandRegistration<Keygen> kRegistration("keygen", "Make a pair of CURVE keys for control or data sockets");

}  // namespace
}  // namespace sluice
