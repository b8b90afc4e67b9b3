#include "sluice/tools/cli/program.hpp"

int main(int argc, char** argv) {
  sluice::Program program;
  return sluice::run_command_line(argc, argv, program);
}
