#include "sluice/stages/io/damage_tally.hpp"

#include <fmt/format.h>

#include "sluice/pipeline/settings/mistake.hpp"
#include "sluice/pipeline/settings/quantity.hpp"

namespace sluice {

void DamageTally::fail_if_most() const {
  if (bytes <= of_bytes / 2) return;
  throw InputError(fmt::format("most of the file is damaged: {} of {}. Only the rest was used", format_bytes(bytes),
                               format_bytes(of_bytes)));
}

}  // namespace sluice
