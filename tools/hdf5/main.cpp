// sluice-hdf5: reads one HDF5 file for Sluice, which starts it. See stages/formats/hdf5/library_process.hpp.
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "sluice/tools/hdf5/contents.hpp"
#include "sluice/tools/hdf5/dataset.hpp"

namespace sluice::hdf5 {
namespace {

class Server {
 public:
  explicit Server(std::byte* slots) : slots_(slots) {}

  nlohmann::json reply_to(const nlohmann::json& request) {
    allow_work();
    try {
      if (!file_) open_file();
      return {{"answer", answer(request)}};
    } catch (const std::exception& error) {
      return {{"refusal", error.what()}};
    }
  }

 private:
  void open_file() {
    const Handle access(H5Pcreate(H5P_FILE_ACCESS));
    // The default driver looks for the file's real name, and an unpacked copy has none.
    if (struct stat status{}; fstat(kFileDescriptor, &status) == 0 && status.st_nlink == 0)
      checked(H5Pset_fapl_stdio(access));
    file_.emplace(H5Fopen(fmt::format("/proc/self/fd/{}", kFileDescriptor).c_str(), H5F_ACC_RDONLY, access));
  }

  nlohmann::json answer(const nlohmann::json& request) {
    const std::string name = request.value("name", "");
    switch (request.at("ask").get<Ask>()) {
      case Ask::arrays: return array_datasets(*file_);
      case Ask::attributes:
        return attributes_of(Handle(H5Oopen(*file_, name.c_str(), H5P_DEFAULT)), request.at("keys"));
      case Ask::open:
        if (!has_object(*file_, name) || H5Iget_type(Handle(H5Oopen(*file_, name.c_str(), H5P_DEFAULT))) != H5I_DATASET)
          break;
        return dataset_.emplace(*file_, name).layout;
      case Ask::read:
        dataset_.value().read(request.at("start"), request.at("count"),
                              slots_ + (request.at("slot").get<u64>() * kSlotBytes));
    }
    return nullptr;
  }

  std::byte* slots_;
  std::optional<Handle> file_;
  std::optional<Dataset> dataset_;
};

[[noreturn]] void serve(std::byte* slots) {
  const rlimit no_core{};  // a crash here is only a damaged file
  setrlimit(RLIMIT_CORE, &no_core);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  Server server(slots);
  while (const std::optional<nlohmann::json> request = receive_message(kSocketDescriptor)) {
    if (!send_message(kSocketDescriptor, server.reply_to(*request))) break;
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
