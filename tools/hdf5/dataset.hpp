// Reads the frames of one HDF5 dataset.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "sluice/stages/formats/hdf5/messages.hpp"
#include "sluice/tools/hdf5/library.hpp"

namespace sluice::hdf5 {

// Such a dataset could pass off any file on this machine as its samples.
inline void refuse_samples_elsewhere(hid_t creation, const std::string& name) {
  const bool is_virtual = H5Pget_layout(creation) == H5D_VIRTUAL;
  if (!is_virtual && checked(H5Pget_external_count(creation)) == 0) return;
  throw std::runtime_error(
      fmt::format("its '{}' takes its samples from other files ({}), which are not read; give those files themselves",
                  name, is_virtual ? "it is a virtual dataset" : "external storage"));
}

inline void refuse_missing_filters(hid_t creation) {
  struct Known {
    H5Z_filter_t id;
    const char* name;
    const char* package;
  };
  constexpr std::array<Known, 6> kKnown{{{307, "bzip2", "hdf5-filter-plugin"},
                                         {32000, "LZF", "bitshuffle"},
                                         {32001, "Blosc", "hdf5-filter-plugin-blosc-serial"},
                                         {32004, "LZ4", "hdf5-filter-plugin"},
                                         {32008, "bitshuffle", "bitshuffle"},
                                         {32013, "ZFP", "hdf5-filter-plugin-zfp-serial"}}};
  for (int index = 0; index < H5Pget_nfilters(creation); ++index) {
    std::array<char, 64> name{};
    const H5Z_filter_t id =
        checked(H5Pget_filter2(creation, index, nullptr, nullptr, nullptr, name.size() - 1, name.data(), nullptr));
    if (H5Zfilter_avail(id) > 0) continue;
    const auto* known = std::ranges::find(kKnown, id, &Known::id);
    const char* stored_name = name[0] == 0 ? "unnamed" : name.data();
    const bool is_known = known != kKnown.end();
    throw std::runtime_error(fmt::format(
        "it needs HDF5 filter {} ({}), which is not installed. Install {}, or name the plug-in's folder in "
        "HDF5_PLUGIN_PATH",
        id, is_known ? known->name : stored_name,
        is_known ? fmt::format("the Debian package {}", known->package) : "it (Python's hdf5plugin has many)"));
  }
}

inline std::optional<SampleType> real_type_of(hid_t type) {
  const H5T_class_t kind = H5Tget_class(type);
  if (kind == H5T_ENUM) return real_type_of(Handle(H5Tget_super(type)));
  if (kind == H5T_FLOAT) return H5Tget_size(type) <= 4 ? SampleType::float32 : SampleType::float64;
  for (size_t index = 0; kind == H5T_INTEGER && index < kSampleTypeNames.size(); ++index) {
    const auto integer = static_cast<SampleType>(index);
    if (!is_float(integer) && size_of(integer) >= H5Tget_size(type) &&
        is_signed(integer) == (H5Tget_sign(type) == H5T_SGN_2))
      return integer;
  }
  return std::nullopt;
}

inline hid_t native_type_of(SampleType type) {
  const std::array types{H5T_NATIVE_INT8,   H5T_NATIVE_UINT8, H5T_NATIVE_INT16,  H5T_NATIVE_UINT16, H5T_NATIVE_INT32,
                         H5T_NATIVE_UINT32, H5T_NATIVE_INT64, H5T_NATIVE_UINT64, H5T_NATIVE_FLOAT,  H5T_NATIVE_DOUBLE};
  return types.at(static_cast<size_t>(type));
}

// A dataset of numbers, or one member of its records, whose samples are in its own file.
class Dataset {
 public:
  Dataset(hid_t file, const std::string& name, const std::string& member) : name_(name) {
    dataset_.emplace(H5Dopen2(file, name.c_str(), H5P_DEFAULT));
    const Handle creation(H5Dget_create_plist(*dataset_));
    refuse_samples_elsewhere(creation, name);
    const Handle space(H5Dget_space(*dataset_));
    std::vector<hsize_t> shape(checked(H5Sget_simple_extent_ndims(space)));
    if (shape.empty())
      throw std::runtime_error(fmt::format("its '{}' is a single value, with no axis to be time", name));
    std::vector<hsize_t> most(shape.size());
    checked(H5Sget_simple_extent_dims(space, shape.data(), most.data()));
    if (!std::ranges::equal(shape, most, std::less_equal{})) {
      throw std::runtime_error(fmt::format("it is damaged: the shape [{}] of its '{}' is over its own maximum",
                                           fmt::join(shape, ", "), name));
    }
    layout.shape.assign(shape.begin(), shape.end());
    member.empty() ? choose_type(name) : choose_member(member);
    refuse_missing_filters(creation);
    if (H5Pget_layout(creation) == H5D_CHUNKED) {
      chunk_.resize(shape.size());
      checked(H5Pget_chunk(creation, static_cast<int>(chunk_.size()), chunk_.data()));
      if (std::ranges::count(chunk_, 0) > 0) throw std::runtime_error("it is damaged: its chunks have no size");
      leave_out_unwritten_chunks(file, space, name);
      shape[0] = 1;
      reopen_with_cache(file, shape);
      return;
    }
    const Handle stored_type(H5Dget_type(*dataset_));
    u64 bytes = H5Tget_size(stored_type);
    for (const u64 length : shape) bytes = saturating_mul(bytes, length);
    const u64 stored_bytes = H5Dget_storage_size(*dataset_);
    if (stored_bytes == 0 && bytes != 0) throw std::runtime_error(fmt::format("its '{}' was never written", name));
    if (stored_bytes != bytes)
      throw std::runtime_error(
          fmt::format("it is damaged: its '{}' has {} bytes, and its shape needs {}", name, stored_bytes, bytes));
    if (bytes == 0 || H5Tequal(stored_type, *type_) <= 0) return;
    if (const haddr_t offset = H5Dget_offset(*dataset_); offset != HADDR_UNDEF) layout.offset = offset;
  }

