// Keeps the HDF5 library in a child process, where a damaged file cannot take the run down.
#pragma once

#include "sluice/stages/formats/hdf5/messages.hpp"
#include "sluice/stages/io/input_file.hpp"

namespace sluice::hdf5 {

// Runs sluice-hdf5 on one file. A damaged file can crash the HDF5 library or send it round a loop for ever, so the
// library has a process of its own, and either fate is an InputError here.
class LibraryProcess : Immovable {
 public:
  explicit LibraryProcess(const InputFile& file);
  ~LibraryProcess();

  // Answers come in the order of their requests.
  void request(Ask ask, nlohmann::json details) const;
  nlohmann::json answer();
  // The same for one that is no longer wanted, and so may be a refusal.
  void discard_answer() { receive(); }
  nlohmann::json call(Ask ask, nlohmann::json details = {}) {
    request(ask, std::move(details));
    return answer();
  }

  [[nodiscard]] const std::byte* slot(u64 number) const { return slots_.get() + (number * kSlotBytes); }

 private:
  struct Unmap {
    void operator()(std::byte* slots) const;
  };

  nlohmann::json receive();
  // Returns the wait status.
  int finish();

  Descriptor socket_;
  std::unique_ptr<std::byte, Unmap> slots_;
  pid_t process_ = 0;
};

}  // namespace sluice::hdf5
