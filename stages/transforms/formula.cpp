// formula: an expression of the samples of one or more streams, and of tables.
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/common/sample_input.hpp"
#include "sluice/stages/expressions/compiler.hpp"
#include "sluice/stages/expressions/sample_code.hpp"
#include "sluice/stages/expressions/sample_variables.hpp"
#include "sluice/stages/formats/number_file.hpp"
#include "sluice/stages/transforms/filter.hpp"
#include "sluice/stages/transforms/frame_overlap.hpp"

namespace sluice {
namespace {

using expressions::Op;
using expressions::Term;

// An offset and a positive factor leave the noise its shape.
void follow_formula_noise(const std::vector<Term>& terms, Noise& noise) {
  for (const Term& term : terms) {
    if (!term.is_operation()) continue;
    const Term& right = terms[term.right];
    if (right.is_table() && term.op == Op::subtract) {
      noise.then([](NoiseModel& model) { model.shift(); });
    } else if (right.is_table() && right.low == right.high && right.low > 0 &&
               (term.op == Op::multiply || term.op == Op::divide)) {
      const auto factor = static_cast<double>(term.op == Op::divide ? 1 / right.low : right.low);
      noise.then([factor](NoiseModel& model) { model.multiply(factor); });
    } else {
      return lose_track_of(noise, "the noise that this formula leaves has no known tail");
    }
  }
}

class Formula final : public Filter {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("expr", expression_, "What each sample becomes, as in `(x - ped) * gain`. `x` is the input.")
        .required();
    parameters.add("inputs", input_names_, "In place of `input`: several streams, which `expr` uses by these names.");
    parameters
        .add("tables", tables_,
             "The .npy or text files that `expr` uses by name, as in `{ped: ped.npy}`. Each is shaped as a frame, or "
             "as some of its axes.")
        .changeable();
    parameters
        .add("constants", constants_,
             "Numbers that `expr` uses by name, as in `{level: 8}`, so that `--set` and `--vary` can reach each.")
        .changeable();
    declare_dtype(parameters);
  }

  void check_keys(Checker& check) const override {
    if (check.given("inputs")) check.refuse_if_typed("input", "give 'input' or 'inputs', not both");
    if (input_names_.size() > FormulaPass::kMostInputs)
      check.refuse("inputs", fmt::format("a formula takes up to {}", FormulaPass::kMostInputs));
  }

  [[nodiscard]] std::optional<NamedInput> main_input() const override {
    return input_names_.empty() ? std::nullopt : std::optional(NamedInput{input_names_[0], "inputs"});
  }

  std::span<SideInput> side_inputs() override {
    while (sides_.size() + 1 < input_names_.size()) sides_.push_back({{input_names_[sides_.size() + 1], "inputs"}});
    return sides_;
  }

  Description plan(const StreamInfo& input, Checker& check) override {
    Description description{input};
    std::vector<StreamInfo> inputs{input};
    for (const SideInput& side : sides_) inputs.push_back(side.stream);
    if (!check.clean() || !check.attempt("inputs", [&] { meet(inputs, description); })) return description;
    for (const StreamInfo& one : inputs) {
      types_.push_back(one.type);
      parts_.emplace_back(one, description.output);
    }
    cells_ = description.output.cells();

    expressions::SampleVariables variables(description.output);
    name_variables(inputs, description.output, variables, check);
    if (check.clean()) check.attempt("expr", [&] { compile(variables, inputs, description.output, check); });
    return description;
  }

  [[nodiscard]] Preference preference() const override { return preference_; }
  bool take_steps(SampleType /*stored*/, Form /*form*/) override { return parts_[0].can_take_steps(); }
  Needs prepare(Form /*form*/, u64 /*most_frames*/) override { return {.tallies = 1, .constants = code_->constants()}; }
  void adopt(const Stage& replacement) override { code_ = static_cast<const Formula&>(replacement).code_; }

  void transform(const Work& work, std::byte* output, u32* /*fault*/) const override {
    const Window& window = work.window;
    if (window.begin == window.end) return;
    FormulaPass pass = code_->pass(work.constants);
    pass.to = {code_->output_type(), output, code_->may_clamp() ? work.tallies : nullptr};
    pass.count = (window.end - window.begin) * cells_;
    pass.inputs[0] = parts_[0].from(reader_of(work, types_[0]), window.begin - window.first);
    for (size_t input = 1; input < parts_.size(); ++input) {
      const Window& side = work.sides[input - 1];
      if (side.first > window.begin || side.first + side.frames < window.end)
        throw std::logic_error("one of a formula's inputs lacks a frame that the first has");
      pass.inputs[input] = parts_[input].from({types_[input], side.samples}, window.begin - side.first);
    }
    run_formula(work.queue, pass);
  }

