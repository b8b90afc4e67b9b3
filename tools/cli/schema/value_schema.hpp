// JSON Schemas (draft 7) of parameters, made from the words with which the reference describes their types.
#pragma once

#include <nlohmann/json.hpp>

#include "sluice/pipeline/settings/parameters.hpp"

namespace sluice::schema {

using Json = nlohmann::ordered_json;

// A map with these keys and no others.
Json of_record(const Parameters& parameters);

template <class... Declarers>
Json of_declared(Declarers&&... declarers) {
  Parameters parameters;
  (std::forward<Declarers>(declarers).declare(parameters), ...);
  return of_record(parameters);
}

Json of_choices(const std::vector<std::string>& names);

// To an entry of `definitions`.
Json reference_to(const std::string& name);

// Those that the schemas above refer to, apart from "stages".
Json value_definitions();

}  // namespace sluice::schema
