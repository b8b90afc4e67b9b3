// Candidates, and the schemas that say how to read their fields.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "sluice/kernels/base/number.hpp"
#include "sluice/pipeline/stream.hpp"

namespace sluice {

class Observations;

struct Field {
  std::string name;
  bool is_real = false;                // which member of its Number is in use
  std::vector<std::string> flags{};    // if there are any, the integer is a set of these, the first in its lowest bit
  std::vector<std::string> choices{};  // if there are any, the integer is the index of one, and is written as that
  bool is_optional = false;            // a candidate may lack it, which a NaN or a negative integer stands for
  bool is_mark = false;                // written as `true` unless the integer is 0, and otherwise left out
  bool is_item = false;                // neighbouring items of one name are written as one list
  // If set, the integer stands for what is no number, such as a list, and is written as this gives it, on any thread.
  std::function<std::string(i128)> as_json{};
  bool is_hidden = false;  // it serves later stages and dumps, and users neither see nor name it

  [[nodiscard]] long double value_of(const Number& value) const {
    return is_real ? value.real : static_cast<long double>(value.integer);
  }
  [[nodiscard]] bool is_absent(const Number& value) const {
    return is_optional && (is_real ? std::isnan(value.real) : value.integer < 0);
  }
  [[nodiscard]] bool is_written(const Number& value) const {
    return !is_hidden && !is_absent(value) && (!is_mark || value.integer != 0);
  }
};

// Appends the field. Its name gains underscores until no earlier field has it, nor any part of every candidate.
void add_field(std::vector<Field>& fields, Field field);

// A stage that scores trials says in an optional field `problem` why one failed. That one's other fields mean nothing.
class ProblemField {
 public:
  ProblemField() = default;
  explicit ProblemField(const std::vector<Field>& fields) {
    const auto found = std::ranges::find(fields, "problem", &Field::name);
    if (found == fields.end() || !found->is_optional || found->choices.empty()) return;
    place_ = found - fields.begin();
    texts_ = found->choices;
  }

  [[nodiscard]] bool exists() const { return !texts_.empty(); }
  [[nodiscard]] bool is_set_in(std::span<const Number> values) const { return exists() && values[place_].integer >= 0; }
  [[nodiscard]] const std::string& text_in(std::span<const Number> values) const {
    return texts_.at(static_cast<size_t>(values[place_].integer));
  }

 private:
  size_t place_ = 0;
  std::vector<std::string> texts_;
};

// How to read one stage's candidates.
struct Schema {
  std::string stage;
  std::vector<Axis> axes;
  std::vector<Field> fields;
  bool published = false;
  std::optional<long double> start_mjd;
  std::map<std::string, std::string> metadata;
  std::optional<size_t> width_field;  // the field with a candidate's length in frames, if there is one
  u64 widest = 1;                     // the most that it holds
  u64 stride = 1;                     // frame f of its candidates begins at source frame f * stride
  u64 lookahead = 0;  // the source frames from there to its decision frame, unless the data keeps it open for longer

  // The most source frames before and after a combiner's candidate that those which it was made from may cover.
  u64 behind = 0;
  u64 ahead = 0;

  // These give units to fields, in the schema that a sifter is planned from.
  std::optional<Scale> scale{};  // of `value`
  size_t width_axis = 0;         // that `width` lies along

  std::shared_ptr<const Observations> observations{};  // the run's

  [[nodiscard]] u64 longest_sweep() const {
    u64 frames = 0;
    for (const Axis& axis : axes) frames += axis.longest_sweep();
    return frames;
  }
  [[nodiscard]] u64 width_of(std::span<const Number> values) const {
    return width_field ? static_cast<u64>(values[*width_field].integer) : 1;
  }
  // See Axis::sweep.
  [[nodiscard]] u64 sweep_of(u64 cell) const {
    u64 frames = 0;
    for (size_t axis = axes.size() - 1; axis > 0; cell /= axes[axis--].length) {
      if (!axes[axis].sweep.empty()) frames += axes[axis].sweep[cell % axes[axis].length];
    }
    return frames;
  }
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
  u64 restarts = 0;     // of the source's numbering, before its frame

  // A stream's start dates only its first numbering. Nothing says when a sender that restarted began again.
  [[nodiscard]] bool has_date() const { return restarts == 0; }
  [[nodiscard]] auto output_order() const { return std::tie(decision_frame, stage, rank, frame, cell); }
};

struct CandidateBatch {
  std::vector<Candidate> candidates;
  std::vector<Number> fields;
  // If set, this batch and those before it hold every candidate with an earlier decision frame.
  std::optional<u64> decided_before;
  u64 restarts = 0;  // of the source's numbering, before the decision frames of these candidates

  void clear() {
    candidates.clear();
    fields.clear();
    decided_before.reset();
  }
};

}  // namespace sluice
