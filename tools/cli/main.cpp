#include "sluice/tools/cli/runner.hpp"

int main(int argc, char** argv) {
  sluice::Runner this_process;
  return sluice::run_command_line(argc, argv, this_process);
}
