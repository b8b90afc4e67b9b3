// The counts of a SaTScan study, from its case, control and population files.
#pragma once

#include <unordered_map>

#include "sluice/stages/formats/satscan/study_period.hpp"

namespace sluice {

// Reads a study's cases, controls and population, each into an array of [bin][location].
class StudyCounts {
 public:
  StudyCounts(const ParameterFile& parameters, const StudyPeriod& period, const Places& locations);

  // Only the Poisson model has covariates.
  std::vector<double> read_counts(const std::filesystem::path& path, bool may_have_covariates);
  // After the cases. Each class of covariates has its cases shared out by its person-days.
  std::vector<double> read_expected_cases(const std::filesystem::path& path, const std::vector<double>& cases);

  std::vector<std::string> doubts;

 private:
  using People = std::map<std::string, std::map<u64, std::map<i64, double>>>;  // by class, location and day

  People read_people(const std::filesystem::path& path);
  [[nodiscard]] std::optional<u64> location_of(std::string_view id) const;
  std::string class_in(Words covariates);
  void note_left_out(const std::filesystem::path& path, u64 records);

  const StudyPeriod& period_;
  const Places& locations_;
  bool allows_other_dates_;
  bool allows_other_ids_;
  std::unordered_map<std::string_view, u64> numbers_;
  std::optional<size_t> covariates_;
  std::map<std::string, double> cases_of_class_;
};

}  // namespace sluice
