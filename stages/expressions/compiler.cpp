#include "sluice/stages/expressions/compiler.hpp"
#include "sluice/pipeline/settings/words.hpp"

#include <fmt/format.h>

#include <cmath>

namespace sluice::expressions {
namespace {

// How an operation's result and its operands are related.
enum class Family : std::uint8_t {
  like,        // the result and all the operands have one unit, as in a sum
  product,     // the result has a factor's unit, if the other factor is a plain number
  real,        // the result is real, and has no unit
  comparison,  // the operands have one unit
  logic,       // the operands are truths
  choice,      // the first operand is a truth, and the others are like the result
};

struct Operation {
  std::string_view name;
  size_t operands;
  Op op;
  Family family;
};

constexpr std::array<Operation, 17> kOperators{{{"-", 1, Op::negate, Family::like},
                                                {"+", 1, Op::max, Family::like},  // of the operand and itself
                                                {"+", 2, Op::add, Family::like},
                                                {"-", 2, Op::subtract, Family::like},
                                                {"%", 2, Op::remainder, Family::like},
                                                {"*", 2, Op::multiply, Family::product},
                                                {"/", 2, Op::divide, Family::product},
                                                {"**", 2, Op::power, Family::real},
                                                {"<", 2, Op::less, Family::comparison},
                                                {">", 2, Op::greater, Family::comparison},
                                                {"<=", 2, Op::at_most, Family::comparison},
                                                {">=", 2, Op::at_least, Family::comparison},
                                                {"==", 2, Op::equal, Family::comparison},
                                                {"!=", 2, Op::unequal, Family::comparison},
                                                {"not", 1, Op::logical_not, Family::logic},
                                                {"and", 2, Op::logical_and, Family::logic},
                                                {"or", 2, Op::logical_or, Family::logic}}};

constexpr std::array<Operation, 12> kFunctions{{{"abs", 1, Op::abs, Family::like},
                                                {"min", 2, Op::min, Family::like},
                                                {"max", 2, Op::max, Family::like},
                                                {"floor", 1, Op::floor, Family::real},
                                                {"sqrt", 1, Op::sqrt, Family::real},
                                                {"exp", 1, Op::exp, Family::real},
                                                {"log", 1, Op::log, Family::real},
                                                {"log10", 1, Op::log10, Family::real},
                                                {"sin", 1, Op::sin, Family::real},
                                                {"cos", 1, Op::cos, Family::real},
                                                {"where", 3, Op::either, Family::choice},
                                                {"has", 1, Op::is_present, Family::comparison}}};

// Removes the rounding error of a change of unit, so that 0.3 ms is the double that 0.0003 is.
Exact without_rounding_error(Exact converted) {
  if (converted == std::round(converted)) return converted;
  return parse_quantity(fmt::format("{:.15g}", static_cast<double>(converted))).value_or(Quantity{converted}).number;
}

// The variables whose unit a number must be converted to.
using Peers = std::vector<const Variable*>;

Exact in_terms_of(const Peers& peers, const Quantity& number) {
  std::optional<Exact> converted;
  for (const Variable* peer : peers) {
    if (!peer->convert) throw InputError(fmt::format("'{}' takes numbers with no unit", peer->name));
    const Exact own = without_rounding_error(peer->convert(number));
    if (converted.value_or(own) != own)
      throw InputError(fmt::format("'{}' and '{}' are in different units", peers[0]->name, peer->name));
    converted = own;
  }
  if (converted) return *converted;
  throw InputError(
      fmt::format("a number in '{}' must be compared with a name in such a unit, or added to one", number.unit));
}

class Compiler {
 public:
  Compiler(const Expression& expression, std::span<const Variable> variables, const Constants& constants)
      : expression_(expression), variables_(variables), constants_(constants) {}

  Program condition() && {
    truth(expression_.root());
    return Program(std::move(steps_));
  }

  Program number(Variable& result) && {
    Peers peers;
    gather_peers(expression_.root(), peers);
    result.type = steps_[value(expression_.root(), peers)].type;
    std::vector<Variable> alike;
    for (const Variable* peer : peers) alike.push_back(*peer);
    if (!alike.empty())
      result.convert = [alike](const Quantity& typed) {
        Peers kept;
        for (const Variable& peer : alike) kept.push_back(&peer);
        return in_terms_of(kept, typed);
      };
    return Program(std::move(steps_));
  }

