// Owns file descriptors, and puts system errors into words.
#pragma once

#include <unistd.h>

#include <array>
#include <cerrno>
#include <string>
#include <system_error>
#include <utility>

namespace sluice {

// errno, in words.
inline std::string last_system_error() {
  return std::generic_category().message(errno);
}

// Closes a file descriptor. One made from the result of a call that failed is false, and leaves errno alone.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    const Descriptor replaced(std::exchange(number_, other.release()));
    return *this;
  }

  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  explicit operator bool() const { return number_ >= 0; }
  [[nodiscard]] int get() const { return number_; }
  // The caller then closes it.
  [[nodiscard]] int release() { return std::exchange(number_, -1); }

  // All that comes before the end, or an error.
  [[nodiscard]] std::string read_to_end() const {
    std::string bytes;
    std::array<char, 16384> chunk{};
    while (true) {
      const ssize_t count = TEMP_FAILURE_RETRY(read(number_, chunk.data(), chunk.size()));
      if (count <= 0) return bytes;
      bytes.append(chunk.data(), static_cast<size_t>(count));
    }
  }

 private:
  int number_ = -1;
};

}  // namespace sluice