  [[nodiscard]] bool is_elementwise() const override { return code_->step_count().has_value(); }
  [[nodiscard]] u32 step_count() const override { return code_->step_count().value_or(0); }
  void add_step(SampleSteps& steps, const std::byte* constants) const override { code_->add_steps(steps, constants); }

 private:
  // Leaves the output the frames and cells that all inputs have.
  void meet(const std::vector<StreamInfo>& inputs, Description& description) const {
    if (sides_.empty()) return;
    Reach& reach = description.reach;
    for (const SideInput& side : sides_) {
      if (side.stream.table || side.stream.complex)
        throw InputError(
            fmt::format("'{}' is {}, and a formula needs real samples", side.name.name, side.stream.describe()));
      if (side.stride != side.main_stride) {
        throw InputError(
            fmt::format("a frame of '{}' stands for {} of the source's, and one of '{}' for {}; inputs "
                        "must have the same frames",
                        input_names_[0], side.main_stride, side.name.name, side.stride));
      }
      reach.history = std::max(reach.history, side.starts_later);
      reach.lookahead = std::max(reach.lookahead, side.ends_sooner);
    }
    description.output.axes = common_axes(inputs, input_names_);
    u64& frames = description.output.axes[0].length;
    if (frames != kUnbounded) frames = saturating_sub(frames, reach.history + reach.lookahead);
  }

  void name_variables(const std::vector<StreamInfo>& inputs, const StreamInfo& output,
                      expressions::SampleVariables& variables, Checker& check) const {
    const auto offer = [&](const std::string& key, const std::string& name) {
      if (variables.has(name)) check.refuse(key, fmt::format("'{}' would stand for two things; rename one", name));
      if (!mentions(expression_.root(), name) && (key != "inputs" || inputs.size() > 1))
        check.warn(key, fmt::format("'expr' does not use '{}'", name));
    };
    for (u32 input = 0; input < input_names_.size(); ++input) {
      offer("inputs", input_names_[input]);
      variables.add_input(input_names_[input], input, inputs[input]);
    }
    if (inputs.size() == 1) variables.add_input("x", 0, inputs[0]);
    std::vector<StreamInfo> frames{output};
    frames.insert(frames.end(), inputs.begin(), inputs.end());
    for (const Keyed<std::filesystem::path>& table : tables_) {
      offer("tables", table.key);
      check.reads("tables", table.value);
      try {
        NumberFile file(table.value, FrameTable::kMostCells);
        variables.add_table(table.key, FrameTable::fitted(file.shape, std::move(file.numbers), frames), file.is_whole);
      } catch (const InputError& error) {
        check.refuse("tables", InputError(table.origin, fmt::format("'{}': {}", table.key, error.what())));
      }
    }
    for (const Keyed<Quantity>& constant : constants_) offer("constants", constant.key);
  }

  void compile(const expressions::SampleVariables& variables, const std::vector<StreamInfo>& inputs, StreamInfo& output,
               Checker& check) {
    const std::vector<Term> terms = variables.terms_of(expression_, constants_);
    code_ = std::make_shared<const expressions::SampleCode>(terms, types_, output.frame_shape(), dtype());
    const bool is_whole = !is_float(code_->output_type());
    output.type = plan_types(is_whole ? std::optional<u64>(64) : std::nullopt, code_->output_type(), check);
    if (std::ranges::any_of(terms, expressions::is_transcendental, &Term::op)) preference_ = Preference::per_device;

    const auto has_own_scale = [&](const StreamInfo& one) {
      return one.scale && output.scale &&
             (one.scale->factor != output.scale->factor || one.scale->unit != output.scale->unit);
    };
    for (const StreamInfo& one : inputs) output.scale = output.scale ? output.scale : one.scale;
    if (terms.back().degree != 1 || std::ranges::any_of(inputs, has_own_scale)) output.scale.reset();
    if (terms.back().degree != 1) output.metadata.erase("samples");
    if (inputs.size() > 1 || terms.back().is_table()) {
      lose_track_of(output.noise, "the noise that this formula leaves has no known tail");
    } else {
      follow_formula_noise(terms, output.noise);
    }
  }

  expressions::Expression expression_;
  OneOrMore<std::string> input_names_;
  KeyedList<std::filesystem::path> tables_;
  expressions::Constants constants_;

  std::vector<SideInput> sides_;
  std::vector<SampleType> types_;  // of each input
  std::vector<InputPart> parts_;
  u64 cells_ = 1;
  std::shared_ptr<const expressions::SampleCode> code_;  // shared, so that adopting a replacement's allocates nothing
  Preference preference_ = Preference::none;
};

const Registration<Formula> kRegistration("formula",
                                          "Works out an expression for each sample, from streams and tables.");

}  // namespace
}  // namespace sluice
