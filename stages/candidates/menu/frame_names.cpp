#include "sluice/stages/candidates/menu/frame_names.hpp"

#include <charconv>

namespace sluice {
namespace {

using expressions::Node;

void gather_prefixes(const Node& node, const Node* parent, std::vector<std::string>& prefixes) {
  const std::optional<std::string> prefix = prefix_in(node, parent);
  if (prefix && !prefix->empty() && std::ranges::count(prefixes, *prefix) == 0) prefixes.push_back(*prefix);
  for (const Node& operand : node.operands) gather_prefixes(operand, &node, prefixes);
}

// Whether its value can change only by another candidate's standing for a subject.
bool is_of_single_candidates(const Node& node) {
  const bool is_ranked = node.kind == Node::Kind::name && node.text.find("].") != std::string::npos;
  return !is_ranked && !reduction_of(node) && std::ranges::all_of(node.operands, is_of_single_candidates);
}

bool grows_with_candidates(const Node& node) {
  if (node.kind == Node::Kind::operation && node.text == "+")
    return std::ranges::all_of(node.operands, grows_with_candidates);
  if (node.kind == Node::Kind::name && node.text.ends_with("].value")) return true;
  const std::optional<Reduction> reduction = reduction_of(node);
  return (reduction == Reduction::sum || reduction == Reduction::count || reduction == Reduction::max) &&
         is_of_single_candidates(node.operands[0]);
}

}  // namespace

std::optional<Reduction> reduction_of(const Node& node) {
  constexpr std::array<std::string_view, 7> kNames{"any", "all", "count", "sum", "mean", "min", "max"};
  const auto* found = std::ranges::find(kNames, node.text);
  if (node.kind != Node::Kind::call || found == kNames.end()) return std::nullopt;
  const auto reduction = static_cast<Reduction>(found - kNames.begin());
  return reduction >= Reduction::min && node.operands.size() != 1 ? std::nullopt : std::optional(reduction);
}

std::optional<std::string> prefix_in(const Node& operand, const Node* parent) {
  if (operand.kind != Node::Kind::name) return std::nullopt;
  const size_t dot = operand.text.find('.');
  if (dot == std::string::npos)
    return parent != nullptr && reduction_of(*parent) == Reduction::count ? operand.text + "." : "";
  const std::string prefix = operand.text.substr(0, dot + 1);
  return prefix == "index." || prefix == "coord." ? "" : prefix;
}

std::vector<Subject> TypedWhere::subjects(const std::string& own, const std::string& usual) const {
  std::vector<std::string> prefixes;
  gather_prefixes(expression->root(), nullptr, prefixes);
  std::vector<Subject> found;
  if (!own.empty() || prefixes.empty()) found.push_back({"", own.empty() ? usual : own});
  for (const std::string& prefix : prefixes) {
    const size_t end = prefix.find_first_of("[.");
    Subject& subject = found.emplace_back(Subject{prefix, prefix.substr(0, end)});
    const auto alias = std::ranges::find(aliases, subject.stage, &Keyed<std::string>::key);
    if (alias != aliases.end()) subject.stage = alias->value;
    if (prefix[end] == '[') std::from_chars(&prefix[end + 1], &prefix.back(), subject.rank.emplace(kUnbounded));
  }
  return found;
}

bool only_asks_for_more(const Node& condition) {
  const std::vector<Node>& operands = condition.operands;
  if (reduction_of(condition) == Reduction::any) return is_of_single_candidates(operands[0]);
  if (condition.kind != Node::Kind::operation || condition.text == "not")
    return condition.text != "not" && is_of_single_candidates(condition);
  if (condition.text == "and" || condition.text == "or") return std::ranges::all_of(operands, only_asks_for_more);
  if (is_of_single_candidates(condition)) return true;
  const size_t greater = condition.text.starts_with('<') ? 1 : 0;
  return (greater == 1 || condition.text.starts_with('>')) && grows_with_candidates(operands[greater]) &&
         is_of_single_candidates(operands[1 - greater]);
}

}  // namespace sluice
