#include <fmt/format.h>

#include <regex>

#include "sluice/pipeline/archive.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/sinks/dump/folder.hpp"
#include "sluice/stages/sinks/table_sink.hpp"
#include "sluice/stages/sinks/voevent.hpp"

namespace sluice {
namespace {

// Reads what an alert says from one stage's candidates.
class AlertColumns {
 public:
  // Throws an InputError if they are no bursts, or have no dates.
  explicit AlertColumns(const Schema& schema)
      : schema_(schema), annotator_(schema), dm_(schema, "dm"), snr_(schema, "value"), width_(schema, "width_s") {
    if (!dm_.exists()) dm_axis_.emplace(schema, "dm");
    const std::optional<Calendar> calendar = Calendar::of(schema);
    if (!calendar) throw InputError("they have no dates; 'source.start_mjd' gives them some");
    frame_seconds_ = calendar->seconds.step;
  }

  [[nodiscard]] AlertedBurst of(const Candidate& burst, std::span<const Number> fields) const {
    return {annotator_.of(burst, fields), dm_axis_ ? dm_axis_->of(burst) : dm_.of(fields, 0.0), snr_.of(fields, 0.0),
            width_.of(fields, static_cast<double>(schema_.width_of(fields)) * frame_seconds_)};
  }

 private:
  Schema schema_;
  Annotator annotator_;
  FieldColumn dm_;
  FieldColumn snr_;
  FieldColumn width_;
  std::optional<AxisColumn> dm_axis_;
  double frame_seconds_ = 0;
};

// A bucket of tokens that fills with the data's time, so that a replay gives the same alerts.
struct AlertAllowance {
  double tokens = 0;
  std::optional<long double> latest_mjd;

  bool take(long double mjd, double hertz, double most) {
    const long double seconds = latest_mjd ? std::max(mjd - *latest_mjd, 0.0L) * kSecondsPerDay : INFINITY;
    tokens = std::min(most, tokens + (static_cast<double>(seconds) * hertz));
    // An observation may be dated before the last, and must not wait for that date.
    latest_mjd = latest_mjd && *latest_mjd - mjd < 1 / hertz / kSecondsPerDay ? std::max(mjd, *latest_mjd) : mjd;
    if (tokens < 1) return false;
    tokens -= 1;
    return true;
  }
};

class VoeventSink final : public Sink {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("folder", path_, "Where the files go. It is created if need be.").required();
    parameters.add("on", on_, "The stages whose candidates are announced. By default all that publish.");
    parameters.add("max_rate", max_rate_, "The most alerts in the long run, by the data's time. The rest are counted.");
    parameters.add("at_once", at_once_, "The alerts that may go in quick succession, after a quiet time.").at_least(1);
    parameters.add("role", sender_.role,
                   "`observation` tells receivers that a burst is real, and may move telescopes.");
    parameters.add("ivorn", sender_.ivorn, "Who sends them, as `ivo://institute/instrument`.");
    parameters.add("contact_name", sender_.contact_name, "Whom to ask about an alert.");
    parameters.add("contact_email", sender_.contact_email, "Their address.");
    parameters.add("beam_radius", sender_.beam_radius, "The error of a position, in degrees. By default the whole sky.")
        .between(0, 180);
  }

  void plan(Checker& check) override {
    if (!std::regex_match(sender_.ivorn.substr(0, 256), std::regex(R"(ivo://[\w.~-]{3,}(/[\w.~-]+)+)")) ||
        sender_.ivorn.size() > 256)
      check.refuse("ivorn", "it must be like ivo://institute/instrument, in ASCII letters, digits and . _ ~ -");
    for (const char* key : {"ivorn", "beam_radius"}) {
      if (sender_.role == AlertRole::observation && !check.given(key))
        check.refuse("role", fmt::format("an alert that others act on needs '{}'", key));
    }
  }

  void note_source(const StreamInfo& stream) override { sender_.stream = stream; }

  void accept(const Schema& schema) const override {
    try {
      if (announces(schema)) std::ignore = AlertColumns(schema);
    } catch (const InputError& error) {
      throw InputError(
          fmt::format("voevent cannot announce the candidates of '{}': {}. It takes dated bursts; name "
                      "their stage in 'on'",
                      schema.stage, error.what()));
    }
  }

  void open(const Catalog& catalog, Control& control) override {
    control_ = &control;
    std::vector<std::string> names;
    for (u32 stage = 0; stage < catalog.size(); ++stage) {
      if (catalog[stage].published) names.push_back(catalog[stage].stage);
      if (announces(catalog[stage])) columns_.emplace(stage, AlertColumns(catalog[stage]));
    }
    for (const std::string& name : on_) {
      if (std::ranges::count(names, name) == 0)
        throw InputError("voevent: " + unknown_name("publishing stage", name, names));
    }
    folder_.emplace(path_, kUnbounded, dumps::AtCap::refuse);
  }

  void begin() override { folder_->begin(); }

  void write(const CandidateBatch& batch) override {
    for (const Candidate& candidate : batch.candidates) {
      const auto columns = columns_.find(candidate.stage);
      if (columns != columns_.end())
        send(columns->second.of(candidate, std::span(batch.fields).subspan(candidate.first_field)));
    }
  }

  void finish(u64 /*decided_before*/) override {}

  // A burst that is found again has the same file, which is left as it is.
  [[nodiscard]] bool can_resume() const override { return true; }
  void keep(Archive& state) override { state(allowance_.tokens, allowance_.latest_mjd, delivered_); }

  [[nodiscard]] SinkReport report() const override { return {"voevent", path_, delivered_, undelivered_}; }

 private:
  [[nodiscard]] bool announces(const Schema& schema) const {
    return schema.published && (on_.empty() || std::ranges::count(on_, schema.stage) != 0);
  }

  void withhold(const std::string& cause, const std::string& warning) {
    if (undelivered_[cause]++ == 0) control_->warn(warning + ". Bursts without a VOEvent are counted");
  }

  void send(const AlertedBurst& burst) {
    const std::optional<long double>& mjd = burst.annotation.mjd;
    if (!mjd) return withhold("no_date", "a burst has no date, since its stream began again without one");
    if (!allowance_.take(*mjd, max_rate_.hertz, static_cast<double>(at_once_)))
      return withhold("rate_limit", "bursts come faster than the voevent sink's 'max_rate'");
    std::string name = fmt::format("{}_{}.xml", format_utc(*mjd), format_id(burst.annotation.id));
    std::erase(name, ':');
    try {
      dumps::Draft draft(path_);
      draft.write_at(0, write_voevent(sender_, burst));
      draft.close();
      draft.name(path_ / name);
      ++delivered_;
    } catch (const dumps::WriteFailure& failure) {
      withhold(enum_name(failure.loss), failure.what());
      control_->fail_at_end(fmt::format("VOEvents were lost: {}", failure.what()));
    }
  }

  std::filesystem::path path_;
  OneOrMore<std::string> on_;
  Rate max_rate_{0.02};
  u64 at_once_ = 10;
  AlertSender sender_;

  Control* control_ = nullptr;
  std::optional<dumps::Folder> folder_;
  std::map<u32, AlertColumns> columns_;
  AlertAllowance allowance_;
  u64 delivered_ = 0;
  std::map<std::string, u64> undelivered_;
};

const Registration<VoeventSink> kRegistration("voevent", "Writes a VOEvent file for each burst, for a broker to send.");

}  // namespace
}  // namespace sluice
