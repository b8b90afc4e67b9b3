#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "sluice/kernels/device/device.hpp"
#include "sluice/pipeline/runtime/descriptor.hpp"

namespace sluice {

// On this thread, a limit on the size of files then gives an error, where it would end the process.
void treat_size_limit_as_full_disk();

// A file, or standard output ("-"), that is claimed before a run and emptied only once the run goes ahead.
class OutputFile final : Immovable {
 public:
  // Throws an InputError if it cannot be written.
  explicit OutputFile(std::filesystem::path path);
  // Removes a file that it created and never began.
  ~OutputFile();

  void begin();
  // In place of begin(): keeps what the file holds, and ends its last line if a crash cut that short.
  void begin_appending_lines();
  void write(std::string_view bytes);
  // These three are for regular files. The first stands in for begin() too.
  void cut_to(u64 bytes);
  [[nodiscard]] u64 size() const;
  void sync();
  [[nodiscard]] bool can_rewrite() const;
  // Replaces the first bytes of what was written.
  void rewrite_start(std::string_view bytes);

 private:
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  Descriptor descriptor_;
  bool remove_at_end_ = false;
};

void write_whole_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace sluice
