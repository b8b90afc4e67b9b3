// Any numeric HDF5 dataset, along its first axis. Those of Breakthrough Listen and GWOSC get their axes labelled.
#include <fmt/format.h>

#include <algorithm>

#include "sluice/stages/formats/telescope.hpp"

#ifdef SLUICE_WITH_HDF5
#include <hdf5.h>
#endif

namespace sluice {
namespace {

// A block of the writer's own may come first, of 512 bytes or a greater power of two.
Evidence recognise_hdf5(const InputFile& file) {
  constexpr std::string_view kSignature = "\x89HDF\r\n\x1a\n";
  for (u64 offset = 0; offset <= 65536; offset = std::max<u64>(2 * offset, 512)) {
    if (file.text_at(offset, kSignature.size()) == kSignature) return Evidence::signature;
  }
  return Evidence::none;
}

#ifdef SLUICE_WITH_HDF5

// The library prints its errors, unless each thread tells it not to.
void silence_hdf5() {
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

template <class Result>
Result checked(Result result) {
  if (result >= 0) return result;
  std::string cause = "no cause is given";
  const auto keep_deepest = [](unsigned /*depth*/, const H5E_error2_t* error, void* text) -> herr_t {
    if (error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_DOWNWARD, keep_deepest, &cause);
  throw InputError("HDF5 cannot read it: " + printable(cause));
}

class Handle : Immovable {
 public:
  explicit Handle(hid_t id) : id_(checked(id)) {}
  ~Handle() { H5Idec_ref(id_); }
  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

// Those that are one number or one string.
Header attributes_of(hid_t object, std::initializer_list<const char*> names) {
  constexpr size_t kLongestText = 4096;
  Header header;
  for (const char* name : names) {
    if (checked(H5Aexists(object, name)) == 0) continue;
    const Handle attribute(H5Aopen(object, name, H5P_DEFAULT));
    const Handle type(H5Aget_type(attribute));
    if (H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute))) != 1) continue;
    if (H5Tget_class(type) != H5T_STRING) {
      if (double number = 0; H5Aread(attribute, H5T_NATIVE_DOUBLE, &number) >= 0) header.set(name, number);
    } else if (H5Tis_variable_str(type) > 0) {
      char* text = nullptr;
      checked(H5Aread(attribute, type, static_cast<void*>(&text)));
      if (text != nullptr) header.set(name, text);
      H5free_memory(text);
    } else if (H5Tget_size(type) <= kLongestText) {
      std::string text(H5Tget_size(type), '\0');
      checked(H5Aread(attribute, type, text.data()));
      header.set(name, text.substr(0, text.find('\0')));
    }
  }
  return header;
}

// The names of datasets with at least one axis, but not through links to other files.
std::vector<std::string> array_datasets(hid_t file) {
  std::vector<std::string> names;
  const auto note = [](hid_t /*group*/, const char* name, const H5L_info_t* link, void* list) -> herr_t {
    if (link->type == H5L_TYPE_HARD) static_cast<std::vector<std::string>*>(list)->emplace_back(name);
    return 0;
  };
  checked(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, note, &names));
  std::erase_if(names, [&](const std::string& name) {
    const Handle object(H5Oopen(file, name.c_str(), H5P_DEFAULT));
    return H5Iget_type(object) != H5I_DATASET || H5Sget_simple_extent_ndims(Handle(H5Dget_space(object))) < 1;
  });
  return names;
}

std::string choose_dataset(hid_t file, const std::string& chosen, bool is_filterbank) {
  if (!chosen.empty()) {
    if (const hid_t found = H5Dopen2(file, chosen.c_str(), H5P_DEFAULT); found >= 0) {
      H5Dclose(found);
      return chosen;
    }
    throw InputError(unknown_name("dataset", chosen, array_datasets(file)));
  }
  const std::vector<std::string> names = array_datasets(file);
  const char* customary = is_filterbank ? "data" : "strain/Strain";
  if (std::ranges::count(names, customary) > 0) return customary;
  if (names.empty()) throw InputError("it holds no arrays");
  if (names.size() > 1)
    throw InputError(
        fmt::format("it holds several arrays; choose one with 'dataset': {}; as in --set source.dataset={}",
                    fmt::join(names, ", "), names[0]));
  return names[0];
}

void refuse_missing_filters(hid_t creation) {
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
    const bool is_known = known != kKnown.end();
    throw InputError(fmt::format(
        "it needs HDF5 filter {} ({}), which is not installed. Install {}, or name the plug-in's folder in "
        "HDF5_PLUGIN_PATH",
        id, is_known ? known->name : printable(name[0] == 0 ? "unnamed" : name.data()),
        is_known ? fmt::format("the Debian package {}", known->package) : "it (Python's hdf5plugin has many)"));
  }
}

