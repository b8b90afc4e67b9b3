#include "sluice/pipeline/plugins/stamp.hpp"

#include <elf.h>

#include <fstream>

#include "sluice/pipeline/settings/mistake.hpp"
#include "sluice/pipeline/system/descriptor.hpp"

namespace sluice {
namespace {

template <class T>
T read_from_elf(std::ifstream& file, std::uint64_t offset) {
  T value{};
  if (!file.seekg(static_cast<std::streamoff>(offset)).read(reinterpret_cast<char*>(&value), sizeof value))
    throw InputError("it is cut short or damaged");
  return value;
}

}  // namespace

std::optional<PluginStamp> read_stamp(const std::filesystem::path& library) {
  std::ifstream file(library, std::ios::binary);
  if (!file) throw InputError("it cannot be read: " + last_system_error());
  Elf64_Ehdr header{};
  file.read(reinterpret_cast<char*>(&header), sizeof header);
  if (!std::string_view(reinterpret_cast<const char*>(header.e_ident), SELFMAG).starts_with(ELFMAG) ||
      header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_type != ET_DYN)
    throw InputError("it is not a 64-bit shared library");

  const auto section_at = [&](std::uint64_t index) {
    return read_from_elf<Elf64_Shdr>(file, header.e_shoff + (index * header.e_shentsize));
  };
  const std::uint64_t names = section_at(header.e_shstrndx).sh_offset;
  for (std::uint64_t index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr section = section_at(index);
    constexpr auto kName = std::to_array(SLUICE_STAMP_SECTION);
    if (read_from_elf<std::array<char, kName.size()>>(file, names + section.sh_name) == kName)
      return read_from_elf<PluginStamp>(file, section.sh_offset);
  }
  return std::nullopt;
}

}  // namespace sluice
