#include <fmt/format.h>

#include <sluice/pipeline/registry.hpp>
#include <sluice/pipeline/span_search.hpp>

#include "evaluation.hpp"
#include "files/parameter_file.hpp"

namespace sluice::milkyway {

constexpr auto enum_names(Edition /*tag*/) {
  return std::array<std::string_view, 2>{"2011", "current"};
}
constexpr auto enum_names(Precision /*tag*/) {
  return std::array<std::string_view, 3>{"single", "compensated", "double"};
}

namespace {

std::vector<Field> likelihood_fields(u64 streams) {
  std::vector<Field> fields;
  const auto add = [&](const char* name) { fields.push_back({name, true}); };
  const auto add_list = [&](const char* name) {
    fields.insert(fields.end(), streams, {.name = name, .is_real = true, .is_item = true});
  };
  add("search_likelihood");
  add("background_integral");
  add_list("stream_integral");
  add("background_likelihood");
  add_list("stream_only_likelihood");
  add_list("stream_star_count");
  fields.push_back({.name = "problem", .choices = {kProblemTexts.begin(), kProblemTexts.end()}, .is_optional = true});
  return fields;
}

class StreamLikelihood final : public SpanSearch {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("stars", stars_path_,
                   "The star catalogue, which may be gzipped. It is required, unless the parameter file names one.");
    parameters.add("parameters", parameters_path_,
                   "The parameter file that gives the wedge, the grid and all else that trials share. By default the "
                   "input, if it is one.");
    parameters.add("edition", model_.edition, "The edition of the model.");
    parameters.add("modfit", model_.modfit, "Whether the spread of brightness is the skewed one.");
    parameters.add("broken_power_law", model_.broken_power_law, "Whether that takes the place of halo and disc.");
    parameters.add("precision", precision_, "The arithmetic of the integrals. Stars are always scored in double.");
  }

  void check_keys(Checker& check) const override {
    if (model_.edition == Edition::current) return;
    if (model_.modfit) check.refuse("modfit", "the 2011 edition has no such kernel");
    if (model_.broken_power_law) check.refuse("broken_power_law", "the 2011 edition has no such background");
  }

  [[nodiscard]] bool uses_crew() const override { return true; }
  [[nodiscard]] Preference preference() const override { return Preference::per_device; }

  Description plan(const StreamInfo& input, Checker& check) override {
    frames_ = {input.type, input.cells()};
    const std::optional<u64> streams = Trial::streams_in_frame(input.cells());
    const bool suits = input.axes.size() == 2 && streams && *streams <= kMostStreams;
    if (!suits) {
      check.refuse("type", fmt::format("a frame must be one trial: 2 or 3 values for the background, then 6 for each "
                                       "of up to {} streams, so a lone trial has the shape (1, n). The input is {}",
                                       kMostStreams, input.describe()));
    }
    if (!check.faulty("parameters") && check.attempt("parameters", [&] { read_survey(input, check); })) {
      check_edition(input, check);
      if (!check.faulty("stars")) check.attempt("stars", [&] { read_catalogue(check); });
    }
    return {.fields = likelihood_fields(suits ? *streams : 0), .reach = reach_of(1), .axes = {input.axes[0]}};
  }

  Needs prepare(Form form, u64 /*most_frames*/) override {
    tables_.emplace(model_, catalogue_, precision_);
    evaluation_.emplace(model_, *tables_, frames_, form != Form::cpu);
    return {.scratch_bytes = evaluation_->scratch_bytes(),
            .constants = tables_->bytes(),
            .piece_bytes = evaluation_->page_bytes()};
  }

  void open(const Window& /*span*/) override { evaluation_->restart(); }
  [[nodiscard]] bool finished() const override { return evaluation_->finished(); }
  void start_step(const Work& work, std::span<std::byte> page) override { evaluation_->start_step(work, page); }
  void end_step(std::span<const std::byte> page) override { evaluation_->end_step(page); }
  [[nodiscard]] double share_done() const override { return evaluation_->share_done(); }
  void keep_progress(Archive& state) override { state(*evaluation_); }

  void close(const Window& span, Emitter& out) override {
    if (!finished()) return;
    const Outcome outcome = evaluation_->outcome();
    Number* fields = out.emit(span.begin, 0, span.begin, 0, out.label_of(span.begin));
    *fields++ = number(outcome.search_likelihood);
    for (const auto* values : {&outcome.integrals, &outcome.likelihoods, &outcome.star_counts})
      fields = std::ranges::transform(*values, fields, number<double>).out;
    *fields = number(outcome.problem ? static_cast<int>(*outcome.problem) : -1);
    failed_trials_ += outcome.problem ? 1 : 0;
  }