std::optional<SampleType> real_type_of(hid_t type) {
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

hid_t native_type_of(SampleType type) {
  const std::array types{H5T_NATIVE_INT8,   H5T_NATIVE_UINT8, H5T_NATIVE_INT16,  H5T_NATIVE_UINT16, H5T_NATIVE_INT32,
                         H5T_NATIVE_UINT32, H5T_NATIVE_INT64, H5T_NATIVE_UINT64, H5T_NATIVE_FLOAT,  H5T_NATIVE_DOUBLE};
  return types.at(static_cast<size_t>(type));
}

hid_t open_for_reading(const InputFile& file) {
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  // The default driver looks for the file's real name, and a copy has none.
  if (file.is_copy()) checked(H5Pset_fapl_stdio(access));
  return H5Fopen(file.path_of_contents().c_str(), H5F_ACC_RDONLY, access);
}

class Hdf5Frames final : public FrameReader {
 public:
  Hdf5Frames(const InputFile& file, const FormatOptions& options) : file_(open_for_reading(file)) {
    const bool is_filterbank = attributes_of(file_, {"CLASS"}).text("CLASS") == "FILTERBANK";
    const std::string name = choose_dataset(file_, options.dataset, is_filterbank);
    dataset_.emplace(H5Dopen2(file_, name.c_str(), H5P_DEFAULT));
    const Handle space(H5Dget_space(*dataset_));
    shape_.resize(checked(H5Sget_simple_extent_ndims(space)));
    if (shape_.empty()) throw InputError(fmt::format("its '{}' is a single value, with no axis to be time", name));
    checked(H5Sget_simple_extent_dims(space, shape_.data(), nullptr));
    if (shape_[0] > u64{1} << 60U)
      throw InputError(fmt::format("its '{}' claims {} frames, and the most is 2^60", name, shape_[0]));

    if (is_filterbank && shape_.size() == 3 && checked(H5Aexists(*dataset_, "tsamp")) > 0) {
      label_filterbank(options);
    } else {
      stream = StreamInfo::of_shape(SampleType::float32, {shape_.begin() + 1, shape_.end()});
      label_series();
    }
    stream.axes[0].length = shape_[0];
    stream.metadata["dataset"] = name;
    choose_type(name);
    const Handle creation(H5Dget_create_plist(*dataset_));
    refuse_missing_filters(creation);
    if (H5Pget_layout(creation) == H5D_CHUNKED) reopen_with_cache(name, creation);
    finished = stream.frames() == 0;
  }

  u64 read(std::span<std::byte> into, std::vector<FrameLabel>& /*labels*/) override {
    silence_hdf5();
    std::vector<hsize_t> start(shape_.size());
    std::vector<hsize_t> count = shape_;
    start[0] = next_;
    count[0] = std::min(into.size() / stream.frame_bytes(), stream.frames() - next_);
    const Handle stored(H5Dget_space(*dataset_));
    checked(H5Sselect_hyperslab(stored, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr));
    const Handle wanted(H5Screate_simple(static_cast<int>(count.size()), count.data(), nullptr));
    checked(H5Dread(*dataset_, *type_, wanted, stored, H5P_DEFAULT, into.data()));
    next_ += count[0];
    finished = next_ == stream.frames();
    return count[0];
  }

  u64 skip(u64 frames) override {
    frames = std::min(frames, stream.frames() - next_);
    next_ += frames;
    finished = next_ == stream.frames();
    return frames;
  }

 private:
  void label_filterbank(const FormatOptions& options) {
    const Header header =
        attributes_of(*dataset_, {"tsamp", "tstart", "fch1", "foff", "source_name", "refdm", "nfpc", "telescope_id",
                                  "machine_id", "ibeam", "nbeams", "rawdatafile", "src_raj", "src_dej"});
    stream = filterbank_stream(shape_[1], shape_[2], std::nullopt);
    label_from_sigproc(header, options, *this);
    if (const auto ra = header.if_number("src_raj"), dec = header.if_number("src_dej"); ra && dec)
      set_sky_position(stream, *ra, *dec);
  }

  // As GWOSC does.
  void label_series() {
    const Header header = attributes_of(*dataset_, {"Xspacing", "Xstart", "Xlabel", "Xunits", "Ylabel"});
    if (!header.has("Xspacing") || !header.text("Xunits").starts_with('s')) return;
    set_frame_seconds(stream, header.positive("Xspacing"));
    header.copy_to(stream, {{"quantity", "Ylabel"}});
    if (!header.has("Xstart") || !header.text("Xlabel").starts_with("GPS")) return;
    stream.start_mjd = mjd_after(mjd_of_date(1980, 1, 6), header.number("Xstart"));
    header.copy_to(stream, {{"gps_start", "Xstart"}});
  }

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
        stream.complex = true;
        type_.emplace(H5Tcreate(H5T_COMPOUND, 2 * size_of(*type)));
        checked(H5Tinsert(*type_, real, 0, native_type_of(*type)));
        checked(H5Tinsert(*type_, imaginary, size_of(*type), native_type_of(*type)));
      }
    }
    if (!type) throw InputError(fmt::format("its '{}' holds text or records, not numbers", name));
    stream.type = *type;
    if (!stream.complex) type_.emplace(H5Tcopy(native_type_of(*type)));
  }

  // With room for every chunk that one frame touches, none is decompressed twice.
  void reopen_with_cache(const std::string& name, hid_t creation) {
    constexpr u64 kLargestCache = u64{1} << 30U;
    constexpr u64 kMostSlots = u64{1} << 20U;
    std::vector<hsize_t> chunk(shape_.size());
    checked(H5Pget_chunk(creation, static_cast<int>(chunk.size()), chunk.data()));
    u64 chunks = 1;
    u64 bytes = saturating_mul(chunk[0], H5Tget_size(Handle(H5Dget_type(*dataset_))));
    for (size_t axis = 1; axis < chunk.size(); ++axis) {
      chunks *= ceil_div(shape_[axis], std::max<u64>(chunk[axis], 1));
      bytes = saturating_mul(bytes, chunk[axis]);
    }
    const Handle access(H5Pcreate(H5P_DATASET_ACCESS));
    checked(H5Pset_chunk_cache(access, std::min(16 * chunks, kMostSlots) + 1,
                               std::min(saturating_mul(bytes, chunks + 1), kLargestCache), 1));
    dataset_.reset();
    dataset_.emplace(H5Dopen2(file_, name.c_str(), access));
  }

  Handle file_;
  std::optional<Handle> dataset_;
  std::optional<Handle> type_;  // in memory
  std::vector<hsize_t> shape_;
  u64 next_ = 0;
};

std::unique_ptr<FrameReader> open_hdf5(std::unique_ptr<InputFile> file, const FormatOptions& options) {
  H5dont_atexit();  // its clean-up at exit can crash after a damaged file, and nothing here writes
  silence_hdf5();
  return std::make_unique<Hdf5Frames>(*file, options);
}

#else

std::unique_ptr<FrameReader> open_hdf5(std::unique_ptr<InputFile> /*file*/, const FormatOptions& /*options*/) {
  throw InputError("this program was built without HDF5. Install libhdf5-dev and build with -DSLUICE_HDF5=ON");
}

#endif

const FormatRegistration kRegistration({"hdf5", {"dataset", "pol_type"}, recognise_hdf5, open_hdf5, {".h5"}});

}  // namespace
}  // namespace sluice
