#include "sluice/tools/control/control_protocol.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "sluice/config/overrides.hpp"
#include "sluice/pipeline/text/json_text.hpp"
#include "sluice/stages/formats/telescope.hpp"
#include "sluice/stages/io/json_bounds.hpp"
#include "sluice/tools/common/attribution.hpp"
#include "sluice/tools/common/settings.hpp"

namespace sluice {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t kMostSettings = 256;
constexpr size_t kLongestName = 256;  // each dot in it is a level of nesting

// Reading requests.

// A text that is no JSON gives a value that has no members.
Json bounded_json(std::string_view text, std::string_view what) {
  attributed_to({}, [&] { check_json_bounds(text); }, fmt::format("the {} cannot be read: ", what));
  return Json::parse(text, nullptr, /*allow_exceptions=*/false);
}

std::vector<std::string> keys_for(ControlVerb verb) {
  if (verb == ControlVerb::get) return {"command", "setting"};
  if (verb == ControlVerb::set) return {"command", "settings"};
  if (verb == ControlVerb::dump) return {"command", "first", "frames", "time", "dm", "freq", "margin"};
  return {"command"};
}

std::string read_setting(const Json& json) {
  if (!json.is_string()) throw InputError("a setting must be a string");
  auto text = json.get<std::string>();
  if (std::min(text.find('='), text.size()) > kLongestName)
    throw InputError(fmt::format("a setting's name is over {} bytes long", kLongestName));
  // It is repeated in the log, where it must not forge lines.
  if (std::ranges::any_of(text, [](unsigned char letter) { return letter < ' ' || letter == 0x7f; }))
    throw InputError("a setting must be one line, with no control characters");
  return text;
}

std::optional<u64> read_count(const Json& request, const char* key) {
  if (!request.contains(key)) return std::nullopt;
  if (!request[key].is_number_unsigned()) throw InputError(fmt::format("'{}' must be a whole number, 0 or more", key));
  return request[key].get<u64>();
}

std::optional<double> read_measure(const Json& request, const char* key) {
  if (!request.contains(key)) return std::nullopt;
  if (!request[key].is_number() || request[key] < 0)
    throw InputError(fmt::format("'{}' must be a number, 0 or more", key));
  return request[key].get<double>();
}

std::optional<Sweep> read_sweep(const Json& request) {
  if (!request.contains("time")) {
    if (request.contains("dm") || request.contains("freq") || request.contains("margin"))
      throw InputError("'dm', 'freq' and 'margin' need 'time'");
    return std::nullopt;
  }
  if (request.contains("first") || request.contains("frames"))
    throw InputError("give 'time', or 'first' and 'frames', not both");
  const Json& time = request["time"];
  return Sweep{read_date(time.is_string() ? time.get<std::string>() : json_text(time)),
               read_measure(request, "dm").value_or(0), read_measure(request, "freq"),
               read_measure(request, "margin").value_or(Sweep{}.margin_seconds)};
}

// Showing settings.

Json scalar_of(const std::string& text) {
  if (text.empty()) return nullptr;
  if (text.find_first_of("[{") != std::string::npos) return text;
  const Json json = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  return json.is_number() || json.is_boolean() ? json : Json(text);
}

Json json_of(const Value& value) {
  if (value.kind == Value::Kind::list) {
    Json list = Json::array();
    for (const Value& item : value.items) list.push_back(json_of(item));
    return list;
  }
  if (value.kind != Value::Kind::map) return scalar_of(value.text);
  Json map = Json::object();
  for (const Value& member : value.items) map[member.key] = json_of(member);
  return map;
}

// Every key of a pipeline, with its default where none was typed, or else null.
class Settings {
 public:
  explicit Settings(const Value& document) {
    all["source"] = named_["source"] = describe(member_of(document, "source"), Role::source, "source");
    for (const Value& stage : member_of(document, "stages").items) {
      Json& described = named_[stage_name(stage)] = describe(stage, Role::stage, stage_name(stage));
      described["name"] = stage_name(stage);
      all["stages"].push_back(described);
    }
    for (const Value& sink : member_of(document, "sinks").items) all["sinks"].push_back(describe(sink, Role::sink, ""));
    all["run"] = named_["run"] = with_defaults(member_of(document, "run"), declared_by(RunSettings{}), "run");
  }

  // NAME, NAME.KEY, or deeper.
  [[nodiscard]] const Json& find(const std::string& path) const {
    const Json* found = &named_;
    for (size_t start = 0; start <= path.size();) {
      const std::string key = path.substr(start, path.find('.', start) - start);
      if (!found->is_object()) throw InputError(fmt::format("{} has no keys inside it", path.substr(0, start - 1)));
      if (!found->contains(key)) {
        std::vector<std::string> keys;
        for (const auto& member : found->items()) keys.push_back(member.key());
        throw InputError(unknown_name(start == 0 ? "stage" : "key", key, keys));
      }
      found = &found->at(key);
      start += key.size() + 1;
    }
    return *found;
  }

  Json all;
  std::vector<std::string> changeable;

