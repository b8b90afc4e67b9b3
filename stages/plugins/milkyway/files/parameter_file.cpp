#include "files/parameter_file.hpp"

#include <fmt/format.h>

#include <sluice/pipeline/settings/parameters.hpp>
#include <sluice/pipeline/settings/words.hpp>
#include <sluice/pipeline/text/text_file.hpp>

#include "files/forms.hpp"

namespace sluice::milkyway {
namespace {

constexpr u64 kMostSteps = 65536;  // on one axis, and over all areas for the radii, whose tables are the largest

// Reads a table whose keys `declare` binds, with the checks and messages that a pipeline gets.
template <class Declare>
void read_keys(const Value& table, const Declare& declare) {
  if (table.kind != Value::Kind::map) refuse_value(table, "a table, as in {name = value}");
  Parameters keys;
  declare(keys);
  Mistakes mistakes;
  keys.read(table, mistakes);
  mistakes.throw_if_any();
}

// The members that hold tables are taken out first, and read by the caller.
Value take_member(Value& table, const std::string& key, Value::Kind kind) {
  const auto found = find_word(table.items, key, &Value::key);
  if (found == table.items.end()) throw InputError({table.origin.name}, fmt::format("it has no '{}'", key));
  Value member = *found;
  if (member.kind != kind)
    refuse_value(member, kind == Value::Kind::map ? "a table, as in {name = value}" : "tables, as in {{...}, {...}}");
  table.items.erase(found);
  return member;
}

void refuse_key(const Value& table, const std::string& key, const std::string& cause) {
  throw InputError(find_word(table.items, key, &Value::key)->origin, key + ": " + cause);
}

Area area_in(const Value& table) {
  Area area;
  const std::array axes{std::tuple{std::string("r"), &area.magnitude, 50}, std::tuple{std::string("mu"), &area.mu, 720},
                        std::tuple{std::string("nu"), &area.nu, 90}};
  read_keys(table, [&](Parameters& keys) {
    for (const auto& [name, range, bound] : axes) {
      keys.add(name + "_min", range->min, "").required().between(-bound, bound);
      keys.add(name + "_max", range->max, "").required().between(-bound, bound);
      keys.add(name + "_steps", range->steps, "").required().between(1, kMostSteps);
    }
  });
  for (const auto& [name, range, bound] : axes) {
    if (range->max <= range->min) refuse_key(table, name + "_max", "it must be over " + name + "_min");
  }
  return area;
}

StreamShape stream_in(const Value& table) {
  StreamShape stream;
  read_keys(table, [&](Parameters& keys) {
    for (const auto& [name, value] : {std::pair{"epsilon", &stream.epsilon},
                                      {"mu", &stream.mu},
                                      {"r", &stream.r},
                                      {"theta", &stream.theta},
                                      {"phi", &stream.phi},
                                      {"sigma", &stream.sigma}})
      keys.add(name, *value, "").required();
  });
  if (stream.sigma == 0) refuse_key(table, "sigma", "a stream's width cannot be 0");
  return stream;
}

void declare_fixed_background(Survey& survey, Parameters& keys) {
  keys.add("innerPower", survey.inner_power, "");
  keys.add("outerPower", survey.outer_power, "");
  for (const char name : {'a', 'b', 'c'}) keys.add({name}, survey.quadratic.at(name - 'a'), "");
}

void declare_fitted_background(Trial& trial, Parameters& keys) {
  keys.add("epsilon", trial.epsilon, "");
  keys.add("q", trial.q, "").required();
  keys.add("r0", trial.r0, "").required();
}

// Reads all that lies outside the background and the streams.
template <class Declare>
void read_survey_keys(Value table, Survey& survey, const Declare& declare_others) {
  const Value areas = take_member(table, "area", Value::Kind::list);
  u64 auxiliary_profile = 0;
  read_keys(table, [&](Parameters& keys) {
    keys.add("wedge", survey.wedge, "").required();
    keys.add("convolve", survey.convolve, "").between(2, 256);
    keys.add("aux_bg_profile", auxiliary_profile, "");
    declare_others(keys);
  });
  survey.has_auxiliary_profile = auxiliary_profile != 0;
  if (survey.convolve % 2 != 0) refuse_key(table, "convolve", "it must be even");

  read_items(areas, [&](const Value& area) { survey.areas.push_back(area_in(area)); });
  u64 radii = 0;
  for (const Area& area : survey.areas) radii += area.magnitude.steps;
  if (radii == 0) throw InputError(areas.origin, "area: it needs at least the stripe's");
  if (radii > kMostSteps) throw InputError(areas.origin, fmt::format("area: r_steps add up to over {}", kMostSteps));
}

std::vector<std::string> lines_in(std::string_view text) {
  std::vector<std::string> all;
  TextLines lines(bytes_of(text), text.size());
  for (std::string_view line; lines.next(line);) all.emplace_back(line);
  return all;
}

std::vector<std::string> read_parameter_lines(const std::filesystem::path& path) {
  constexpr size_t kLargest = size_t{4} << 20U;
  try {
    return lines_in(read_text(path, kLargest, "a parameter file"));
  } catch (const InputError& error) {
    throw InputError({path.string()}, error.what());
  }
}

// Whether some line begins with this word, and then the sign.
bool has_key(std::span<const std::string> lines, std::string_view key, char sign) {
  return std::ranges::any_of(lines, [&](std::string_view line) {
    line = without_spaces(line);
    return same_word(line.substr(0, key.size()), key) && without_spaces(line.substr(key.size())).starts_with(sign);
  });
}

bool is_line_form(std::span<const std::string> lines) {
  return has_key(lines, "parameters_version", ':') || has_key(lines, "background_weight", ':');
}

}  // namespace

bool opens_parameter_file(std::string_view text) {
  const std::vector<std::string> lines = lines_in(text);
  return is_line_form(lines) || std::ranges::any_of(std::array{"wedge", "convolve", "background", "streams", "area"},
                                                    [&](const char* key) { return has_key(lines, key, '='); });
}

ParameterFile read_parameter_file(const std::filesystem::path& path) {
  const std::vector<std::string> lines = read_parameter_lines(path);
  Value whole = is_line_form(lines) ? parse_line_form(lines, path)
                                    : parse_table_form(fmt::format("{}\n", fmt::join(lines, "\n")), path);
  ParameterFile file;
  const Value background = take_member(whole, "background", Value::Kind::map);
  const Value streams = take_member(whole, "streams", Value::Kind::list);
  read_survey_keys(whole, file.survey, [&](Parameters& keys) { keys.add("stars", file.stars, ""); });
  read_keys(background, [&](Parameters& keys) {
    declare_fitted_background(file.trial, keys);
    declare_fixed_background(file.survey, keys);
  });
  if (file.trial.q == 0) refuse_key(background, "q", "the halo's flattening cannot be 0");
  if (streams.items.size() > kMostStreams)
    throw InputError(streams.origin, fmt::format("streams: there can be {} at most", kMostStreams));
  read_items(streams, [&](const Value& stream) { file.trial.streams.push_back(stream_in(stream)); });
  return file;
}

std::string describe_survey(const Survey& survey) {
  const auto keys_of = [](std::string_view axis, const Range& range) {
    return fmt::format("{0}_min={1}, {0}_max={2}, {0}_steps={3}", axis, range.min, range.max, range.steps);
  };
  std::vector<std::string> areas;
  for (const auto& [magnitude, mu, nu] : survey.areas)
    areas.push_back(fmt::format("{{{}, {}, {}}}", keys_of("r", magnitude), keys_of("mu", mu), keys_of("nu", nu)));
  const auto [a, b, c] = survey.quadratic;
  return fmt::format("wedge={} convolve={} innerPower={} outerPower={} a={} b={} c={}{} area={{{}}}", survey.wedge,
                     survey.convolve, survey.inner_power, survey.outer_power, a, b, c,
                     survey.has_auxiliary_profile ? " aux_bg_profile=1" : "", fmt::join(areas, ", "));
}

Survey parse_survey(std::string_view text) {
  Survey survey;
  read_survey_keys(parse_table_form(text, "the input's survey"), survey,
                   [&](Parameters& keys) { declare_fixed_background(survey, keys); });
  return survey;
}

std::string describe_background(const Trial& trial) {
  return fmt::format("{}q={} r0={}", trial.epsilon ? fmt::format("epsilon={} ", *trial.epsilon) : "", trial.q,
                     trial.r0);
}

Trial parse_background(std::string_view text) {
  Trial trial;
  read_keys(parse_table_form(text, "the input's background"),
            [&](Parameters& keys) { declare_fitted_background(trial, keys); });
  return trial;
}

}  // namespace sluice::milkyway
