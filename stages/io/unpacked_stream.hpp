#pragma once

#include "sluice/pipeline/text/gzip.hpp"
#include "sluice/stages/io/input_file.hpp"

namespace sluice {

// A stream's bytes, unpacked as they come if they are gzip. It reads nothing until it is asked to.
class UnpackedStream final : public ByteStream {
 public:
  explicit UnpackedStream(std::unique_ptr<ByteStream> bytes)
      : bytes_(std::move(bytes)),
        gunzip_([this](std::span<char> into) { return bytes_->read_some(std::as_writable_bytes(into)); }) {}

  size_t read_some(std::span<std::byte> into) override {
    return gunzip_.read({reinterpret_cast<char*>(into.data()), into.size()});
  }

  // Packed bytes may come that unpack to nothing yet.
  bool wait(Duration timeout) override {
    if (gunzip_.is_ready()) return true;
    if (gunzip_.passes_through()) return bytes_->wait(timeout);
    if (gunzip_.needs_input() && !bytes_->wait(timeout)) return false;
    gunzip_.advance();
    return gunzip_.is_ready();
  }

  [[nodiscard]] std::optional<u64> remaining() const override { return std::nullopt; }

  // Waits for the first bytes, which tell.
  bool is_gzip() {
    while (!gunzip_.is_ready() && !gunzip_.passes_through()) gunzip_.advance();
    return !gunzip_.passes_through();
  }

 private:
  std::unique_ptr<ByteStream> bytes_;
  Gunzip gunzip_;
};

}  // namespace sluice
