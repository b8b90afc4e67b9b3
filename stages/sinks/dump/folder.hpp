// The folder of dumps: names its files and keeps it under its cap.
#pragma once

#include <deque>
#include <filesystem>
#include <stdexcept>

#include "sluice/pipeline/settings/quantity.hpp"
#include "sluice/pipeline/system/descriptor.hpp"
#include "sluice/stages/formats/side_file.hpp"
#include "sluice/stages/sinks/dump/dump.hpp"

namespace sluice::dumps {

// Whether a dump's description lies beside it.
bool is_dump(const std::filesystem::path& data);

struct WriteFailure : std::runtime_error {
  WriteFailure(Loss cause, const std::string& message) : std::runtime_error(message), loss(cause) {}

  Loss loss;
};

// A hidden file, which is removed unless it is given a name. Failures are WriteFailures.
class Draft : Immovable {
 public:
  explicit Draft(std::filesystem::path folder);
  ~Draft();

  void write_at(u64 offset, std::string_view bytes);
  // Some file systems report a lack of space only here.
  void close();
  // Returns false if the name is taken.
  bool name(const std::filesystem::path& path);
  [[nodiscard]] u64 bytes() const { return bytes_; }

 private:
  [[noreturn]] void fail(int error) const;

  std::filesystem::path folder_;
  std::filesystem::path path_;
  Descriptor descriptor_;
  u64 bytes_ = 0;
};

enum class AtCap : std::uint8_t { refuse, delete_oldest };
constexpr auto enum_names(AtCap /*tag*/) {
  return std::array<std::string_view, 2>{"refuse", "delete_oldest"};
}

// Keeps dumps under names of their own, and all its files within a cap.
class Folder : Immovable {
 public:
  // Creates it if need be. Throws an InputError if it cannot be written.
  Folder(std::filesystem::path path, u64 cap, AtCap at_cap);
  // Removes a folder that it created and never began.
  ~Folder();

  void begin();
  // Throws a WriteFailure if files of these sizes do not fit.
  void make_room(u64 data_bytes, u64 description_bytes);
  // Names the data, and then its description. Returns the data's path.
  std::filesystem::path publish(const std::string& stem, std::string_view extension, Draft& data,
                                std::string_view description);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] u64 deleted() const { return deleted_; }

  // What a file counts for: a disk stores whole blocks.
  static u64 share_of_cap(u64 bytes);

 private:
  struct Stored {
    std::filesystem::path data;
    u64 bytes = 0;  // with its description
  };

  void survey();
  void delete_oldest();

  std::filesystem::path path_;
  u64 cap_;
  AtCap at_cap_;
  bool remove_at_end_ = false;
  u64 used_ = 0;
  std::deque<Stored> deletable_;  // oldest first
  u64 deletable_bytes_ = 0;
  u64 deleted_ = 0;
  Clock::time_point surveyed_at_;
  u64 surveyed_files_ = 0;
};

}  // namespace sluice::dumps
