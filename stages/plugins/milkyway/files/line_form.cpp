#include <fmt/format.h>

#include <deque>
#include <sluice/pipeline/settings/readers.hpp>
#include <sluice/pipeline/settings/words.hpp>

#include "files/forms.hpp"
#include "files/words.hpp"

namespace sluice::milkyway {
namespace {

bool has_effect(std::string_view key) {
  const auto holds = [&](std::string_view part) { return key.find(part) != std::string_view::npos; };
  return !holds("_step") && !holds("_min") && !holds("_max") && !holds("optimize_") && key != "parameters_version" &&
         key != "number_parameters";
}

// Makes each line a list of its values, under its key.
std::deque<Value> keyed_lines(std::span<const std::string> text, Origin origin) {
  std::deque<Value> lines;
  std::vector<std::string_view> words;
  for (const std::string& whole_line : text) {
    ++origin.line;
    const std::string_view line = without_comment(whole_line);
    const size_t colon = line.find(':');
    split_words(line.substr(0, std::min(colon, line.find('['))), words);
    if (words.empty() && colon == std::string_view::npos) continue;
    if (words.size() != 1 || colon == std::string_view::npos)
      throw InputError(origin, fmt::format("expected 'key: values', found '{}'", line.substr(0, 40)));
    const std::string key = lower_case(std::string(words[0]));
    if (!has_effect(key)) continue;
    Value& list = lines.emplace_back(Value{.kind = Value::Kind::list, .key = key, .origin = origin});
    split_words(line.substr(colon + 1), words);
    for (const std::string_view word : words) list.items.push_back(Value::of_text("", std::string(word), origin));
  }
  return lines;
}

class LineParser {
 public:
  LineParser(std::span<const std::string> text, const std::string& file)
      : file_(file), lines_(keyed_lines(text, {file, 0})) {}

  Value read_all() {
    Value whole;
    Value background{.key = "background"};
    read("background_weight", {"epsilon"}, background);
    read("background_parameters", {"innerPower", "q", "r0", "outerPower"}, background, /*may_have_more=*/true);
    whole.set(std::move(background));
    whole.set(read_streams());
    read("convolve", {"convolve"}, whole);
    if (const Value flag = take("sgr_coordinates", 1).items[0]; Reader<u64>::read(flag) != 0)
      throw InputError(flag.origin, "sgr_coordinates must be 0: Sagittarius coordinates are not supported");
    read("aux_bg_profile", {"aux_bg_profile"}, whole);
    read("wedge", {"wedge"}, whole);

    Value areas{.kind = Value::Kind::list, .key = "area", .items = {read_area("")}, .origin = whole.origin};
    for (u64 cuts = Reader<u64>::read(take("number_cuts", 1).items[0]); cuts > 0; --cuts)
      areas.items.push_back(read_area("_cut"));
    whole.set(std::move(areas));
    if (!lines_.empty())
      throw InputError(lines_[0].origin, fmt::format("'{}' follows the last of number_cuts", lines_[0].key));
    whole.origin = {file_, 1};
    return whole;
  }

 private:
  Value take(const std::string& key, size_t values, bool may_have_more = false) {
    if (lines_.empty()) throw InputError({file_}, fmt::format("it ends where '{}' should come", key));
    Value line = std::move(lines_.front());
    lines_.pop_front();
    if (line.key != key) throw InputError(line.origin, fmt::format("expected '{}' here, found '{}'", key, line.key));
    if (line.items.size() < values || (line.items.size() > values && !may_have_more)) {
      throw InputError(line.origin, fmt::format("'{}' takes {} value{}, with points for decimals, and has {}", key,
                                                values, values == 1 ? "" : "s", line.items.size()));
    }
    return line;
  }

  void read(const std::string& key, const std::vector<std::string>& names, Value& table, bool may_have_more = false) {
    const Value line = take(key, names.size(), may_have_more);
    for (size_t place = 0; place < names.size(); ++place)
      table.set(Value::of_text(names[place], line.items[place].text, line.origin));
    table.origin = line.origin;
  }

  Value read_streams() {
    const Value counts = take("number_streams", 2);
    if (Reader<u64>::read(counts.items[1]) != 5) throw InputError(counts.origin, "a stream must have 5 parameters");
    Value streams{.kind = Value::Kind::list, .key = "streams", .origin = counts.origin};
    for (u64 count = Reader<u64>::read(counts.items[0]); count > 0; --count) {
      Value& stream = streams.items.emplace_back();
      read("stream_weight", {"epsilon"}, stream);
      read("stream_parameters", {"mu", "r", "theta", "phi", "sigma"}, stream);
    }
    return streams;
  }

  Value read_area(const std::string& suffix) {
    Value area;
    for (const std::string axis : {"r", "mu", "nu"}) {
      read(axis + suffix, {axis + "_min", axis + "_max", axis + "_steps"}, area);
      if (const Value& steps = area.items.back(); Reader<u64>::read(steps) % 2 != 0)
        throw InputError(steps.origin, fmt::format("this form takes an even number of steps, not {}", steps.text));
    }
    return area;
  }

  const std::string& file_;
  std::deque<Value> lines_;
};

}  // namespace

Value parse_line_form(std::span<const std::string> text, const std::string& file) {
  return LineParser(text, file).read_all();
}

}  // namespace sluice::milkyway
