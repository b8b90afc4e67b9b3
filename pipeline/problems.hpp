// The field in which a stage says why a trial failed.
#pragma once

#include "sluice/pipeline/candidate.hpp"

namespace sluice {

// A stage that scores trials says in an optional field `problem` why one failed. That one's other fields mean nothing.
class ProblemField {
 public:
  ProblemField() = default;
  explicit ProblemField(const std::vector<Field>& fields) {
    const auto found = std::ranges::find(fields, "problem", &Field::name);
    if (found == fields.end() || !found->is_optional || found->choices.empty()) return;
    place_ = found - fields.begin();
    texts_ = found->choices;
  }

  [[nodiscard]] bool exists() const { return !texts_.empty(); }
  [[nodiscard]] bool is_set_in(std::span<const Number> values) const { return exists() && values[place_].integer >= 0; }
  [[nodiscard]] const std::string& text_in(std::span<const Number> values) const {
    return texts_.at(static_cast<size_t>(values[place_].integer));
  }

 private:
  size_t place_ = 0;
  std::vector<std::string> texts_;
};

}  // namespace sluice
