#include "sluice/tools/farm/farm.hpp"

int main(int argc, char** argv) {
  sluice::farm::Farm farm({argv + 1, argv + argc});
  const int status = sluice::run_command_line(argc, argv, farm);
  farm.leave(status);
  return status;
}
