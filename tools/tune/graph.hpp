// Merges the pipelines of a sweep into one, so that the stages that they share run once.
#pragma once

#include <map>

#include "sluice/kernels/portable.hpp"
#include "sluice/pipeline/settings/value.hpp"

namespace sluice::tune {

const std::string& name_of(const Value& stage);
// Whether any of the others names it as an input.
bool is_read(const std::vector<Value>& stages, size_t stage);

// The stages of many pipelines as one graph, in which those with the same settings and inputs are one.
class SharedGraph {
 public:
  // The pipeline reads `source` in place of the source. Returns the place of each of its stages in stages().
  std::vector<size_t> add(const std::vector<Value>& pipeline, const std::string& source = "source");

  [[nodiscard]] const std::vector<Value>& stages() const { return stages_; }

 private:
  class Merge;

  std::vector<Value> stages_;
  std::map<std::string, size_t> places_;  // by spelling
  std::map<std::string, size_t> copies_;  // by original name
};

}  // namespace sluice::tune
