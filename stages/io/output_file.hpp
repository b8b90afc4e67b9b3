// Writes bytes to a file or a pipe.
#pragma once

#include <filesystem>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "sluice/kernels/device/device.hpp"
#include "sluice/pipeline/system/descriptor.hpp"

namespace sluice {

struct WriteError : std::runtime_error {
  WriteError(const std::string& message, u64 bytes) : std::runtime_error(message), written(bytes) {}

  u64 written;  // of the bytes that the failed call was given, those that are in the file
};

// A file, or standard output ("-"), that is opened before a run and emptied only once the run goes ahead.
// It replaces whatever is there: for a name that the user chose, see ResultFile.
class OutputFile : Immovable {
 public:
  // Once this returns true, the reader of a pipe has two seconds to take more, and then every write fails.
  using IsStopping = std::function<bool()>;

  // Throws an InputError if it cannot be written. All later failures are WriteErrors.
  explicit OutputFile(std::filesystem::path path, IsStopping is_stopping = {});
  // One that is already open, such as standard error. The name is for messages.
  OutputFile(int descriptor, std::string name, IsStopping is_stopping);
  // Removes a file that it created and never began.
  ~OutputFile();

  void begin();
  void write(std::string_view bytes);
  // A failure leaves no part of a line.
  void write_lines(std::string_view lines);
  // Some file systems report a failed write only here.
  void close();

  // cut_to(), size() and sync() are for regular files. cut_to() stands in for begin() too.
  void cut_to(u64 bytes);
  [[nodiscard]] u64 size() const;
  void sync();
  [[nodiscard]] bool can_rewrite() const;
  // Replaces the first bytes of what was written.
  void rewrite_start(std::string_view bytes);

 protected:
  // Opens the path, and creates the file if need be.
  void open();
  // A file that it created then stays, whatever follows.
  void keep() { remove_at_end_ = false; }
  [[noreturn]] void fail(const std::string& cause, u64 written = 0) const;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] int descriptor() const { return descriptor_.get(); }
  // Whether it is a regular file, opened by its name.
  [[nodiscard]] bool is_named_file() const { return is_named_file_; }

 private:
  void adopt(int descriptor);
  void await_reader();
  [[nodiscard]] bool await_room();
  void write_in_pieces(std::string_view bytes, bool cuts_at_lines);
  [[nodiscard]] bool take_back(u64 bytes);

  std::filesystem::path path_;
  std::string name_;
  IsStopping is_stopping_;
  Descriptor descriptor_;
  bool is_named_file_ = false;
  bool can_stall_ = false;
  bool has_stalled_ = false;
  bool lacks_reader_ = false;  // a FIFO cannot be opened until it has one
  bool remove_at_end_ = false;
};

void write_whole_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace sluice
