// MilkyWay@home's parameter file: a stripe of the survey, and the model to try on it.
#pragma once

#include <filesystem>

#include "model.hpp"

namespace sluice::milkyway {

struct ParameterFile {
  Survey survey;
  Trial trial;
  std::filesystem::path stars;  // if it names them
};

// Whether this is the start of one, in either form.
bool opens_parameter_file(std::string_view text);
// Throws an InputError for all that is wrong in any edition.
ParameterFile read_parameter_file(const std::filesystem::path& path);

// A stream that was read from one has these in its metadata. The first two are lines in the table form.
inline constexpr const char* kSurveyKey = "survey";
inline constexpr const char* kBackgroundKey = "background";
inline constexpr const char* kStarsKey = "stars";

std::string describe_survey(const Survey& survey);
Survey parse_survey(std::string_view text);
std::string describe_background(const Trial& trial);
Trial parse_background(std::string_view text);

}  // namespace sluice::milkyway