  Program formula() && {
    integers_are_truths_ = true;
    value_by_itself(expression_.root());
    return Program(std::move(steps_));
  }

 private:
  [[noreturn]] void refuse(const Node& node, std::string_view cause) const { expression_.refuse(node.at, cause); }

  u32 add(const Step& step) {
    steps_.push_back(step);
    return static_cast<u32>(steps_.size() - 1);
  }

  [[nodiscard]] const Variable* variable_named(const Node& node) const {
    const auto found = std::ranges::find(variables_, node.text, &Variable::name);
    return node.kind == Node::Kind::name && found != variables_.end() ? &*found : nullptr;
  }

  [[nodiscard]] const Quantity* number_in(const Node& node) const {
    if (node.kind == Node::Kind::number) return &node.number;
    const auto found = std::ranges::find(constants_, node.text, &Keyed<Quantity>::key);
    return node.kind == Node::Kind::name && found != constants_.end() ? &found->value : nullptr;
  }

  [[nodiscard]] bool is_plain_number(const Node& node) const {
    if (const Quantity* number = number_in(node)) return number->unit.empty();
    if (const Variable* variable = variable_named(node)) return variable->is_plain;
    if (node.kind == Node::Kind::call && (node.text == "sin" || node.text == "cos")) return true;
    return !node.operands.empty() &&
           std::ranges::all_of(node.operands, [&](const Node& operand) { return is_plain_number(operand); });
  }

  // Of an operation or a call, other than `in`.
  [[nodiscard]] const Operation& operation_of(const Node& node) const {
    if (node.kind == Node::Kind::operation) {
      return *std::ranges::find_if(kOperators, [&](const Operation& known) {
        return known.name == node.text && known.operands == node.operands.size();
      });
    }
    std::vector<std::string> names;
    for (const Operation& known : kFunctions) {
      if (names.emplace_back(known.name) != node.text) continue;
      if (known.operands == node.operands.size()) return known;
      constexpr std::array kCounts{"one argument", "two arguments", "three arguments"};
      refuse(node, fmt::format("{} takes {}", node.text, kCounts.at(known.operands - 1)));
    }
    refuse(node, unknown_name("function", node.text, names));
  }

  [[nodiscard]] static bool is_membership(const Node& node) {
    return node.kind == Node::Kind::operation && node.text == "in";
  }

  // Whether an operand has the unit of the operation's result.
  [[nodiscard]] bool keeps_unit(const Node& node, size_t operand) const {
    const Operation& operation = operation_of(node);
    if (operation.family == Family::choice) return operand != 0;
    if (operation.family != Family::product) return operation.family == Family::like;
    return (operation.op == Op::multiply || operand == 0) && is_plain_number(node.operands[1 - operand]);
  }

  // The variable that a name stands for, which must be a number or a truth.
  [[nodiscard]] const Variable& usable_variable(const Node& node) const {
    const Variable* variable = variable_named(node);
    if (variable == nullptr) {
      std::vector<std::string> names;
      for (const Keyed<Quantity>& named : constants_) names.push_back(named.key);
      for (const Variable& known : variables_) {
        if (known.refusal.empty() && std::ranges::count(names, known.name) == 0) names.push_back(known.name);
      }
      const bool means_value = same_word(node.text, "snr") && std::ranges::count(names, "value") != 0;
      refuse(node, unknown_name("name", node.text, names) +
                       (means_value ? "; where a detector finds an S/N, that is its 'value'" : ""));
    }
    if (!variable->refusal.empty()) refuse(node, variable->refusal);
    if (!variable->choices.empty())
      refuse(node, fmt::format("'{0}' is a name; test it as in {0} == '{1}'", node.text, variable->choices[0]));
    if (!variable->flags.empty())
      refuse(node, fmt::format("'{0}' is a set of names; test it as in '{1}' in {0}", node.text, variable->flags[0]));
    return *variable;
  }

