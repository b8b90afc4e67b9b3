#include "tests/fuzz/target.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <fstream>

namespace sluice::fuzz {
namespace {

std::vector<void (*)(std::map<std::string, Target>&)>& adders() {
  static std::vector<void (*)(std::map<std::string, Target>&)> all;
  return all;
}

struct ScratchFolder final : Immovable {
  std::filesystem::path path;

  ScratchFolder() {
    std::string name = std::filesystem::temp_directory_path() / "sluice-fuzz-XXXXXX";
    require(mkdtemp(name.data()) != nullptr, "a scratch folder can be made");
    path = name;
  }
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }
};

}  // namespace

TargetRegistration::TargetRegistration(void (*add)(std::map<std::string, Target>& all)) {
  adders().push_back(add);
}

const std::map<std::string, Target>& targets() {
  static const auto all = [] {
    std::map<std::string, Target> found;
    for (const auto add : adders()) add(found);
    return found;
  }();
  return all;
}

void require(bool holds, std::string_view promise) {
  if (!holds) throw std::logic_error(fmt::format("it is not true that {}", promise));
}

std::vector<std::string_view> parts_of(std::string_view input, size_t least) {
  std::vector<std::string_view> parts;
  for (size_t at = 0; at <= input.size(); at += parts.back().size() + kPartMark.size())
    parts.push_back(input.substr(at, input.find(kPartMark, at) - at));
  parts.resize(std::max(parts.size(), least), input.substr(input.size()));
  return parts;
}

u64 Choices::below(u64 count) {
  if (bytes_.empty()) return 0;
  const auto byte = static_cast<unsigned char>(bytes_.front());
  bytes_.remove_prefix(1);
  return byte % count;
}

const std::filesystem::path& scratch_folder() {
  static const ScratchFolder folder;
  return folder.path;
}

std::filesystem::path scratch_file(const std::string& name, std::string_view content) {
  std::filesystem::path path = scratch_folder() / name;
  std::filesystem::remove(path);  // ext4 would flush one that is cut and written again
  std::ofstream file(path, std::ios::binary);
  require(static_cast<bool>(file << content << std::flush), "a scratch file can be written");
  return path;
}

void try_each(std::initializer_list<std::function<void()>> parsers) {
  Mistakes refusals;
  bool is_taken = false;
  for (const auto& parse : parsers) {
    try {
      parse();
      is_taken = true;
    } catch (const InputError& error) {
      refusals.add(error, {});
    }
  }
  if (!is_taken) refusals.throw_if_any();
}

}  // namespace sluice::fuzz
