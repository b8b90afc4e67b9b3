// Reads the frames of one HDF5 dataset.
#pragma once

#include "sluice/stages/formats/hdf5/messages.hpp"
#include "sluice/tools/hdf5/library.hpp"

namespace sluice::hdf5 {

// A dataset of numbers whose samples are in its own file.
class Dataset {
 public:
  Dataset(hid_t file, const std::string& name);

  // In row-major order and the machine's own types.
  void read(const std::vector<hsize_t>& start, const std::vector<hsize_t>& count, std::byte* into) const;

  Layout layout;

 private:
  void choose_type(const std::string& name);
  void leave_out_unwritten_chunks(hid_t file, hid_t space, const std::string& name);
  [[nodiscard]] bool has_chunk(u64 number) const;
  void reopen_with_cache(hid_t file, const std::string& name);
  [[nodiscard]] double longest_read(const std::vector<hsize_t>& start, const std::vector<hsize_t>& count) const;

  std::optional<Handle> dataset_;
  std::optional<Handle> type_;  // in memory
  std::vector<hsize_t> chunk_;  // its shape, if the dataset has chunks
  u64 chunk_bytes_ = 0;
};

}  // namespace sluice::hdf5
