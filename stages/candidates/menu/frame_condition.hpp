// A menu's `where`: an expression over all of a frame's candidates, with sums, counts and pairs.
#pragma once

#include <deque>

#include "sluice/pipeline/combiner.hpp"
#include "sluice/stages/candidates/menu/frame_candidates.hpp"
#include "sluice/stages/candidates/menu/frame_names.hpp"
#include "sluice/stages/expressions/candidate_variables.hpp"

namespace sluice {

// Each reduction is a program of its own, which runs once for each choice of candidates for the subjects that it
// ranges over, and is a variable to the program around it. The whole expression is an `any` over the subjects that no
// reduction ranges over.
class FrameCondition {
 public:
  // Every subject's stage is a feed. Throws an InputError.
  FrameCondition(const TypedWhere& typed, const std::vector<Subject>& subjects, const std::vector<Feed>& feeds);

  [[nodiscard]] bool reads(size_t feed) const { return std::ranges::count(roles_, feed, &Role::feed) != 0; }

  // `candidates` has those of each feed, ranked.
  bool holds(std::span<const FrameCandidates> candidates);

 private:
  using Exact = expressions::Exact;
  using Roles = std::vector<size_t>;

  struct Role {
    Subject subject;
    size_t feed;
    expressions::CandidateVariables variables;
    size_t chosen;  // the rank of its candidate, which may not exist
  };

  struct Scope {
    Reduction reduction;
    expressions::Program program;
    bool is_real;
    Roles ranged;                  // those for which it tries every candidate
    Roles given;                   // those that it, or a scope within it, takes from the scopes around
    Roles apart;                   // those that it names itself, which never stand for one candidate
    std::optional<Exact> known{};  // its value in this frame, if it is given no role
  };

  // What one of `variables_` stands for.
  struct Meaning {
    std::optional<size_t> role;
    size_t number;  // among that role's variables, or else of a scope
  };

  struct Total {
    Exact value = 0;
    u64 terms = 0;
  };

  void add_role(const Subject& subject, const std::vector<Feed>& feeds);
  void find_roles(const expressions::Node& node, const expressions::Node* parent, Roles& roles) const;
  size_t add_scope(Reduction reduction, expressions::Node body, const expressions::Node* call, const TypedWhere& typed,
                   Roles bound);
  void replace_reductions(expressions::Node& node, const TypedWhere& typed, const Roles& bound, Roles& given);

  Exact value_of(Scope& scope);
  void try_candidates(Scope& scope, size_t depth, Total& total);
  Exact load(u32 variable, u32 flag);

  std::vector<Role> roles_;
  std::deque<Scope> scopes_;  // the whole expression's is the last
  std::vector<expressions::Variable> variables_;
  std::vector<Meaning> meanings_;
  std::span<const FrameCandidates> candidates_;
};

}  // namespace sluice
