#include <fmt/format.h>

#include "files/forms.hpp"

namespace sluice::milkyway {
namespace {

class TableParser {
 public:
  TableParser(std::string_view text, const std::string& file) : rest_(text), origin_{file, 1} { skip_blanks(); }

  Value read_script() {
    Value script{.kind = Value::Kind::map, .origin = origin_};
    while (!rest_.empty()) {
      Value entry = read_entry(0);
      if (entry.key.empty()) refuse_code(entry.origin, entry.describe());
      add(script, std::move(entry));
      accept(';');
    }
    return script;
  }

 private:
  static constexpr int kDeepest = 8;

  [[noreturn]] static void refuse_code(const Origin& origin, const std::string& found) {
    throw InputError(origin, fmt::format("unexpected {}; only 'name = number' and 'name = {{...}}' are read, with "
                                         "commas between a table's entries",
                                         found));
  }

  [[noreturn]] void refuse_next() const {
    refuse_code(origin_, rest_.empty() ? "end of the file"
                                       : fmt::format("'{}'", rest_.substr(0, std::min<size_t>(rest_.find('\n'), 20))));
  }

  std::string_view take(size_t letters) {
    const std::string_view taken = rest_.substr(0, letters);
    origin_.line += static_cast<int>(std::ranges::count(taken, '\n'));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  void skip_blanks() {
    for (take(rest_.find_first_not_of(" \t\n")); rest_.starts_with("--"); take(rest_.find_first_not_of(" \t\n"))) {
      const bool is_long = rest_.starts_with("--[[");
      const size_t end = rest_.find(is_long ? "]]" : "\n");
      if (is_long && end == std::string_view::npos) throw InputError(origin_, "this comment is never closed");
      take(is_long ? end + 2 : end);
    }
  }

  bool accept(char letter) {
    if (!rest_.starts_with(letter)) return false;
    take(1);
    skip_blanks();
    return true;
  }

  Value read_word() {
    const Origin origin = origin_;
    std::string_view word;
    if (rest_.starts_with('"') || rest_.starts_with('\'')) {
      const size_t end = rest_.find(rest_[0], 1);
      if (end == std::string_view::npos) throw InputError(origin, "this quote is never closed");
      word = take(end + 1).substr(1, end - 1);
    } else {
      word = rest_.substr(0, rest_.find_first_of(" \t\n,;={}"));
      word = take(word.substr(0, word.find("--")).size());
      if (word.empty()) refuse_next();
    }
    skip_blanks();
    return Value::of_text("", std::string(word), origin);
  }

  Value read_value(int depth) { return rest_.starts_with('{') ? read_table(depth + 1) : read_word(); }

  Value read_entry(int depth) {
    Value first = read_value(depth);
    if (first.kind != Value::Kind::text || !accept('=')) return first;
    Value entry = read_value(depth);
    entry.key = first.text;
    entry.origin = first.origin;
    return entry;
  }

  Value read_table(int depth) {
    if (depth > kDeepest) throw InputError(origin_, "tables are nested too deep");
    Value table{.kind = Value::Kind::list, .origin = origin_};
    for (accept('{'); !accept('}');) {
      Value entry = read_entry(depth);
      if (table.items.empty() && !entry.key.empty()) table.kind = Value::Kind::map;
      if (entry.key.empty() != (table.kind == Value::Kind::list))
        throw InputError(entry.origin, "a table's entries must all have names, or none of them");
      add(table, std::move(entry));
      if (!accept(',') && !accept(';') && !rest_.starts_with('}')) refuse_next();
    }
    return table;
  }

  static void add(Value& table, Value entry) {
    if (const Value* earlier = table.find(entry.key))
      throw InputError(entry.origin, fmt::format("'{}' was given on line {} too", entry.key, earlier->origin.line));
    table.items.push_back(std::move(entry));
  }

  std::string_view rest_;
  Origin origin_;
};

}  // namespace

Value parse_table_form(std::string_view text, const std::string& file) {
  return TableParser(text, file).read_script();
}

}  // namespace sluice::milkyway
