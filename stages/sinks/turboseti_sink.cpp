// turboSETI's readers take the header's nine lines by their place, and a value as what follows a field's last colon.
#include <cmath>

#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/sinks/table_sink.hpp"

namespace sluice {
namespace {

struct CarrierColumns {
  static constexpr std::string_view kTakes = "carriers, on axes [time, freq, drift]";

  Schema schema;
  AxisColumn megahertz{schema, "freq", "MHz"};
  AxisColumn drift{schema, "drift", "Hz/s"};
  AxisColumn seconds{schema, "time", "s"};
  FieldColumn value{schema, "value"};
  FieldColumn frames{schema, "frames"};
  FieldColumn members{schema, "members"};
};

std::string as_header_value(std::string text) {
  std::ranges::replace_if(text, [](unsigned char letter) { return letter == ':' || letter < ' '; }, '_');
  return text;
}

std::string metadata_of(const Schema& schema, const std::string& key, const std::string& otherwise) {
  const auto found = schema.metadata.find(key);
  return found == schema.metadata.end() || found->second.empty() ? otherwise : found->second;
}

// From 17:10:03.98 to 17h10m03.98s.
std::string with_unit_letters(std::string angle, char first_unit) {
  if (std::ranges::count(angle, ':') == 2) {
    angle[angle.find(':')] = first_unit;
    angle[angle.find(':')] = 'm';
    angle += 's';
  }
  return as_header_value(angle);
}

class TurbosetiSink final : public TableSink<CarrierColumns> {
 public:
  TurbosetiSink() : TableSink("turboseti") {}

  void keep(Archive& state) override {
    TextSink::keep(state);
    state(hits_);
  }

 private:
  // turboSETI's sigma is the deviation of the middle nine tenths of the noise, which is 0.789 of a Gaussian's.
  static constexpr double kSigmasInOurs = 1.267;
  static constexpr std::string_view kRule = "--------------------------";

  [[nodiscard]] ResultKind kind() const override { return {"turboSETI's hits", R"(# -+ o -+\n# File ID: )"}; }
  [[nodiscard]] bool can_be_continued() const override { return false; }

  void append_header(std::string& out, const CarrierColumns& columns, u64 searched_frames, bool has_date) const {
    const Schema& schema = columns.schema;
    const Coordinate& time = columns.seconds.coordinate;
    const Coordinate& drifts = columns.drift.coordinate;
    const double fastest = std::max(std::abs(drifts.at(columns.drift.first_index)),
                                    std::abs(drifts.at(columns.drift.first_index + columns.drift.length - 1)));
    const Coordinate& band = columns.megahertz.coordinate;
    const double channel_width = band.table.size() > 1 ? band.at(1) - band.at(0) : band.step;
    const u64 frames = columns.seconds.length == kUnbounded ? searched_frames : columns.seconds.length;

    out += fmt::format("# {0} o {0}\n# File ID: {1}.h5 \n# {0} o {0}\n# Source:{2}\n", kRule,
                       as_header_value(path().stem()), as_header_value(metadata_of(schema, "source_name", "unknown")));
    out += fmt::format("# MJD: {:18.12f}\tRA: {}\tDEC: {}\n",
                       schema.start_mjd && has_date ? *schema.start_mjd + (time.start / kSecondsPerDay) : 0,
                       with_unit_letters(metadata_of(schema, "ra", "0:00:00"), 'h'),
                       with_unit_letters(metadata_of(schema, "dec", "0:00:00"), 'd'));
    out += fmt::format("# DELTAT: {:.9g}\tDELTAF(Hz): {:.9g}\tmax_drift_rate: {:.9g}\tobs_length: {:.9g}\n", time.step,
                       channel_width * 1e6, fastest, static_cast<double>(frames) * time.step);
    out += fmt::format(
        "# {0}\n# Top_Hit_# \tDrift_Rate \tSNR \tUncorrected_Frequency \tCorrected_Frequency \tIndex \tfreq_start \t"
        "freq_end \tSEFD \tSEFD_freq \tCoarse_Channel_Number \tFull_number_of_hits \t\n# {0}\n",
        kRule);
  }

  void append_row(std::string& out, const CarrierColumns& columns, const Candidate& carrier,
                  std::span<const Number> fields) override {
    const u64 frames = columns.frames.of(fields, u64{1});
    u64& hits = carrier.restarts == 0 ? hits_ : later_hits_[carrier.restarts];
    if (hits == 0) append_header(out, columns, frames, carrier.has_date());
    const double found_at = columns.megahertz.of(carrier);
    const double drift = columns.drift.of(carrier);
    const double megahertz_a_frame = drift * 1e-6 * columns.seconds.coordinate.step;
    // Readers follow a hit from the header's MJD.
    const double at_start = found_at - (megahertz_a_frame * static_cast<double>(carrier.frame));
    fmt::format_to(
        std::back_inserter(out),
        "{0:06}\t{1:10.6f}\t{2:10.6f}\t{3:14.9f}\t{3:14.9f}\t{4}\t{5:14.9f}\t{6:14.9f}\t0.0\t0.0\t0\t{7}\t\n", ++hits,
        drift, kSigmasInOurs * columns.value.of(fields, 0.0), at_start, columns.megahertz.index_of(carrier), found_at,
        found_at + (megahertz_a_frame * (static_cast<double>(frames) - 1)), columns.members.of(fields, u64{1}));
  }

  void append_end(std::string& out) override {
    if (hits_ == 0 && !columns().empty()) append_header(out, columns().begin()->second, 0, /*has_date=*/true);
  }

  u64 hits_ = 0;
  std::map<u64, u64> later_hits_;  // by the sender's restarts before them
};

const Registration<TurbosetiSink> kRegistration("turboseti",
                                                "Writes carriers in the form of turboSETI's `.dat` files.");

}  // namespace
}  // namespace sluice
