#include "sluice/stages/expressions/sample_variables.hpp"

#include <fmt/format.h>

#include "sluice/stages/common/candidate_numbers.hpp"
#include "sluice/stages/expressions/candidate_variables.hpp"

namespace sluice::expressions {

SampleVariables::SampleVariables(const StreamInfo& output) {
  for (size_t place = 0; place < output.axes.size(); ++place) add_axis(output, place);
  of_axes_ = variables_.size();
}

void SampleVariables::add(Variable variable, std::function<Term()> term) {
  variables_.insert(variables_.begin(), std::move(variable));
  terms_.insert(terms_.begin(), std::move(term));
}

void SampleVariables::add_axis(const StreamInfo& output, size_t place) {
  const Axis& axis = output.axes[place];
  const auto tabulate = [axis, place, rank = output.axes.size() - 1](bool as_index) {
    if (axis.length > FrameTable::kMostCells)
      throw InputError(fmt::format("only an axis of up to {} positions can be named", FrameTable::kMostCells));
    FrameTable::Shape shape(rank, 1);
    shape[place - 1] = axis.length;
    std::vector<Exact> numbers;
    for (u64 index = axis.first_index; index < axis.first_index + axis.length; ++index)
      numbers.push_back(as_index ? static_cast<Exact>(index) : coordinate_as_written(*axis.coordinate, index));
    return Term::of_table({std::move(shape), std::move(numbers)}, as_index);
  };
  Variable index{"index." + axis.name, Type::integer};
  Variable coordinate = coordinate_variable(axis);
  if (place == 0) index.refusal = coordinate.refusal = "a formula is the same in every frame, so it cannot use time";
  add(std::move(index), [tabulate] { return tabulate(/*as_index=*/true); });
  for (const char* prefix : {"coord.", ""}) {
    coordinate.name = prefix + axis.name;
    add(coordinate, [tabulate] { return tabulate(/*as_index=*/false); });
  }
}

void SampleVariables::add_input(const std::string& name, u32 number, const StreamInfo& stream) {
  add({name, is_float(stream.type) ? Type::real : Type::integer,
       [scale = stream.scale](const Quantity& typed) { return StreamInfo{.scale = scale}.counts_in(typed); }},
      [term = Term::of_input(number, stream.type)] { return term; });
}

void SampleVariables::add_table(const std::string& name, FrameTable table, bool is_whole) {
  add({.name = name, .type = is_whole ? Type::integer : Type::real, .is_plain = true},
      [term = Term::of_table(std::move(table), is_whole)] { return term; });
}

bool SampleVariables::has(const std::string& name) const {
  return std::ranges::count(std::span(variables_).first(variables_.size() - of_axes_), name, &Variable::name) != 0;
}

std::vector<Term> SampleVariables::terms_of(const Expression& expression, const Constants& constants) const {
  return expressions::terms_of(compile_formula(expression, variables_, constants),
                               [&](u32 variable) { return terms_[variable](); });
}

}  // namespace sluice::expressions
