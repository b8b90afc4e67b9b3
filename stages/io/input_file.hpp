// Reads the bytes of files and pipes.
#pragma once

#include <filesystem>
#include <optional>
#include <span>

#include "sluice/kernels/device/device.hpp"
#include "sluice/pipeline/settings/quantity.hpp"
#include "sluice/pipeline/system/descriptor.hpp"

namespace sluice {

// Bytes in order. Failures are InputErrors.
class ByteStream : Immovable {
 public:
  virtual ~ByteStream() = default;
  // Gives at least one byte, or none at the end.
  virtual size_t read_some(std::span<std::byte> into) = 0;
  // Whether read_some() would return without waiting, after waiting up to `timeout` for that.
  virtual bool wait(Duration /*timeout*/) { return true; }
  // The bytes not yet read, where that is known.
  [[nodiscard]] virtual std::optional<u64> remaining() const = 0;

  // Takes in what was appended since the last look, and returns whether there is any.
  virtual bool grow() { return false; }

  // Falls short only at the end.
  size_t read_fully(std::span<std::byte> into);
};

// A file, a pipe, or standard input ("-").
class InputFile final : public ByteStream {
 public:
  explicit InputFile(const std::filesystem::path& path);

  // A gzipped file's contents, as a copy; any other file, and any pipe, as it is.
  static std::unique_ptr<InputFile> unpacked(const std::filesystem::path& path);
  // A copy of the rest of a stream, on disk and with no name. It answers to `path`.
  static std::unique_ptr<InputFile> spool(ByteStream& stream, const std::filesystem::path& path = {});
  // Opens the same bytes again, from their start. It is not for pipes.
  [[nodiscard]] std::unique_ptr<InputFile> reopened() const;

  size_t read_some(std::span<std::byte> into) override;
  bool wait(Duration timeout) override;
  [[nodiscard]] std::optional<u64> remaining() const override;
  bool grow() override;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  // In lower case, and from before any ".gz".
  [[nodiscard]] std::string extension() const;
  [[nodiscard]] bool is_pipe() const { return !size_; }
  [[nodiscard]] bool is_copy() const { return is_copy_; }
  // Where a library that opens files itself finds these bytes, while this object lasts.
  [[nodiscard]] std::filesystem::path path_of_contents() const;

  // Sizes, positions and reads at an offset are not for pipes.
  [[nodiscard]] u64 size() const { return size_.value_or(0); }
  [[nodiscard]] u64 position() const { return position_; }
  void seek(u64 position) { position_ = position; }
  [[nodiscard]] size_t read_at(u64 offset, std::span<std::byte> into) const;
  // Shares a large read among the threads. Each is given at least kBytesPerThread.
  size_t read_at(u64 offset, std::span<std::byte> into, Crew& crew) const;
  [[nodiscard]] std::string text_at(u64 offset, size_t bytes) const;
  [[nodiscard]] std::string head(size_t bytes) const { return text_at(0, bytes); }

  static constexpr u64 kBytesPerThread = u64{512} << 10U;

 private:
  InputFile(std::filesystem::path path, int descriptor);

  std::filesystem::path path_;
  Descriptor descriptor_;
  std::optional<u64> size_;  // as it was on opening, or at the last grow()
  u64 position_ = 0;
  bool is_copy_ = false;
};

}  // namespace sluice