  void keep(Archive& state) override { state(failed_trials_); }

  [[nodiscard]] std::map<std::string, double> figures(std::span<const u64> /*tallies*/) const override {
    double points = 0;
    for (const auto& [magnitude, mu, nu] : model_.survey.areas)
      points += static_cast<double>(magnitude.steps * mu.steps * nu.steps * model_.survey.convolve);
    std::map<std::string, double> figures{{"points", points}, {"stars", catalogue_.size()}};
    if (failed_trials_ != 0) figures["failed_trials"] = static_cast<double>(failed_trials_);
    return figures;
  }

  [[nodiscard]] std::map<std::string, bool> flags() const override { return {{"problems", failed_trials_ != 0}}; }

 private:
  void read_survey(const StreamInfo& input, Checker& check) {
    std::filesystem::path named_stars;
    if (!parameters_path_.empty()) {
      check.reads("parameters", parameters_path_);
      const ParameterFile file = read_parameter_file(parameters_path_);
      model_.survey = file.survey;
      frames_.unfitted_epsilon = file.trial.epsilon;
      named_stars = file.stars;
    } else if (input.metadata.contains(kSurveyKey)) {
      model_.survey = parse_survey(input.metadata.at(kSurveyKey));
      if (input.metadata.contains(kStarsKey)) named_stars = input.metadata.at(kStarsKey);
    } else {
      throw InputError("the input is not a parameter file, so name one here for the wedge and the grid");
    }
    if (stars_path_.empty()) stars_path_ = named_stars;
  }

  // A parameter file does not say which edition it is for, so only here can it be found wanting.
  void check_edition(const StreamInfo& input, Checker& check) const {
    if (model_.edition == Edition::of_2011 && model_.survey.has_auxiliary_profile)
      check.refuse("edition", "the 2011 edition's auxiliary profile is not supported; aux_bg_profile must be 0");
    if (!model_.has_disc() && model_.survey.quadratic != std::array<double, 3>{})
      check.warn(model_.broken_power_law ? "broken_power_law" : "edition", "with it, a, b and c have no effect");
    if (!input.metadata.contains(kBackgroundKey)) return;
    check.attempt("edition", [&] {
      const Trial trial = parse_background(input.metadata.at(kBackgroundKey));
      if (model_.edition == Edition::current && !trial.epsilon)
        throw InputError("the current edition needs the background's epsilon, which the input lacks; is it for 2011?");
      if (const std::optional<Problem> problem = trial.problem(model_.edition)) {
        throw InputError(fmt::format("{} in the input, which the {} edition does not allow",
                                     kProblemTexts.at(static_cast<size_t>(*problem)), enum_name(model_.edition)));
      }
    });
  }

  void read_catalogue(Checker& check) {
    constexpr double kEndOfModfit = 80;
    if (stars_path_.empty()) throw InputError("name the star catalogue, as in --set model.stars=stars-11.txt");
    check.reads("stars", stars_path_);
    catalogue_ = read_star_file(stars_path_);
    double farthest = std::ranges::max(catalogue_, {}, &CatalogueStar::distance).distance;
    for (const Area& area : model_.survey.areas) farthest = std::max(farthest, distance_of(area.magnitude.max));
    if (model_.modfit && farthest >= kEndOfModfit) {
      check.refuse("modfit", fmt::format("its completeness is fitted to {} kpc, and the stars or the grid reach "
                                         "{:.4g}. Leave out the farther stars and lower r_max, or set it to false",
                                         kEndOfModfit, farthest));
    }
  }

  std::filesystem::path stars_path_;
  std::filesystem::path parameters_path_;
  Model model_;
  Precision precision_ = Precision::full;

  Evaluation::Frames frames_;
  std::vector<CatalogueStar> catalogue_;
  std::optional<Tables> tables_;
  std::optional<Evaluation> evaluation_;
  u64 failed_trials_ = 0;
};

const Registration<StreamLikelihood> kStageRegistration(
    "stream_likelihood",
    "MilkyWay@home's likelihood of a star catalogue, for each frame's trial model of the halo and its tidal streams.");

}  // namespace
}  // namespace sluice::milkyway
