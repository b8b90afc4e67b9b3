// The time axis of a SaTScan study.
#pragma once

#include "sluice/stages/formats/satscan/parameter_file.hpp"

namespace sluice {

// A study's dates, as day numbers, and its bins. Under generic time a day is one unit of that.
class StudyPeriod {
 public:
  StudyPeriod(const ParameterFile& parameters, bool has_bins);

  [[nodiscard]] bool has_case_dates() const { return precision_ != Unit::none; }
  [[nodiscard]] u64 bins() const { return edges_.size() - 1; }
  // The first day of each bin, and the day after the last.
  [[nodiscard]] const std::vector<i64>& edges() const { return edges_; }
  [[nodiscard]] i64 units_in_bin() const { return units_in_bin_; }
  [[nodiscard]] i64 whole_units() const { return whole_units_; }

  // A bad date is an InputError. A case outside the study has no bin.
  [[nodiscard]] std::optional<u64> bin_of_case(std::string_view date) const;
  [[nodiscard]] i64 day_of_census(std::string_view date) const;
  // Spells a day, as in 2001-11-24.
  [[nodiscard]] std::string name_of(i64 day) const;

 private:
  // In the parameter file's numbering.
  enum class Unit : std::uint8_t { none, year, month, day, generic };
  struct Date {
    i64 first = 0;
    i64 end = 0;
    Unit precision{};
  };

  [[nodiscard]] Date date_in(std::string_view text) const;
  void lay_bins(const ParameterFile& parameters);

  Unit precision_;
  std::vector<i64> edges_;
  i64 units_in_bin_ = 1;
  i64 whole_units_ = 1;
};

}  // namespace sluice
