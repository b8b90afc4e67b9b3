// The candidates that one input of a menu has in the frame being decided, for conditions that look at all of them.
#pragma once

#include "sluice/pipeline/candidate.hpp"

namespace sluice {

class FrameCandidates {
 public:
  explicit FrameCandidates(const Schema& schema) : field_count_(schema.fields.size()) {
    const auto value = std::ranges::find(schema.fields, "value", &Field::name);
    if (value != schema.fields.end()) value_ = {static_cast<size_t>(value - schema.fields.begin()), value->is_real};
  }

  void add(Candidate candidate, const Number* fields) {
    candidate.first_field = fields_.size();
    candidates_.push_back(candidate);
    fields_.insert(fields_.end(), fields, fields + field_count_);
  }

  // Puts the greatest value first. The order of arrival depends on the block size, and sums of reals would too.
  void rank() {
    std::ranges::sort(candidates_, {},
                      [&](const Candidate& one) { return std::tuple(-value_of(one), one.frame, one.cell); });
  }

  void clear() {
    candidates_.clear();
    fields_.clear();
  }

  [[nodiscard]] size_t size() const { return candidates_.size(); }
  [[nodiscard]] const Candidate& at(size_t rank) const { return candidates_[rank]; }
  [[nodiscard]] std::span<const Number> fields_at(size_t rank) const {
    return std::span(fields_).subspan(candidates_[rank].first_field, field_count_);
  }

 private:
  struct ValueField {
    size_t place;
    bool is_real;
  };

  [[nodiscard]] long double value_of(const Candidate& candidate) const {
    if (!value_) return 0;
    const Number& value = fields_[candidate.first_field + value_->place];
    if (!value_->is_real) return static_cast<long double>(value.integer);
    return std::isnan(value.real) ? -HUGE_VALL : value.real;
  }

  size_t field_count_;
  std::optional<ValueField> value_;
  std::vector<Candidate> candidates_;
  std::vector<Number> fields_;
};

}  // namespace sluice
