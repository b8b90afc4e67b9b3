// Carries out `run.annotate`. Annotations become fields, so that every sink writes them as it does any other.
#pragma once

#include <deque>

#include "sluice/pipeline/annotation.hpp"

namespace sluice {

class AnnotatedFields : Immovable {
 public:
  explicit AnnotatedFields(const Catalog& catalog);

  // With the added fields after each stage's own.
  [[nodiscard]] const Catalog& catalog() const { return catalog_; }
  void add_to(CandidateBatch& batch);

 private:
  // The sources' names, for which a field holds a number. Sinks may ask for them after the run, on any thread.
  struct Names {
    std::mutex mutex;
    std::deque<std::string> as_json;
  };

  i128 number_of(const std::string& name);

  Catalog catalog_;
  std::vector<Annotator> annotators_;
  std::shared_ptr<Names> names_ = std::make_shared<Names>();
  std::map<std::string, i128> numbers_{{"", -1}};
  std::vector<Number> fields_;
};

}  // namespace sluice
