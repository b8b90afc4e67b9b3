// What a stage tells reports, metrics and the user while a run goes on.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sluice/kernels/portable.hpp"

namespace sluice {

// Counts that only grow, with a row for each of several like things, such as a menu's lines. A farm adds up its ranks'.
struct CountTable {
  struct Row {
    std::string name;
    std::vector<u64> counts;  // one for each column
  };

  std::string subject;               // what a row stands for, in the singular, as in "line"
  std::string help;                  // for the metrics
  std::vector<std::string> columns;  // successive steps of a selection, so the last counts what passed them all
  std::vector<Row> rows;

  [[nodiscard]] std::string name() const { return subject + "s"; }
};

struct StageStatus {
  std::map<std::string, double> figures;
  std::vector<CountTable> tables;
  // Source frames in which the stage could accept nothing. They lower the run's live fraction.
  std::optional<double> dead_frames;
  // Shown once, after "stage 'NAME' ".
  std::string warning;
  // If set with the warning, the run goes on to its end and then fails for this cause, which is shown likewise.
  std::string failure;
};

}  // namespace sluice
