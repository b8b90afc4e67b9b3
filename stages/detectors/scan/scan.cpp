#include <fmt/format.h>

#include <iterator>
#include <sstream>

#include "sluice/pipeline/registry.hpp"
#include "sluice/pipeline/span_search.hpp"
#include "sluice/stages/common/streams.hpp"
#include "sluice/stages/detectors/scan/scanner.hpp"
#include "sluice/stages/io/json_quoted.hpp"

namespace sluice {
namespace {

constexpr u32 kZoneSizeBits = 32;  // `members` holds a centre, and in these bits the sites of its zone

// A period is written as its date, where the input lists one for each frame.
Field period_field(const char* name, const std::string& listed) {
  if (listed.empty()) return {name};
  std::istringstream words(listed);
  return {.name = name,
          .as_json = [days = std::vector<std::string>(std::istream_iterator<std::string>(words), {})](i128 period) {
            const std::string& day = days.at(static_cast<size_t>(period));
            return parse_quantity(day) && day.find('-', 1) == std::string::npos ? day : json_quoted(day);
          }};
}

std::vector<Field> cluster_fields(const std::shared_ptr<const Geography>& geography, const StreamInfo& input) {
  const auto members = [geography](i128 zone) {
    std::vector<std::string> names;
    for (const u32 site : geography->zone(static_cast<u32>(zone >> kZoneSizeBits), static_cast<u32>(zone)))
      names.push_back(geography->name_of_site(site));
    return fmt::format("[{}]", fmt::join(names, ","));
  };
  const auto centre = [geography](i128 own) { return geography->name_of_centre(static_cast<u32>(own)); };
  std::vector<Field> fields{{"value", true},
                            {"rank"},
                            {.name = "centre", .as_json = centre},
                            {"radius", true},
                            period_field("start", metadata_of(input, "first_days")),
                            period_field("end", metadata_of(input, "last_days")),
                            {"observed"},
                            {"expected", true},
                            {"llr", true}};
  for (const char* name : {"relative_risk", "p_value", "p_gumbel", "recurrence"})
    fields.push_back({.name = name, .is_real = true, .is_optional = true});
  fields.push_back({.name = "members", .as_json = members});
  return fields;
}

class Scan final : public SpanSearch {
 public:
  void declare(Parameters& parameters) override { settings_.declare(parameters); }

  [[nodiscard]] bool uses_crew() const override { return true; }
  [[nodiscard]] Preference preference() const override { return Preference::heavy; }
  [[nodiscard]] bool slides() const override { return settings_.slides; }

  Description plan(const StreamInfo& input, Checker& check) override {
    if (metadata_of(input, kLostFrames) == "filled") {
      check.refuse("type",
                   "under on_gap: mask, integrate fills in for lost frames, and its estimates are no counts; give it "
                   "fill: false, which leaves those sums out of the study");
    }
    settings_.complete(input, check);
    if (check.clean()) find_places(input, check);
    std::vector<Axis> axes = settings_.place_axes;
    axes.insert(axes.begin(), input.axes[0]);
    const u64 frames = check.clean() ? settings_.frames : 1;
    return {cluster_fields(geography_, input), slides() ? sliding_reach_of(frames) : reach_of(frames), axes};
  }

  Needs prepare(Form form, u64 /*most_frames*/) override {
    scanner_ = std::make_unique<Scanner>(settings_, *geography_, form != Form::cpu);
    return scanner_->needs();
  }

  void adopt(const Stage& replacement) override {
    settings_.p_below = static_cast<const Scan&>(replacement).settings_.p_below;
  }

  void open(const Window& span) override { scanner_->open(span.first); }
  [[nodiscard]] bool finished() const override { return scanner_->finished(); }
  void start_step(const Work& work, std::span<std::byte> page) override { scanner_->start_step(work, page); }
  [[nodiscard]] double share_done() const override { return scanner_->share_done(); }
  void keep_progress(Archive& state) override { scanner_->keep(state); }
  void end_step(std::span<const std::byte> page) override { scanner_->end_step(page); }

  void close(const Window& span, Emitter& out) override {
    if (!finished()) return;
    ++studies_;
    cases_left_out_ += scanner_->study().cases_left_out;
    const NullMaxima null(scanner_->maxima());
    u32 rank = 0;
    for (const Offer& cluster : choose_clusters(settings_, *geography_, scanner_->offers(), null))
      report(cluster, ++rank, null, span, out);
  }

  void keep(Archive& state) override { state(studies_, cases_left_out_); }

  [[nodiscard]] std::map<std::string, double> figures(std::span<const u64> /*tallies*/) const override {
    std::map<std::string, double> figures{{"centres", geography_->centres}, {"time_windows", settings_.runs.size()}};
    if (studies_ != 0) figures["studies"] = static_cast<double>(studies_);
    if (cases_left_out_ != 0) figures["cases_without_baseline"] = static_cast<double>(cases_left_out_);
    return figures;
  }

 private:
  void find_places(const StreamInfo& input, Checker& check) {
    if (check.given("locations")) check.reads("locations", settings_.locations_file);
    if (check.given("centres")) check.reads("centres", settings_.centres_file);
    if (check.given("locations") || input.metadata.contains("location_list")) {
      check.attempt("locations", [&] { geography_ = listed_geography(settings_, input); });
      return;
    }
    for (const char* key : {"centres", "coordinates"}) check.refuse_if_typed(key, "it needs `locations`");
    check.attempt("type", [&] { geography_ = grid_geography(settings_); });
  }

  void report(const Offer& cluster, u32 rank, const NullMaxima& null, const Window& span, Emitter& out) const {
    const BestZone& zone = cluster.zone;
    const Scorer& scorer = scanner_->study().scorer;
    const std::vector<u32> sites = geography_->zone(cluster.centre, zone.sites);
    const double expected = scorer.expected(zone.baseline);
    const double risk = zone.cases / expected * scorer.expected(scorer.all_baseline - zone.baseline) /
                        static_cast<double>(scorer.all_cases - zone.cases);
    const double p_value = null.p_value(zone.score);
    const u64 first_period = settings_.periods == settings_.frames ? span.first : 0;
    const u64 frame = span.end - 1;
    std::ranges::copy(
        std::initializer_list<Number>{number(zone.score), number(rank), number(cluster.centre),
                                      number(geography_->distance(cluster.centre, sites.back())),
                                      number(first_period + settings_.first_period_of(cluster.run.begin)),
                                      number(first_period + settings_.first_period_of(cluster.run.end) - 1),
                                      number(zone.cases), number(expected), number(zone.score),
                                      number(settings_.model == ScanModel::permutation ? NAN : risk), number(p_value),
                                      number(null.gumbel_p_value(zone.score)),
                                      number(settings_.analysis == ScanAnalysis::prospective ? 1 / p_value : NAN),
                                      number((u64{cluster.centre} << kZoneSizeBits) | zone.sites)},
        out.emit(frame, geography_->place_of(sites[0]), span.first + span.frames - 1, rank, out.label_of(frame)));
  }

  ScanSettings settings_;
  std::shared_ptr<const Geography> geography_;
  std::unique_ptr<Scanner> scanner_;
  u64 studies_ = 0;
  u64 cases_left_out_ = 0;
};

const Registration<Scan> kRegistration(
    "scan", "Kulldorff's scan statistic: the circles and runs of time with an excess of counts, and their p-values.");

}  // namespace
}  // namespace sluice
