// Carries out `run.annotate`. Annotations become fields, so that every sink writes them as it does any other.
#pragma once

#include "sluice/pipeline/annotation.hpp"
#include "sluice/pipeline/system/guarded.hpp"

namespace sluice {

class AnnotatedFields : Immovable {
 public:
  explicit AnnotatedFields(const Catalog& catalog);

  // With the added fields after each stage's own.
  [[nodiscard]] const Catalog& catalog() const { return catalog_; }
  void add_to(CandidateBatch& batch);

 private:
  // The sources' names as JSON, for which a field holds a number. Sinks may ask for them after the run, on any thread.
  using Names = Guarded<std::vector<std::string>>;

  i128 number_of(const std::string& name);

  Catalog catalog_;
  std::vector<Annotator> annotators_;
  std::shared_ptr<Names> names_ = std::make_shared<Names>();
  std::map<std::string, i128> numbers_{{"", -1}};
  std::vector<Number> fields_;
};

}  // namespace sluice
