#include "sluice/stages/formats/satscan/parameter_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "sluice/pipeline/settings/words.hpp"
#include "sluice/stages/formats/satscan/records.hpp"
#include "sluice/stages/formats/text_rows.hpp"

namespace sluice {
namespace {

constexpr const char* kKeysInUse =
    "CaseFile ControlFile PopulationFile CoordinatesFile GridFile UseGridFile StartDate EndDate PrecisionCaseTimes "
    "TimeAggregationUnits TimeAggregationLength CoordinatesType MaxSpatialSizeInPopulationAtRisk "
    "UseDistanceFromCenterOption MaxSpatialSizeInDistanceFromCenter MaxTemporalSizeInterpretation MaxTemporalSize "
    "MinimumTemporalClusterSize MinimumCasesInHighRateClusters MonteCarloReps StudyPeriodCheckType "
    "GeographicalCoordinatesCheckType";

// Each with the values that are supported.
constexpr const char* kRestrictedKeys =
    "AnalysisType=1|3|4 ModelType=0|1|2 ScanAreas=1 PValueReportType=0|1 CriteriaForReportingSecondaryClusters=0 "
    "ReportHierarchicalClusters=y MultipleCoordinatesType=0 SpatialWindowShapeType=0 IsotonicScan=0 IncludeClusters=0 "
    "TimeTrendAdjustmentType=0 SpatialAdjustmentType=0 ProspectiveFrequencyType=0 ProspectiveFrequency=1 "
    "SimulatedDataMethodType=0 UseLocationsNetworkFile=n UseNeighborsFile=n UseMetaLocationsFile=n "
    "UseMaxCirclePopulationFileOption=n IncludePurelyTemporal=n IncludePurelySpatial=n RiskLimitHighClusters=n "
    "AdjustForWeeklyTrends=n UseAdjustmentsByRRFile=n AdjustForEarlierAnalyses=n IterativeScan=n "
    "PerformStandardDrilldown=n PerformBernoulliDrilldown=n CalculateOliveira=n PerformPowerEvaluation=n "
    "ReportGiniClusters=n UseReportOnlySmallerClusters=n OutputGoogleEarthKML=n OutputShapefiles=n "
    "OutputCartesianGraph=n OutputGoogleMaps=n OutputTemporalGraphHTML=n MostLikelyClusterEachCentroidASCII=n "
    "MostLikelyClusterEachCentroidDBase=n MostLikelyClusterCaseInfoEachCentroidASCII=n "
    "MostLikelyClusterCaseInfoEachCentroidDBase=n CensusAreasReportedClustersASCII=n "
    "CensusAreasReportedClustersDBase=n IncludeRelativeRisksCensusAreasASCII=n IncludeRelativeRisksCensusAreasDBase=n "
    "SaveSimLLRsASCII=n SaveSimLLRsDBase=n PrintSimulatedDataToFile=n CriticalValue=n ReportClusterRank=n "
    "LogRunToHistoryFile=n EmailAlwaysSummary=n EmailCutoffSummary=n CustomEmail=n";

// They say how SaTScan itself runs, ask for what is always given, or matter only with a switch that is refused.
constexpr const char* kKeysOfNoEffect =
    "Version ResultsFile ResultsTitle NumberParallelProcesses ExecutionType SuppressWarnings LaunchMapViewer "
    "ReportGumbel EarlyTerminationThreshold MultipleDataSetsPurposeType DataSet1-Name LocationsNetworkFilename "
    "NeighborsFilename MetaLocationsFilename MultipleLocationsFile MaxSpatialSizeInMaxCirclePopulationFile "
    "MaxCirclePopulationFile NonCompactnessPenalty IntervalStartRange IntervalEndRange RiskThresholdHighClusters "
    "RiskLimitLowClusters RiskThresholdLowClusters MinimumCasesInLowRateClusters TimeTrendPercentage "
    "TimeStratifiedAdjLength TimeTrendType AdjustmentsByKnownRelativeRisksFilename ProspectiveStartDate "
    "IterativeScanMaxIterations IterativeScanMaxPValue DrilldownMinimumClusterLocations DrilldownMinimumClusterCases "
    "DrilldownClusterCutoff NumBootstrapReplications OliveiraPvalueCutoff PowerEvaluationsMethod "
    "PowerEvaluationTotalCases CriticalValueType CriticalValue05 CriticalValue01 CriticalValue001 PowerEstimationType "
    "NumberPowerReplications AlternativeHypothesisFilename PowerEvaluationsSimulationMethod "
    "PowerEvaluationsSimulationSourceFilename ReportPowerEvaluationSimulationData "
    "PowerEvaluationsSimulationOutputFilename CompressKMLtoKMZ IncludeClusterLocationsKML "
    "ThresholdLocationsSeparateKML GiniIndexClusterReportingType SpatialMaxima GiniIndexClustersPValueCutOff "
    "ReportGiniIndexCoefficents MaxSpatialSizeInPopulationAtRisk_Reported UseMaxCirclePopulationFileOption_Reported "
    "MaxSizeInMaxCirclePopulationFile_Reported UseDistanceFromCenterOption_Reported "
    "MaxSpatialSizeInDistanceFromCenter_Reported TemporalGraphReportType TemporalGraphMostMLC "
    "TemporalGraphSignificanceCutoff PrintAsciiColumnHeaders CutoffClusterLinelistCSV LineListIndividualCache "
    "EmailAlwaysRecipients EmailCutoffRecipients EmailCutoffValue EmailAttachResults EmailIncludeResults "
    "CustomEmailSubjectLine CustomEmailMessageBody EllipseShapes EllipseAngles SimulatedDataInputFilename "
    "SimulatedDataOutputFilename";

// The list is empty for a key that may have any value.
std::map<std::string, std::vector<std::string>> supported_values() {
  std::map<std::string, std::vector<std::string>> keys;
  std::istringstream all(fmt::format("{} {} {}", kKeysInUse, kRestrictedKeys, kKeysOfNoEffect));
  for (std::string entry; all >> entry;) {
    std::istringstream parts(entry);
    std::string key;
    std::getline(parts, key, '=');
    std::vector<std::string>& values = keys[key];
    for (std::string value; std::getline(parts, value, '|');) values.push_back(value);
  }
  return keys;
}

// "y" or "n", if it means either.
std::string as_switch(std::string value) {
  value = lower_case(value);
  if (value == "yes" || value == "true" || value == "1") return "y";
  return value == "no" || value == "false" || value == "0" ? "n" : value;
}

}  // namespace

ParameterFile::ParameterFile(InputFile& file) : folder_(file.path().parent_path()) {
  read(file);
  refuse_unsupported();
}

void ParameterFile::read(InputFile& file) {
  const auto supported = supported_values();
  TextLines lines(bytes_of(file), kLongestStudyLine);
  for (std::string_view line; lines.next(line);) {
    line = without_spaces(line);
    if (line.empty() || line.starts_with(';') || (line.starts_with('[') && line.ends_with(']'))) continue;
    const size_t equals = line.find('=');
    if (equals == std::string_view::npos)
      throw InputError(fmt::format("line {} is neither Key=value, a [Section] nor a ;comment", lines.number()));
    const std::string_view typed = without_spaces(line.substr(0, equals));
    const auto known = find_word(supported, typed, [](const auto& entry) -> const std::string& { return entry.first; });
    const std::string key(known != supported.end() ? known->first : typed);
    std::string_view value = without_spaces(line.substr(equals + 1));
    if (value.size() >= 2 && value.front() == '"' && value.back() == '"') value = value.substr(1, value.size() - 2);
    const Entry entry{std::string(value), lines.number()};
    if (!entry.value.empty() && !entries_.emplace(key, entry).second)
      refuse(key, fmt::format("line {} sets it again", entry.line));
  }
}

void ParameterFile::refuse_unsupported() const {
  const auto supported = supported_values();
  std::map<u64, std::string> causes;
  for (const auto& [key, entry] : entries_) {
    const auto known = supported.find(key);
    if (known == supported.end()) {
      causes[entry.line] = fmt::format("line {}: {} is not a setting that is supported", entry.line, key.substr(0, 60));
    } else if (const std::vector<std::string>& values = known->second;
               !values.empty() && std::ranges::count(values, entry.value) == 0 && as_switch(entry.value) != values[0]) {
      causes[entry.line] = fmt::format("line {}: {}={} is not supported, only {}", entry.line, key,
                                       entry.value.substr(0, 40), fmt::join(values, " or "));
    }
  }
  std::string message;
  for (const auto& [line, cause] : causes) message += (message.empty() ? "" : "; ") + cause;
  if (!message.empty()) throw InputError(message);
}

void ParameterFile::refuse(const std::string& key, const std::string& cause) const {
  if (!has(key)) throw InputError(fmt::format("{} is not set: {}", key, cause));
  const Entry& entry = entries_.at(key);
  throw InputError(fmt::format("line {}: {}={}: {}", entry.line, key, entry.value.substr(0, 60), cause));
}

const std::string& ParameterFile::text(const std::string& key) const {
  if (!has(key)) refuse(key, "this analysis needs it");
  return entries_.at(key).value;
}

bool ParameterFile::is_on(const std::string& key) const {
  const std::string value = has(key) ? as_switch(text(key)) : "n";
  if (value != "y" && value != "n") refuse(key, "expected y or n");
  return value == "y";
}

double ParameterFile::real(const std::string& key, double least, double most, std::optional<double> absent) const {
  if (absent && !has(key)) return *absent;
  const std::string& written = text(key);
  const double value = real_in(written, fmt::format("{} in line {}", key, entries_.at(key).line));
  if (value < least || value > most) refuse(key, fmt::format("expected {} to {}", least, most));
  return value;
}

i64 ParameterFile::integer(const std::string& key, i64 least, i64 most, std::optional<i64> absent) const {
  if (absent && !has(key)) return *absent;
  const double value = real(key, static_cast<double>(least), static_cast<double>(most));
  if (value != std::floor(value)) refuse(key, "expected a whole number");
  return static_cast<i64>(value);
}

std::filesystem::path ParameterFile::path(const std::string& key) const {
  std::string name = text(key);
  std::ranges::replace(name, '\\', '/');
  // A study that was saved on Windows names a drive, and its files have come along with it.
  const bool has_drive = name.size() > 2 && name[1] == ':' && name[2] == '/';
  return folder_ / (has_drive ? std::filesystem::path(name).filename() : std::filesystem::path(name));
}

}  // namespace sluice
