#include "sluice/tools/cli/venue.hpp"

int main(int argc, char** argv) {
  sluice::Venue this_process;
  return sluice::run_command_line(argc, argv, this_process);
}
