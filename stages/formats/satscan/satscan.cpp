// A SaTScan study, named by its parameter file. Each bin of time is a frame, and the settings become metadata.
#include <fmt/format.h>

#include <utility>

#include "sluice/pipeline/text/text_file.hpp"
#include "sluice/stages/formats/satscan/study_counts.hpp"

namespace sluice {
namespace {

constexpr u64 kMostStudyCells = u64{1} << 28U;

using Metadata = std::map<std::string, std::string>;

void copy_durations(const ParameterFile& parameters, const StudyPeriod& period, Metadata& metadata) {
  const auto units = static_cast<double>(period.whole_units());
  const double limit = parameters.integer("MaxTemporalSizeInterpretation", 0, 1, 0) == 1
                           ? parameters.real("MaxTemporalSize", 0, units)
                           : units * parameters.real("MaxTemporalSize", 0, 100, 50) / 100;
  const i64 longest = static_cast<i64>(limit) / period.units_in_bin();
  const u64 shortest =
      ceil_div(parameters.integer("MinimumTemporalClusterSize", 1, INT32_MAX, 1), period.units_in_bin());
  if (std::cmp_less(longest, shortest))
    parameters.refuse("MaxTemporalSize", "it is shorter than a bin, or than MinimumTemporalClusterSize");
  metadata["min_duration"] = std::to_string(shortest);
  metadata["max_duration"] = std::to_string(longest);
}

void copy_scan_limits(const ParameterFile& parameters, Metadata& metadata) {
  metadata["max_share"] = fmt::format("{}", parameters.real("MaxSpatialSizeInPopulationAtRisk", 0, 100, 50) / 100);
  if (parameters.is_on("UseDistanceFromCenterOption"))
    metadata["radius"] = fmt::format("{}", parameters.real("MaxSpatialSizeInDistanceFromCenter", 0, 1e100));
  metadata["min_cases"] = std::to_string(parameters.integer("MinimumCasesInHighRateClusters", 1, INT32_MAX, 2));
  metadata["replicates"] = std::to_string(parameters.integer("MonteCarloReps", 0, INT32_MAX, 999));
}

void copy_bin_dates(const StudyPeriod& period, Metadata& metadata) {
  for (u64 bin = 0; bin < period.bins(); ++bin) {
    const char* space = bin == 0 ? "" : " ";
    metadata["first_days"] += space + period.name_of(period.edges()[bin]);
    metadata["last_days"] += space + period.name_of(period.edges()[bin + 1] - 1);
  }
}

class StudyFrames final : public FrameReader {
 public:
  explicit StudyFrames(const ParameterFile& parameters) : parameters_(parameters) {
    const i64 analysis = parameters.integer("AnalysisType", 1, 4);
    const i64 model = parameters.integer("ModelType", 0, 2);
    if (analysis == 1 && model == 2) parameters.refuse("ModelType", "a permutation needs a space-time analysis");
    const StudyPeriod period(parameters, analysis != 1);
    const bool is_latlon = parameters.integer("CoordinatesType", 0, 1) == 1;
    const Places locations = Places::read(companion("CoordinatesFile"), /*has_ids=*/true, is_latlon);
    if (period.bins() * locations.ids.size() > kMostStudyCells)
      throw InputError(fmt::format("{} bins of {} locations are too many", period.bins(), locations.ids.size()));

    StudyCounts counts(parameters, period, locations);
    planes_.push_back(counts.read_counts(companion("CaseFile"), model == 0));
    if (model == 0) planes_.push_back(counts.read_expected_cases(companion("PopulationFile"), planes_[0]));
    if (model == 1) planes_.push_back(counts.read_counts(companion("ControlFile"), /*may_have_covariates=*/false));
    doubts = counts.doubts;

    stream = StreamInfo::of_shape(SampleType::float64, {locations.ids.size(), planes_.size()}, period.bins());
    stream.axes[1].name = "location";
    stream.axes[2].name = "plane";
    Metadata& metadata = stream.metadata;
    metadata["model"] = metadata["planes_for"] = std::array{"poisson", "bernoulli", "permutation"}.at(model);
    metadata["analysis"] = std::array{"spatial", "", "retrospective", "prospective"}.at(analysis - 1);
    metadata["coordinates"] = is_latlon ? "latlon" : "cartesian";
    metadata["location_list"] = locations.text();
    if (parameters.is_on("UseGridFile"))
      metadata["centre_list"] = Places::read(companion("GridFile"), /*has_ids=*/false, is_latlon).text();
    metadata["span"] = std::to_string(period.bins());
    copy_scan_limits(parameters, metadata);
    if (analysis != 1) copy_durations(parameters, period, metadata);
    copy_bin_dates(period, metadata);
  }

  u64 read(std::span<std::byte> into, std::vector<FrameLabel>& /*labels*/) override {
    const u64 frames = std::min(into.size() / stream.frame_bytes(), stream.frames() - next_);
    const u64 locations = stream.axes[1].length;
    auto* out = reinterpret_cast<double*>(into.data());
    for (u64 cell = next_ * locations; cell < (next_ + frames) * locations; ++cell) {
      for (const std::vector<double>& plane : planes_) *out++ = plane[cell];
    }
    next_ += frames;
    finished = next_ == stream.frames();
    return frames;
  }

 private:
  std::filesystem::path companion(const std::string& key) { return companions.emplace_back(parameters_.path(key)); }

  ParameterFile parameters_;
  std::vector<std::vector<double>> planes_;
  u64 next_ = 0;
};

Evidence recognise_study(const InputFile& file) {
  const std::string head = decode_start(file.head(4096));
  const bool has_section = head.find("[Input]") != std::string::npos && head.find("CaseFile") != std::string::npos;
  // It would otherwise pass for a text table.
  const bool is_named = file.extension() == ".prm";
  return (has_section && head.find('\0') == std::string::npos) || is_named ? Evidence::signature : Evidence::none;
}

std::unique_ptr<FrameReader> open_study(std::unique_ptr<InputFile> file, const FormatOptions& /*options*/) {
  auto reader = std::make_unique<StudyFrames>(ParameterFile(*file));
  reader->stream.metadata["study"] = file->path().filename();
  return reader;
}

const FormatRegistration kSatscan({"satscan", {}, recognise_study, open_study, {".prm"}});

}  // namespace
}  // namespace sluice
