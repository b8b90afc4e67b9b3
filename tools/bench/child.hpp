// This program again, or another from the PATH, in a process of its own. It is killed if nobody waits for it.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <vector>

#include "sluice/kernels/device/device.hpp"
#include "sluice/pipeline/system/descriptor.hpp"

namespace sluice::bench {

std::filesystem::path this_program();

class Child : Immovable {
 public:
  explicit Child(std::vector<std::string> arguments, const std::string& program = this_program());
  ~Child();

  void write_line(const std::string& line) const;
  // Empty at the end of its standard output.
  [[nodiscard]] std::string read_line() const;
  // Returns its standard output. Throws if it failed.
  std::string wait();
  double cpu_seconds = 0;  // after that

 private:
  pid_t process_ = 0;
  Descriptor input_;
  Descriptor output_;
};

}  // namespace sluice::bench