 private:
  Json describe(const Value& typed, Role role, const std::string& name) {
    return with_defaults(typed, keys_of(find_type(role, member_of(typed, "type").text)), name);
  }

  Json with_defaults(const Value& typed, const Parameters& parameters, const std::string& name) {
    Json map = json_of(typed);
    for (const Parameter& parameter : parameters.list()) {
      if (!map.contains(parameter.name)) map[parameter.name] = scalar_of(parameter.default_text);
      if (parameter.is_changeable) changeable.push_back(name + "." + parameter.name);
    }
    return map;
  }

  Json named_;  // as `set` names them
};

Json result_for(const ControlRequest& request, Run& run, const std::map<std::string, u64>& troubles) {
  const auto edit = [&](Value& document) { apply_settings(document, request.settings); };
  switch (request.verb) {
    case ControlVerb::set: return Json::parse(run.set(request.settings, edit).to_json());
    case ControlVerb::pause: return Json::parse(run.pause().to_json());
    case ControlVerb::resume: return Json::parse(run.resume().to_json());
    case ControlVerb::dump:
      if (const std::optional<std::string> written = run.dump(request.dump)) return Json::parse(*written);
      throw InputError("this run holds no frames: its pipeline has no sink of type 'dump'");
    case ControlVerb::stop: run.stop(); return {{"event", "stop"}};
    case ControlVerb::get: break;
  }
  const Settings settings(run.settings());
  if (request.setting) return settings.find(*request.setting);
  return {{"status", Json::parse(run.report().to_json())},
          {"settings", settings.all},
          {"changeable", settings.changeable},
          {"control_incidents", troubles}};
}

}  // namespace

double read_date(const std::string& text) {
  if (const std::optional<Quantity> mjd = parse_quantity(text); mjd && mjd->unit.empty())
    return static_cast<double>(mjd->number);
  try {
    return static_cast<double>(mjd_of_utc(text));
  } catch (const InputError&) {
    throw InputError(
        fmt::format("the time '{}' is neither an MJD nor a UTC time such as 2024-01-31T23:59:00.25", excerpt_of(text)));
  }
}

ControlVerb read_verb(const std::string& name) {
  constexpr auto kNames = enum_names(ControlVerb{});
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end())
    throw InputError(unknown_name("command", name, std::vector<std::string>(kNames.begin(), kNames.end())));
  return static_cast<ControlVerb>(found - kNames.begin());
}

ControlRequest ControlRequest::parse(std::string_view text) {
  const Json json = bounded_json(text, "request");
  if (!json.contains("command") || !json["command"].is_string())
    throw InputError(R"(expected a JSON object with a command, as in {"command": "get"})");

  ControlRequest request{.verb = read_verb(json["command"].get<std::string>())};
  const std::vector<std::string> keys = keys_for(request.verb);
  for (const auto& member : json.items()) {
    if (std::ranges::find(keys, member.key()) == keys.end()) throw InputError(unknown_name("key", member.key(), keys));
  }
  if (json.contains("setting")) request.setting = read_setting(json["setting"]);
  request.dump = {read_count(json, "first"), read_count(json, "frames"), read_sweep(json)};
  if (request.verb != ControlVerb::set) return request;
  const auto settings = json.find("settings");
  if (settings == json.end() || !settings->is_array() || settings->empty() || settings->size() > kMostSettings)
    throw InputError(fmt::format("'settings' must list 1 to {} strings, each NAME.KEY=VALUE", kMostSettings));
  for (const Json& setting : *settings) request.settings.push_back(read_setting(setting));
  return request;
}

std::string ControlRequest::to_json() const {
  Json json{{"command", enum_name(verb)}};
  if (setting) json["setting"] = *setting;
  if (verb == ControlVerb::set) json["settings"] = settings;
  if (dump.first) json["first"] = *dump.first;
  if (dump.frames) json["frames"] = *dump.frames;
  if (const std::optional<Sweep>& sweep = dump.sweep) {
    json.update({{"time", sweep->mjd}, {"dm", sweep->dm}, {"margin", sweep->margin_seconds}});
    if (sweep->megahertz) json["freq"] = *sweep->megahertz;
  }
  try {
    return json.dump();
  } catch (const Json::type_error&) {
    throw InputError("a setting is not valid UTF-8");
  }
}

std::string ControlRequest::carry_out(Run& run, const std::map<std::string, u64>& troubles) const {
  try {
    return json_text(Json{{"ok", true}, {"result", result_for(*this, run, troubles)}});
  } catch (const std::exception& error) {
    return rejection(error.what());
  }
}

std::string rejection(const std::string& cause) {
  return json_text(Json{{"ok", false}, {"error", cause}});
}

std::string result_of(std::string_view reply) {
  const Json json = bounded_json(reply, "reply");
  if (json.contains("error") && json["error"].is_string()) throw InputError(json["error"].get<std::string>());
  if (!json.contains("result")) throw std::runtime_error("the reply is not one that a run of Sluice gives");
  return json_text(json["result"], 2) + "\n";
}

}  // namespace sluice
