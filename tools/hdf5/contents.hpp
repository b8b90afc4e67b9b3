// What an HDF5 file holds. Nothing here opens another file that it names.
#pragma once

#include <fmt/format.h>

#include "sluice/stages/formats/hdf5/messages.hpp"
#include "sluice/tools/hdf5/library.hpp"

namespace sluice::hdf5 {

// A virtual dataset's shape may depend on its other files.
inline bool has_axis(hid_t dataset) {
  return H5Pget_layout(Handle(H5Dget_create_plist(dataset))) == H5D_VIRTUAL ||
         H5Sget_simple_extent_ndims(Handle(H5Dget_space(dataset))) >= 1;
}

// The names of the datasets that have an axis.
inline std::vector<std::string> array_datasets(hid_t file) {
  constexpr u64 kMostNameBytes = u64{64} << 20U;  // a group that holds itself has no end of names
  struct Links {
    std::vector<std::string> names;
    u64 bytes = 0;
  } links;
  const auto note = [](hid_t /*group*/, const char* name, const H5L_info_t* link, void* list) -> herr_t {
    Links& found = *static_cast<Links*>(list);
    if (link->type != H5L_TYPE_HARD) return 0;
    allow_work();
    found.bytes += found.names.emplace_back(name).size() + 1;
    return found.bytes > kMostNameBytes ? 1 : 0;
  };
  if (checked(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, note, &links)) != 0)
    throw std::runtime_error("the names in it take over 64 MiB; it may be damaged, or else choose one with 'dataset'");
  std::erase_if(links.names, [&](const std::string& name) {
    allow_work();
    const Handle object(H5Oopen(file, name.c_str(), H5P_DEFAULT));
    return H5Iget_type(object) != H5I_DATASET || !has_axis(object);
  });
  return std::move(links.names);
}

// The names in a dataset's records. There are none if it holds plain numbers.
inline std::vector<std::string> members_of(hid_t dataset) {
  const Handle type(H5Dget_type(dataset));
  std::vector<std::string> names;
  for (int member = 0; H5Tget_class(type) == H5T_COMPOUND && member < H5Tget_nmembers(type); ++member) {
    const std::unique_ptr<char, decltype(&H5free_memory)> name(H5Tget_member_name(type, member), H5free_memory);
    if (!name) throw latest_error();
    names.emplace_back(name.get());
  }
  return names;
}

// Those that are one number or one string.
inline nlohmann::json attributes_of(hid_t object, const std::vector<std::string>& names) {
  constexpr size_t kLongestText = 4096;
  nlohmann::json values = nlohmann::json::object();
  for (const std::string& name : names) {
    if (checked(H5Aexists(object, name.c_str())) == 0) continue;
    const Handle attribute(H5Aopen(object, name.c_str(), H5P_DEFAULT));
    const Handle type(H5Aget_type(attribute));
    if (H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute))) != 1) continue;
    if (H5Tget_class(type) != H5T_STRING) {
      if (double number = 0; H5Aread(attribute, H5T_NATIVE_DOUBLE, &number) >= 0) values[name] = number;
    } else if (H5Tis_variable_str(type) > 0) {
      char* text = nullptr;
      checked(H5Aread(attribute, type, static_cast<void*>(&text)));
      if (text != nullptr) values[name] = text;
      H5free_memory(text);
    } else if (H5Tget_size(type) <= kLongestText) {
      std::string text(H5Tget_size(type), '\0');
      checked(H5Aread(attribute, type, text.data()));
      values[name] = text.substr(0, text.find('\0'));
    }
  }
  return values;
}

// Whether that name leads anywhere. Throws if it leads to another file.
inline bool has_object(hid_t file, const std::string& name) {
  const auto stop = [](const char* /*file*/, const char* /*group*/, const char* other_file, const char* /*object*/,
                       unsigned* /*flags*/, hid_t /*access*/, void* target) -> herr_t {
    *static_cast<std::optional<std::string>*>(target) = other_file;
    return -1;
  };
  std::optional<std::string> other_file;
  const Handle access(H5Pcreate(H5P_LINK_ACCESS));
  checked(H5Pset_elink_cb(access, stop, &other_file));
  // A name whose group is absent is an error to the library.
  const bool exists = H5Oexists_by_name(file, name.c_str(), access) > 0;
  if (other_file)
    throw std::runtime_error(fmt::format(
        "its '{}' is a link to another file, which is not followed; if '{}' is meant, give that", name, *other_file));
  return exists;
}

}  // namespace sluice::hdf5
