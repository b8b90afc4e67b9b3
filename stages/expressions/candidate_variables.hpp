// What an expression may ask of a candidate: all that is written of it, under the names that it is written with.
#pragma once

#include "sluice/pipeline/candidate.hpp"
#include "sluice/stages/expressions/compiler.hpp"

namespace sluice::expressions {

// Gives a number that was typed with a unit in the terms of this field, or throws an InputError.
Exact in_terms_of_field(const Schema& schema, size_t field, const Quantity& number);

// The axis's coordinate, which is refused if it has none.
Variable coordinate_variable(const Axis& axis);

class CandidateVariables {
 public:
  explicit CandidateVariables(const Schema& schema);

  [[nodiscard]] std::span<const Variable> list() const { return variables_; }

  // The loads of a Program that was compiled against list(). `fields` are the candidate's own.
  [[nodiscard]] auto of(const Candidate& candidate, std::span<const Number> fields) const {
    return [this, &candidate, fields](u32 variable, u32 flag) { return readers_[variable]({candidate, fields, flag}); };
  }

 private:
  struct Request {
    const Candidate& candidate;
    std::span<const Number> fields;
    u32 flag;
  };
  using Read = std::function<Exact(const Request&)>;

  void add(Variable variable, Read read);
  void add_fields(const Schema& schema);
  void add_axis(const Schema& schema, size_t place);
  void add_labels(const Schema& schema);

  std::vector<Variable> variables_;
  std::vector<Read> readers_;
};

}  // namespace sluice::expressions