  // The root of a sum of squares has the unit of what is squared. For any other node there are none.
  [[nodiscard]] static std::vector<const Node*> bases_of_squares(const Node& node) {
    if (node.kind != Node::Kind::operation || node.operands.size() != 2) return {};
    if (node.text == "**" && node.operands[1].text == "2") return {node.operands.data()};
    if (node.text != "+" && node.text != "-") return {};
    std::vector<const Node*> bases = bases_of_squares(node.operands[0]);
    const std::vector<const Node*> more = bases_of_squares(node.operands[1]);
    if (bases.empty() || more.empty()) return {};
    bases.insert(bases.end(), more.begin(), more.end());
    return bases;
  }

  void gather_peers(const Node& node, Peers& peers) const {
    if (node.kind == Node::Kind::name && number_in(node) == nullptr && !usable_variable(node).is_plain)
      peers.push_back(variable_named(node));
    if (node.kind == Node::Kind::list || is_membership(node)) return;
    if (node.kind == Node::Kind::call && operation_of(node).op == Op::sqrt) {
      for (const Node* base : bases_of_squares(node.operands[0])) gather_peers(*base, peers);
    }
    for (size_t operand = 0; operand < node.operands.size(); ++operand) {
      if (keeps_unit(node, operand)) gather_peers(node.operands[operand], peers);
    }
  }

  [[nodiscard]] Exact convert(const Node& node, const Quantity& number, const Peers& peers) const {
    try {
      return number.unit.empty() ? number.number : in_terms_of(peers, number);
    } catch (const InputError& error) {
      refuse(node, error.what());
    }
  }

  // A coordinate in seconds and a width in samples both take a time, and differ in what they make of it.
  void refuse_mixed_units(const Node& node, const Peers& peers) const {
    for (const char* unit : {"s", "Hz"}) {
      Peers measured;
      for (const Variable* peer : peers) {
        try {
          if (peer->convert && std::isfinite(peer->convert({1, unit}))) measured.push_back(peer);
        } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): it has another kind of unit
        }
      }
      if (!measured.empty()) std::ignore = convert(node, {1, unit}, measured);
    }
  }

  u32 constant(Exact value) {
    const bool is_integer = value == std::round(value) && std::abs(value) < 0x1p64L;
    return add({.type = is_integer ? Type::integer : Type::real, .constant = value});
  }

  u32 load(const Variable& variable, u32 flag = 0) {
    return add({Op::load, variable.type, static_cast<u32>(&variable - variables_.data()), flag});
  }

  // The place of a choice or a flag among a variable's.
  [[nodiscard]] u32 place_of(const Node& word, const Variable& variable, const std::vector<std::string>& words) const {
    if (!word.operands.empty()) refuse(word, fmt::format("expected one name of these: {}", fmt::join(words, ", ")));
    const auto found = std::ranges::find(words, word.text);
    if (found == words.end()) refuse(word, unknown_name("value of " + variable.name, word.text, words));
    return static_cast<u32>(found - words.begin());
  }

  // A variable with choices can only be tested for having one of them, or any.
  std::optional<u32> test_choice(Op op, const Node& subject, const Node& word) {
    const Variable* variable = variable_named(subject);
    if (variable == nullptr || variable->choices.empty()) return std::nullopt;
    if (op != Op::equal && op != Op::unequal && op != Op::is_present) return std::nullopt;
    const u32 loaded = load(*variable);
    return add({op, Type::truth, loaded,
                op == Op::is_present ? loaded : constant(place_of(word, *variable, variable->choices))});
  }

  u32 compare(Op op, const Node& left, const Node& right) {
    if (const std::optional<u32> test = test_choice(op, left, right)) return *test;
    if (const std::optional<u32> test = test_choice(op, right, left)) return *test;
    Peers peers;
    gather_peers(left, peers);
    gather_peers(right, peers);
    const u32 first = value(left, peers);
    const u32 second = &left == &right ? first : value(right, peers);
    refuse_mixed_units(left, peers);
    return add({op, Type::truth, first, second});
  }