  // In row-major order and the machine's own types.
  void read(const std::vector<hsize_t>& start, const std::vector<hsize_t>& count, std::byte* into) const {
    allow_work(longest_read(start, count));
    const Handle stored(H5Dget_space(*dataset_));
    checked(H5Sselect_hyperslab(stored, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr));
    const Handle wanted(H5Screate_simple(static_cast<int>(count.size()), count.data(), nullptr));
    checked(H5Dread(*dataset_, *type_, wanted, stored, H5P_DEFAULT, into));
  }

  // With room for every chunk that a box of this shape touches, none is decompressed twice.
  void reopen_with_cache(hid_t file, const std::vector<hsize_t>& box) {
    constexpr u64 kLargestCache = u64{1} << 30U;
    constexpr u64 kMostCacheSlots = u64{1} << 20U;
    if (chunk_.empty()) return;
    u64 chunks = 1;
    chunk_bytes_ = H5Tget_size(Handle(H5Dget_type(*dataset_)));
    for (size_t axis = 0; axis < chunk_.size(); ++axis) {
      const u64 straddled = ceil_div(saturating_sub(box.at(axis), 1), chunk_[axis]) + 1;
      chunks *= std::min(straddled, ceil_div(layout.shape[axis], chunk_[axis]));
      chunk_bytes_ = saturating_mul(chunk_bytes_, chunk_[axis]);
    }
    const Handle access(H5Pcreate(H5P_DATASET_ACCESS));
    checked(H5Pset_chunk_cache(access, std::min(16 * chunks, kMostCacheSlots) + 1,
                               std::min(saturating_mul(chunk_bytes_, chunks + 1), kLargestCache), 1));
    dataset_.reset();
    dataset_.emplace(H5Dopen2(file, name_.c_str(), access));
  }

  Layout layout;

 private:
  // Complex numbers are records of a real and an imaginary part, as h5py and MATLAB write them.
  void choose_type(const std::string& name) {
    const Handle stored(H5Dget_type(*dataset_));
    std::optional<SampleType> type = real_type_of(stored);
    if (H5Tget_class(stored) == H5T_COMPOUND && H5Tget_nmembers(stored) == 2) {
      for (const auto& [real, imaginary] : {std::pair{"r", "i"}, {"re", "im"}, {"real", "imag"}}) {
        const int member = H5Tget_member_index(stored, real);
        if (member < 0 || H5Tget_member_index(stored, imaginary) < 0) continue;
        type = real_type_of(Handle(H5Tget_member_type(stored, member)));
        if (!type) break;
        layout.complex = true;
        type_.emplace(H5Tcreate(H5T_COMPOUND, 2 * size_of(*type)));
        checked(H5Tinsert(*type_, real, 0, native_type_of(*type)));
        checked(H5Tinsert(*type_, imaginary, size_of(*type), native_type_of(*type)));
      }
    }
    if (!type) throw std::runtime_error(fmt::format("its '{}' holds text or records, not numbers", name));
    layout.type = *type;
    if (!layout.complex) type_.emplace(H5Tcopy(native_type_of(*type)));
  }

