#pragma once

#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "sluice/kernels/number.hpp"
#include "sluice/pipeline/stream.hpp"

namespace sluice {

struct Field {
  std::string name;
  bool is_real = false;  // which member of its Number is in use
};

// How to read one stage's candidates.
struct Schema {
  std::string stage;
  std::vector<Axis> axes;
  std::vector<Field> fields;
  bool published = false;
};

// One schema for each stage, in the pipeline's order.
using Catalog = std::vector<Schema>;

struct Candidate {
  u64 decision_frame = 0;  // the source frame that settles it
  u64 frame = 0;
  u64 cell = 0;
  u32 stage = 0;
  u32 rank = 0;
  FrameLabel label;
  u64 first_field = 0;  // in its batch's `fields`

  [[nodiscard]] auto output_order() const { return std::tie(decision_frame, stage, rank, frame, cell); }
};

struct CandidateBatch {
  std::vector<Candidate> candidates;
  std::vector<Number> fields;
  // If set, this batch and those before it hold every candidate with an earlier decision frame.
  std::optional<u64> decided_before;

  void clear() {
    candidates.clear();
    fields.clear();
    decided_before.reset();
  }
};

}  // namespace sluice