  u32 membership(const Node& item, const Node& set) {
    if (const Variable* variable = variable_named(set); variable != nullptr && !variable->flags.empty())
      return load(*variable, place_of(item, *variable, variable->flags));
    if (set.kind != Node::Kind::list) refuse(set, "expected a list, as in [1, 2], or a field that is a set of names");
    // Each test repeats the item's steps, so nested ones would multiply.
    if (has_membership(item)) refuse(item, "'in' tests a number or a name, and not the result of another 'in'");
    std::optional<u32> any;
    for (const Node& member : set.operands) {
      const u32 test = compare(Op::equal, item, member);
      any = any ? add({Op::logical_or, Type::truth, *any, test}) : test;
    }
    return *any;
  }

  [[nodiscard]] static bool has_membership(const Node& node) {
    return is_membership(node) || std::ranges::any_of(node.operands, has_membership);
  }

  u32 value_by_itself(const Node& node) {
    Peers peers;
    gather_peers(node, peers);
    return value(node, peers);
  }

  u32 truth(const Node& node) {
    const u32 step = value_by_itself(node);
    if (integers_are_truths_ && steps_[step].type == Type::integer)
      return add({Op::unequal, Type::truth, step, constant(0)});
    if (steps_[step].type != Type::truth)
      refuse(node, "this is a number, where a condition is needed; compare it with something, as in 'value > 8'");
    return step;
  }

  u32 arithmetic(const Node& node, const Operation& operation, const Peers& peers) {
    std::vector<u32> operands;
    bool is_real = operation.family == Family::real || operation.op == Op::divide;
    for (const Node& operand : node.operands) {
      operands.push_back(keeps_unit(node, operands.size()) ? value(operand, peers) : value_by_itself(operand));
      is_real = is_real || steps_[operands.back()].type == Type::real;
    }
    return add({operation.op, is_real ? Type::real : Type::integer, operands.front(), operands.back()});
  }

  u32 choice(const Node& node, const Peers& peers) {
    const u32 holds = truth(node.operands[0]);
    const u32 fails = add({Op::logical_not, Type::truth, holds, holds});
    const auto kept_if = [&](u32 condition, const Node& operand) {
      const u32 kept = value(operand, peers);
      return add({Op::keep_if, steps_[kept].type, condition, kept});
    };
    const u32 first = kept_if(holds, node.operands[1]);
    const u32 second = kept_if(fails, node.operands[2]);
    return add({Op::either, std::max(steps_[first].type, steps_[second].type), first, second});
  }

  // Adds the steps that work a node out, and returns the last.
  u32 value(const Node& node, const Peers& peers) {
    if (const Quantity* number = number_in(node)) return constant(convert(node, *number, peers));
    if (node.kind == Node::Kind::truth) return add({.type = Type::truth, .constant = node.number.number});
    if (node.kind == Node::Kind::name) return load(usable_variable(node));
    if (node.kind == Node::Kind::list) refuse(node, "a list can only follow 'in'");
    if (node.kind == Node::Kind::quoted)
      refuse(node, "a text can only be compared with a field whose values are names");
    const Node& first = node.operands.front();
    const Node& last = node.operands.back();
    if (is_membership(node)) return membership(first, last);
    const Operation& operation = operation_of(node);
    if (operation.family == Family::comparison) return compare(operation.op, first, last);
    if (operation.family == Family::choice) return choice(node, peers);
    if (operation.family != Family::logic) return arithmetic(node, operation, peers);
    const u32 left = truth(first);
    return add({operation.op, Type::truth, left, &first == &last ? left : truth(last)});
  }

  const Expression& expression_;
  std::span<const Variable> variables_;
  const Constants& constants_;
  bool integers_are_truths_ = false;
  std::vector<Step> steps_;
};

}  // namespace

Program compile_condition(const Expression& expression, std::span<const Variable> variables,
                          const Constants& constants) {
  return Compiler(expression, variables, constants).condition();
}

Program compile_number(const Expression& expression, std::span<const Variable> variables, const Constants& constants,
                       Variable& result) {
  return Compiler(expression, variables, constants).number(result);
}

Program compile_formula(const Expression& expression, std::span<const Variable> variables, const Constants& constants) {
  return Compiler(expression, variables, constants).formula();
}

bool mentions(const Node& node, std::string_view name) {
  return (node.kind == Node::Kind::name && node.text == name) ||
         std::ranges::any_of(node.operands, [&](const Node& operand) { return mentions(operand, name); });
}

}  // namespace sluice::expressions
