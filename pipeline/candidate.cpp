#include "sluice/pipeline/candidate.hpp"

namespace sluice {

void add_field(std::vector<Field>& fields, Field field) {
  constexpr std::array kParts{"stage", "index", "coord", "mjd", "restarts", "near_gap", "event", "timestamp", "seq"};
  const auto is_rival = [&](const Field& other) {
    return other.name == field.name && !(other.is_item && field.is_item);
  };
  // Tables put the axes under these two.
  if (field.name.starts_with("index.") || field.name.starts_with("coord.")) field.name[field.name.find('.')] = '_';
  while (std::ranges::count(kParts, field.name) != 0 || std::ranges::any_of(fields, is_rival)) field.name += '_';
  fields.push_back(std::move(field));
}

}  // namespace sluice