  void choose_member(const std::string& member) {
    const Handle stored(H5Dget_type(*dataset_));
    const int index = checked(H5Tget_member_index(stored, member.c_str()));
    const std::optional<SampleType> type = real_type_of(Handle(H5Tget_member_type(stored, index)));
    if (!type) throw std::runtime_error(fmt::format("its '{}' holds no plain numbers", member));
    layout.type = *type;
    type_.emplace(H5Tcreate(H5T_COMPOUND, size_of(*type)));
    checked(H5Tinsert(*type_, member.c_str(), 0, native_type_of(*type)));
  }

  // The library would give fill values for them. A writer that stopped early leaves them at the end, as in a file that
  // is cut off.
  void leave_out_unwritten_chunks(hid_t file, hid_t space, const std::string& name) {
    constexpr double kIndexedBytesPerSecond = 5e6;
    hsize_t file_bytes = 0;
    checked(H5Fget_filesize(file, &file_bytes));
    allow_work(static_cast<double>(file_bytes) / kIndexedBytesPerSecond);
    hsize_t written = 0;
    checked(H5Dget_num_chunks(*dataset_, space, &written));
    u64 in_row = 1;  // the chunks that one frame touches
    for (size_t axis = 1; axis < chunk_.size(); ++axis)
      in_row = saturating_mul(in_row, ceil_div(layout.shape[axis], chunk_[axis]));
    const u64 needed = saturating_mul(in_row, ceil_div(layout.shape[0], chunk_[0]));
    if (written == needed) return;
    if (written > needed) {
      throw std::runtime_error(
          fmt::format("it is damaged: its '{}' has {} chunks, and its shape needs {}", name, written, needed));
    }
    const u64 rows = written / in_row;
    if (rows == 0 ||
        !std::ranges::all_of(std::views::iota(u64{0}, rows * in_row), [&](u64 number) { return has_chunk(number); })) {
      throw std::runtime_error(
          fmt::format("only {} of the {} chunks of its '{}' were ever written. If its fill value is meant as data, "
                      "write it out whole first",
                      written, needed, name));
    }
    layout.unwritten_frames = layout.shape[0] - (rows * chunk_[0]);
    layout.shape[0] -= layout.unwritten_frames;
  }

  // Chunks are numbered in row-major order.
  [[nodiscard]] bool has_chunk(u64 number) const {
    std::vector<hsize_t> start(chunk_.size());
    for (size_t axis = chunk_.size(); axis-- > 0;) {
      const u64 chunks = ceil_div(layout.shape[axis], chunk_[axis]);
      start[axis] = number % chunks * chunk_[axis];
      number /= chunks;
    }
    hsize_t bytes = 0;
    allow_work();
    return H5Dget_chunk_storage_size(*dataset_, start.data(), &bytes) >= 0 && bytes != 0;
  }

  // In seconds, for the slowest of filters on every chunk that the box touches.
  [[nodiscard]] double longest_read(const std::vector<hsize_t>& start, const std::vector<hsize_t>& count) const {
    constexpr double kSecondsForChunk = 2e-4;
    constexpr double kBytesPerSecond = 5e6;
    double seconds = kSecondsForChunk + (static_cast<double>(chunk_bytes_) / kBytesPerSecond);
    for (size_t axis = 0; axis < chunk_.size(); ++axis) {
      const u64 chunks = ceil_div(start[axis] + count[axis], chunk_[axis]) - (start[axis] / chunk_[axis]);
      seconds *= static_cast<double>(chunks);
    }
    return seconds;
  }

  std::string name_;
  std::optional<Handle> dataset_;
  std::optional<Handle> type_;  // in memory
  std::vector<hsize_t> chunk_;  // its shape, if the dataset has chunks
  u64 chunk_bytes_ = 0;
};

}  // namespace sluice::hdf5
