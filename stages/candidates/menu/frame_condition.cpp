#include "sluice/stages/candidates/menu/frame_condition.hpp"

#include <fmt/format.h>

namespace sluice {
namespace {

using expressions::Exact;
using expressions::Node;
using expressions::Type;

// The time that a frame takes grows as the number of its candidates to this power.
constexpr size_t kMostRolesAtOnce = 4;
constexpr Exact kNoValue = std::numeric_limits<Exact>::quiet_NaN();

bool has_role(const std::vector<size_t>& roles, size_t role) {
  return std::ranges::count(roles, role) != 0;
}

Exact reduced(Reduction reduction, Exact total, Exact term) {
  switch (reduction) {
    case Reduction::any:
    case Reduction::max: return std::max(total, term);
    case Reduction::all:
    case Reduction::min: return std::min(total, term);
    default: return total + term;
  }
}

}  // namespace

FrameCondition::FrameCondition(const TypedWhere& typed, const std::vector<Subject>& subjects,
                               const std::vector<Feed>& feeds) {
  for (const Subject& subject : subjects) add_role(subject, feeds);
  for (const Keyed<Quantity>& constant : typed.constants) {
    if (std::ranges::count(variables_, constant.key, &expressions::Variable::name) != 0)
      throw InputError(fmt::format("the candidates have a '{}' already; give the constant another name", constant.key));
  }
  add_scope(Reduction::any, typed.expression->root(), nullptr, typed, {});
}

void FrameCondition::add_role(const Subject& subject, const std::vector<Feed>& feeds) {
  const auto feed = std::ranges::find(feeds, subject.stage, [](const Feed& one) { return one.schema.stage; });
  const Role& role = roles_.emplace_back(Role{subject, static_cast<size_t>(feed - feeds.begin()),
                                              expressions::CandidateVariables(feed->schema), subject.rank.value_or(0)});
  size_t number = 0;
  for (expressions::Variable variable : role.variables.list()) {
    if (std::ranges::count(std::array{"event", "timestamp", "restarts", "mjd"}, variable.name) != 0)
      variable.refusal = fmt::format("a menu cannot test '{}'; put a select stage before it", variable.name);
    variable.name.insert(0, subject.prefix);
    variables_.push_back(std::move(variable));
    meanings_.push_back({roles_.size() - 1, number++});
  }
}

// Finds those that the node names outside any reduction, and that are not fixed by their rank.
void FrameCondition::find_roles(const Node& node, const Node* parent, Roles& roles) const {
  const auto named =
      std::ranges::find(roles_, prefix_in(node, parent), [](const Role& one) { return one.subject.prefix; });
  if (named != roles_.end() && !named->subject.rank) {
    // A name with no prefix may be a constant, or a word that a field is compared with.
    const bool is_field = std::ranges::count(variables_, node.text, &expressions::Variable::name) != 0;
    const auto role = static_cast<size_t>(named - roles_.begin());
    if ((is_field || !named->subject.prefix.empty()) && !has_role(roles, role)) roles.push_back(role);
  }
  if (reduction_of(node)) return;
  for (const Node& operand : node.operands) find_roles(operand, &node, roles);
}

// `bound` has the roles that the scopes around range over. `call` is null for the whole expression.
size_t FrameCondition::add_scope(Reduction reduction, Node body, const Node* call, const TypedWhere& typed,
                                 Roles bound) {
  Roles named;
  find_roles(body, call, named);
  Roles ranged;
  Roles given;
  for (const size_t role : named) (has_role(bound, role) ? given : ranged).push_back(role);
  // As in `jets.value > sum(jets.value) / 2`, it has no others to range over.
  if (ranged.empty()) std::swap(ranged, given);
  bound.insert(bound.end(), ranged.begin(), ranged.end());
  if (bound.size() > kMostRolesAtOnce)
    typed.expression->refuse(body.at, fmt::format("this combines over {} candidates at once", kMostRolesAtOnce));

  if (reduction == Reduction::count && body.kind == Node::Kind::name && body.text.find('.') == std::string::npos)
    body = {Node::Kind::truth, "true", body.at, {}, {1}};
  replace_reductions(body, typed, bound, given);
  std::erase_if(given, [&](size_t role) { return has_role(ranged, role); });
  const expressions::Expression part = typed.expression->with_root(std::move(body));
  expressions::Variable result;
  const bool takes_truths = reduction <= Reduction::count;
  expressions::Program program = takes_truths ? compile_condition(part, variables_, typed.constants)
                                              : compile_number(part, variables_, typed.constants, result);
  if (call != nullptr && ranged.empty())
    part.refuse(call->at, fmt::format("{0} needs a stage's candidates to range over, as in {0}(jets.value{1})",
                                      call->text, takes_truths ? " > 5" : ""));
  if (takes_truths) result.type = reduction == Reduction::count ? Type::integer : Type::truth;
  if (reduction == Reduction::mean) result.type = Type::real;
  if (!takes_truths && result.type == Type::truth) result.type = Type::integer;
  scopes_.push_back({reduction, std::move(program), result.type == Type::real, ranged, given, named});
  if (call != nullptr) result.name = fmt::format("{}(...) at column {}", call->text, call->at + 1);
  variables_.push_back(std::move(result));
  meanings_.push_back({std::nullopt, scopes_.size() - 1});
  return scopes_.size() - 1;
}

void FrameCondition::replace_reductions(Node& node, const TypedWhere& typed, const Roles& bound, Roles& given) {
  const std::optional<Reduction> reduction = reduction_of(node);
  if (!reduction) {
    for (Node& operand : node.operands) replace_reductions(operand, typed, bound, given);
    return;
  }
  if (node.operands.size() != 1) {
    typed.expression->refuse(
        node.at,
        fmt::format("{} takes one argument; where(CONDITION, VALUE, 0) leaves candidates out of a sum", node.text));
  }
  const Roles& needed = scopes_[add_scope(*reduction, node.operands[0], &node, typed, bound)].given;
  given.insert(given.end(), needed.begin(), needed.end());
  node = {Node::Kind::name, variables_.back().name, node.at};
}

bool FrameCondition::holds(std::span<const FrameCandidates> candidates) {
  candidates_ = candidates;
  for (Scope& scope : scopes_) scope.known.reset();
  return value_of(scopes_.back()) == 1;
}

Exact FrameCondition::value_of(Scope& scope) {
  if (scope.known) return *scope.known;
  Total total;
  try_candidates(scope, 0, total);
  if (scope.reduction == Reduction::mean) total.value /= static_cast<Exact>(total.terms);
  if (total.terms == 0 && scope.reduction == Reduction::all) total.value = 1;
  if (total.terms == 0 && scope.reduction >= Reduction::min) total.value = kNoValue;
  if (scope.is_real) total.value = static_cast<double>(total.value);
  if (scope.given.empty()) scope.known = total.value;
  return total.value;
}

void FrameCondition::try_candidates(Scope& scope, size_t depth, Total& total) {
  if (depth == scope.ranged.size()) {
    const Exact term = scope.program.run([this](u32 variable, u32 flag) { return load(variable, flag); });
    if (!std::isnan(term)) total.value = total.terms++ == 0 ? term : reduced(scope.reduction, total.value, term);
    return;
  }
  Role& role = roles_[scope.ranged[depth]];
  const auto is_taken = [&](size_t other) {
    const bool has_chosen =
        std::find(scope.ranged.begin() + static_cast<i64>(depth), scope.ranged.end(), other) == scope.ranged.end();
    return has_chosen && roles_[other].feed == role.feed && roles_[other].chosen == role.chosen;
  };
  const size_t before = role.chosen;
  bool tried = false;
  for (role.chosen = 0; role.chosen < candidates_[role.feed].size(); ++role.chosen) {
    if (std::ranges::any_of(scope.apart, is_taken)) continue;
    try_candidates(scope, depth + 1, total);
    tried = true;
    if (scope.reduction == Reduction::any && total.value == 1) break;
  }
  // With no candidate for a role, the rest of the whole expression may still hold.
  if (!tried && &scope == &scopes_.back()) try_candidates(scope, depth + 1, total);
  role.chosen = before;
}

Exact FrameCondition::load(u32 variable, u32 flag) {
  const Meaning& meaning = meanings_[variable];
  if (!meaning.role) return value_of(scopes_[meaning.number]);
  const Role& role = roles_[*meaning.role];
  const FrameCandidates& own = candidates_[role.feed];
  if (role.chosen >= own.size()) return kNoValue;
  return role.variables.of(own.at(role.chosen), own.fields_at(role.chosen))(static_cast<u32>(meaning.number), flag);
}

}  // namespace sluice
