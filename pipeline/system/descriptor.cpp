#include "sluice/pipeline/system/descriptor.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

namespace sluice {

std::string last_system_error() {
  return std::generic_category().message(errno);
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

std::string Descriptor::read_to_end() const {
  std::string bytes;
  std::array<char, 16384> chunk{};
  while (true) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(number_, chunk.data(), chunk.size()));
    if (count <= 0) return bytes;
    bytes.append(chunk.data(), static_cast<size_t>(count));
  }
}

}  // namespace sluice
