// What an HDF5 file holds. Nothing here opens another file that it names.
#pragma once

#include "sluice/stages/formats/hdf5/messages.hpp"
#include "sluice/tools/hdf5/library.hpp"

namespace sluice::hdf5 {

// The names of the datasets that have an axis.
std::vector<std::string> array_datasets(hid_t file);
// Those that are one number or one string.
nlohmann::json attributes_of(hid_t object, const std::vector<std::string>& names);
// Whether that name leads anywhere. Throws if it leads to another file.
bool has_object(hid_t file, const std::string& name);

}  // namespace sluice::hdf5
