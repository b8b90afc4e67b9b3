// sluice-hdf5: reads one HDF5 file for Sluice, which starts it. See stages/formats/hdf5/library_process.hpp.
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "sluice/tools/hdf5/contents.hpp"
#include "sluice/tools/hdf5/dataset.hpp"

namespace sluice::hdf5 {
namespace {

hid_t open_file() {
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  // The default driver looks for the file's real name, and an unpacked copy has none.
  if (struct stat status{}; fstat(kFileDescriptor, &status) == 0 && status.st_nlink == 0)
    checked(H5Pset_fapl_stdio(access));
  return checked(H5Fopen(fmt::format("/proc/self/fd/{}", kFileDescriptor).c_str(), H5F_ACC_RDONLY, access));
}

bool has_dataset(hid_t file, const std::string& name) {
  return has_object(file, name) && H5Iget_type(Handle(H5Oopen(file, name.c_str(), H5P_DEFAULT))) == H5I_DATASET;
}

// `dataset` is the one that was opened last.
nlohmann::json answer(const nlohmann::json& request, hid_t file, std::optional<Dataset>& dataset, std::byte* slots) {
  const std::string name = request.value("name", "");
  switch (request.at("ask").get<Ask>()) {
    case Ask::arrays: return array_datasets(file);
    case Ask::attributes: return attributes_of(Handle(H5Oopen(file, name.c_str(), H5P_DEFAULT)), request.at("keys"));
    case Ask::members:
      if (!has_dataset(file, name)) return nlohmann::json::array();
      return members_of(Handle(H5Dopen2(file, name.c_str(), H5P_DEFAULT)));
    case Ask::open:
      if (!has_dataset(file, name)) break;
      return dataset.emplace(file, name, request.value("member", "")).layout;
    case Ask::cache: dataset.value().reopen_with_cache(file, request.at("count")); break;
    case Ask::read:
      dataset.value().read(request.at("start"), request.at("count"),
                           slots + (request.at("slot").get<u64>() * kSlotBytes));
  }
  return nullptr;
}

[[noreturn]] void serve(std::byte* slots) {
  const rlimit no_core{};  // a crash here is only a damaged file
  setrlimit(RLIMIT_CORE, &no_core);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  std::unique_ptr<Handle> file;
  std::optional<Dataset> dataset;
  while (const std::optional<nlohmann::json> request = receive_message(kSocketDescriptor)) {
    allow_work();
    nlohmann::json reply;
    try {
      if (!file) file = std::make_unique<Handle>(open_file());
      reply = {{"answer", answer(*request, *file, dataset, slots)}};
    } catch (const std::exception& error) {
      reply = {{"refusal", error.what()}};
    }
    if (!send_message(kSocketDescriptor, reply)) break;
  }
  _exit(0);  // nothing was written, so the library has nothing to close
}

}  // namespace
}  // namespace sluice::hdf5

int main() try {
  using namespace sluice::hdf5;
  void* slots = mmap(nullptr, kSlots * kSlotBytes, PROT_READ | PROT_WRITE, MAP_SHARED, kSlotsDescriptor, 0);
  if (slots == MAP_FAILED) throw std::runtime_error("sluice starts this program itself, to read an HDF5 file");
  serve(static_cast<std::byte*>(slots));
} catch (const std::exception& error) {
  std::fprintf(stderr, "sluice-hdf5: %s\n", error.what());
  return 1;
}
