// A PSRDADA ring, read through the observatory's own library, whose version fixes the layout of the shared memory.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sluice/kernels/portable.hpp"

namespace sluice {

// A header is left in its ring until its observation has ended, and a buffer until it has been searched. So a run that
// is stopped leaves the rest to the next. Nothing here waits for the writer. Failures are InputErrors.
class DadaRing : Immovable {
 public:
  // Connects without becoming a reader.
  explicit DadaRing(u32 key);
  ~DadaRing();

  // Takes one of the ring's places for readers.
  void join();

  [[nodiscard]] bool exists() const;
  [[nodiscard]] std::vector<std::span<std::byte>> buffers() const;
  // The header of the observation that is next for this reader, or before join() for the one furthest behind.
  [[nodiscard]] std::optional<std::string> header();
  // Before join(): a buffer that is full, or nothing.
  [[nodiscard]] std::span<const std::byte> any_samples() const;

  [[nodiscard]] bool has_samples() const;
  // Before an observation's first buffer: whether its writer gave up without data, and another header has followed.
  [[nodiscard]] bool is_header_abandoned() const;
  void skip_header();

  // The bytes of the observation that earlier readers have taken.
  [[nodiscard]] u64 bytes_taken() const;
  // The next buffer of the observation, if it has come. It stays unchanged until it is released.
  std::optional<std::span<const std::byte>> take();
  // Gives the oldest buffer that was taken back to the writer. Returns whether that ended the observation.
  bool release();
  // After that: moves on to the next header.
  void end_observation();

 private:
  struct Library;
  struct Unit;
  struct Buffers;

  [[nodiscard]] int reader_of(Buffers* ring) const;
  [[nodiscard]] u64 full_buffers(Buffers* ring) const;
  void check(bool succeeded, const char* doing) const;

  u32 key_;
  std::unique_ptr<Library> library_;
  void* log_ = nullptr;
  Unit* unit_ = nullptr;
  bool has_joined_ = false;
  u64 taken_ = 0;               // and not yet released
  bool has_opened_ = false;     // the oldest of those, through the library
  bool is_past_first_ = false;  // of the observation's buffers, which alone may begin late
};

}  // namespace sluice
