#include <fmt/format.h>
#include <zip.h>

#include <algorithm>

#include "sluice/stages/formats/columns/columns.hpp"
#include "sluice/stages/formats/npy.hpp"

namespace sluice {
namespace {

using ZipFile = std::unique_ptr<zip_t, decltype(&zip_discard)>;

class ZipMember final : public ByteStream {
 public:
  ZipMember(ZipFile archive, const std::string& name)
      : archive_(std::move(archive)), member_(zip_fopen(archive_.get(), name.c_str(), 0), zip_fclose) {
    zip_stat_t status;
    if (!member_ || zip_stat(archive_.get(), name.c_str(), 0, &status) != 0) {
      throw InputError(fmt::format("cannot read its member '{}': {}", name, zip_strerror(archive_.get())));
    }
    remaining_ = status.size;
  }

  size_t read_some(std::span<std::byte> into) override {
    const u64 count = read(into.first(std::min<u64>(into.size(), remaining_)));
    if (count == 0 && remaining_ != 0) throw InputError("it is damaged: its data ends early");
    remaining_ -= count;
    // libzip compares the checksum only when it is asked for more than there is.
    if (std::byte beyond{}; remaining_ == 0) read({&beyond, 1});
    return count;
  }

  [[nodiscard]] std::optional<u64> remaining() const override { return remaining_; }

 private:
  u64 read(std::span<std::byte> into) {
    const zip_int64_t count = zip_fread(member_.get(), into.data(), into.size());
    if (count < 0) throw InputError(fmt::format("it is damaged: {}", zip_file_strerror(member_.get())));
    return static_cast<u64>(count);
  }

  ZipFile archive_;
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member_;
  u64 remaining_ = 0;
};

ZipFile open_archive(const std::filesystem::path& path) {
  int code = 0;
  ZipFile archive(zip_open(path.c_str(), ZIP_RDONLY, &code), zip_discard);
  if (archive) return archive;
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string cause = zip_error_strerror(&error);
  zip_error_fini(&error);
  throw InputError("it is cut off or damaged, and does not open as a .npz: " + cause);
}

std::vector<std::string> array_names(zip_t* archive) {
  constexpr std::string_view kSuffix = ".npy";
  std::vector<std::string> names;
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive, 0); ++index) {
    const char* entry = zip_get_name(archive, static_cast<zip_uint64_t>(index), 0);
    const std::string_view name = entry != nullptr ? entry : "";
    if (name.ends_with(kSuffix)) names.emplace_back(name.substr(0, name.size() - kSuffix.size()));
  }
  return names;
}

std::unique_ptr<FrameReader> open_npz(std::unique_ptr<InputFile> file, const FormatOptions& options) {
  ZipFile archive = open_archive(file->path_of_contents());
  const std::vector<std::string> names = array_names(archive.get());
  if (names.empty()) throw InputError("it is a zip archive with no .npy arrays");
  if (options.dataset.empty() && names.size() > 1) {
    throw InputError(
        fmt::format("it holds several arrays; choose one with 'dataset': {}; as in --set source.dataset={}",
                    fmt::join(names, ", "), names[0]));
  }
  const std::string& name = options.dataset.empty() ? names[0] : options.dataset;
  if (std::ranges::find(names, name) == names.end()) throw InputError(unknown_name("dataset", name, names));

  std::unique_ptr<FrameReader> reader = open_npy(std::make_unique<ZipMember>(std::move(archive), name + ".npy"));
  reader->stream.metadata["dataset"] = name;
  if (names.size() > 1) reader->stream.metadata["datasets"] = fmt::format("{}", fmt::join(names, ", "));
  return reader;
}

Evidence recognise_npz(const InputFile& file) {
  const std::string magic = file.head(4);
  return magic == "PK\x03\x04" || magic == "PK\x05\x06" ? Evidence::signature : Evidence::none;
}

const FormatRegistration kRegistration({"npz", {"dataset"}, recognise_npz, open_npz});

}  // namespace

// Its arrays are the columns, unless one of them is the table.
std::unique_ptr<ColumnReader> open_npz_columns(std::unique_ptr<InputFile> file, const FormatOptions& options,
                                               const ChooseColumns& choose) {
  const auto member = [&](const std::string& name) {
    return std::make_unique<ZipMember>(open_archive(file->path_of_contents()), name + ".npy");
  };
  const std::vector<std::string> names = array_names(open_archive(file->path_of_contents()).get());
  if (!options.dataset.empty() && std::ranges::count(names, options.dataset) == 0)
    throw InputError(unknown_name("dataset", options.dataset, names));
  if (!options.dataset.empty() || names.size() == 1)
    return open_npy_table(member(options.dataset.empty() ? names[0] : options.dataset), choose);

  std::vector<StoredColumn> stored;
  for (const std::string& name : names) {
    try {
      stored.push_back({name, open_npy(member(name))->stream.axes.size() == 1});
    } catch (const InputError&) {
      stored.push_back({name, false});
    }
  }
  std::vector<NamedArray> arrays;
  for (const size_t place : choose(stored)) arrays.push_back({names[place], open_npy(member(names[place]))});
  return columns_of_arrays(std::move(arrays));
}

}  // namespace sluice
