// Passes on, unchanged, the candidates for which an expression holds.
#include <fmt/format.h>

#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/expressions/candidate_variables.hpp"

namespace sluice {
namespace {

class Select final : public Sifter {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("where", where_, "The condition that a candidate must meet, as in `value > 8 and dm > 20`.")
        .required()
        .changeable();
    parameters
        .add("constants", constants_,
             "Numbers that `where` uses by name, as in `{snr: 8}`, so that `--set` and `--vary` can reach each.")
        .changeable();
  }

  Description plan(const Schema& input, Checker& check) override {
    field_count_ = input.fields.size();
    variables_.emplace(input);
    if (check.clean()) check_constants(check);
    if (check.clean()) {
      check.attempt("where", [&] {
        program_ = std::make_shared<expressions::Program>(compile_condition(where_, variables_->list(), constants_));
      });
    }
    return {.fields = input.fields, .width_field = input.width_field, .is_subset = true};
  }

  void adopt(const Stage& replacement) override { program_ = static_cast<const Select&>(replacement).program_; }

  void take(const Candidate& candidate, std::span<const Number> fields, u64 settled_at) override {
    if (program_->run(variables_->of(candidate, fields)) != 1) return;
    passed_.emplace_back(candidate, settled_at);
    passed_fields_.insert(passed_fields_.end(), fields.begin(), fields.end());
  }

  void settle(u64 /*end*/, Emitter& out) override { pass_on(out); }
  void interrupt(const Break& /*cause*/, Emitter& out) override { pass_on(out); }
  // It holds nothing between blocks.
  void keep(Archive& /*state*/) override {}

 private:
  void check_constants(Checker& check) const {
    for (const Keyed<Quantity>& constant : constants_) {
      if (std::ranges::count(variables_->list(), constant.key, &expressions::Variable::name) != 0) {
        check.refuse("constants", fmt::format("the candidates have a '{}' already; choose another name", constant.key));
      } else if (!mentions(where_.root(), constant.key)) {
        check.warn("constants", fmt::format("'where' does not use the constant '{}'", constant.key));
      }
    }
  }

  void pass_on(Emitter& out) {
    const Number* fields = passed_fields_.data();
    for (const auto& [candidate, settled_at] : passed_) {
      std::copy_n(fields, field_count_,
                  out.emit(candidate.frame, candidate.cell, settled_at, candidate.rank, candidate.label));
      fields += field_count_;
    }
    passed_.clear();
    passed_fields_.clear();
  }

  expressions::Expression where_;
  expressions::Constants constants_;

  size_t field_count_ = 0;
  std::optional<expressions::CandidateVariables> variables_;
  std::shared_ptr<expressions::Program> program_;  // shared, so that adopting a replacement's allocates nothing

  // Since the last settle(), each with the frame that settled it.
  std::vector<std::pair<Candidate, u64>> passed_;
  std::vector<Number> passed_fields_;
};

const Registration<Select> kRegistration("select", "Passes on the candidates that meet a condition.");

}  // namespace
}  // namespace sluice
