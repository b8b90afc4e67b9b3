// Lets a search take its settings from the input's header.
#pragma once

#include "sluice/pipeline/settings/checker.hpp"
#include "sluice/pipeline/settings/parameters.hpp"
#include "sluice/pipeline/stream.hpp"

namespace sluice {

// Sets each key that was not typed from the input's metadata of the same name, or of the one that `renamed` gives it.
void take_defaults_from_metadata(const StreamInfo& input, const Parameters& parameters, Checker& check,
                                 const std::map<std::string, std::string>& renamed = {});

}  // namespace sluice
