// Guards the files that users name as outputs, so that a mistyped name destroys nothing.
#pragma once

#include "sluice/stages/io/output_file.hpp"

namespace sluice {

// What a command writes, and how to tell that a file holds the same.
struct ResultKind {
  std::string_view name;     // as in "'a.txt' does not hold a recording"
  std::string_view opening;  // a regular expression for the start of its first kilobyte
  // A live run may write it too. Such a file is replaced only if it bears the mark of a run that can be repeated.
  bool may_be_unique = false;
};

// What becomes of an earlier result of the same kind.
enum class Earlier : std::uint8_t {
  replaced,   // unless it could not be made again
  set_aside,  // under a numbered name
  continued,  // or set aside, if it has another header
  shared,     // continued even under `overwrite`, and beside other runs that share it
};

struct ResultClaim {
  ResultKind kind;
  bool overwrite = false;  // replaces whatever is there
  Earlier earlier = Earlier::replaced;
  bool can_be_made_again = true;  // a later run may then replace it
  std::function<void(const std::string&)> warn = [](const std::string& /*message*/) {};
  OutputFile::IsStopping is_stopping{};
};

// An output under a name that the user chose. It destroys nothing that could not be made again, and is locked against
// other runs until it is closed. Pipes, devices and standard output are simply written.
class ResultFile : public OutputFile {
 public:
  // Throws an InputError if the file is in use, or holds what the claim does not allow it to replace.
  ResultFile(std::filesystem::path path, ResultClaim claim);

  // Deals with the earlier result, and writes the header unless the file has it already.
  void begin(std::string_view header = {});
  // Marks the file as one that a later run may replace, if it is.
  void close();
  // Begins, writes and closes it.
  void write_whole(std::string_view bytes);

 private:
  void lock();
  void refuse_to_destroy() const;
  void set_aside();
  void continue_lines();

  ResultClaim claim_;
};

// Whether a live or an appending run wrote it. It is false for a copy, or with no extended attributes.
bool is_irreplaceable(const std::filesystem::path& path);

// Whether it is a file that opens as this kind does.
bool holds_result(const std::filesystem::path& path, const ResultKind& kind);

}  // namespace sluice
