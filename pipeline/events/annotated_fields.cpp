#include "sluice/pipeline/events/annotated_fields.hpp"

#include <nlohmann/json.hpp>

#include "sluice/pipeline/text/json_text.hpp"

namespace sluice {
namespace {

constexpr long double kMicrosecondsPerDay = kSecondsPerDay * 1e6L;
constexpr size_t kAnnotatedFields = 5;

}  // namespace

AnnotatedFields::AnnotatedFields(const Catalog& catalog)
    : catalog_(catalog), annotators_(catalog.begin(), catalog.end()) {
  const auto name_of = [names = names_](i128 number) { return names->read()->at(static_cast<size_t>(number)); };
  const std::array<Field, kAnnotatedFields> added{
      Field{.name = "id", .as_json = [](i128 id) { return '"' + format_id(id) + '"'; }},
      Field{
          .name = "utc",
          .is_optional = true,
          .as_json =
              [](i128 time) { return '"' + format_utc(static_cast<long double>(time) / kMicrosecondsPerDay) + "Z\""; }},
      Field{.name = "source_name", .is_optional = true, .as_json = name_of},
      Field{.name = "ra", .is_real = true, .is_optional = true},
      Field{.name = "dec", .is_real = true, .is_optional = true}};
  for (Schema& schema : catalog_) {
    for (const Field& field : added) add_field(schema.fields, field);
  }
}

i128 AnnotatedFields::number_of(const std::string& name) {
  const auto [entry, is_new] = numbers_.try_emplace(name, numbers_.size() - 1);
  if (is_new) names_->edit()->push_back(json_text(nlohmann::json(name)));
  return entry->second;
}

void AnnotatedFields::add_to(CandidateBatch& batch) {
  fields_.clear();
  for (Candidate& candidate : batch.candidates) {
    const std::span<const Number> own = std::span(batch.fields)
                                            .subspan(std::exchange(candidate.first_field, fields_.size()),
                                                     catalog_[candidate.stage].fields.size() - kAnnotatedFields);
    const Annotation made = annotators_[candidate.stage].of(candidate, own);
    const SkyPosition position = made.position.value_or(SkyPosition{NAN, NAN});
    fields_.insert(fields_.end(), own.begin(), own.end());
    fields_.insert(
        fields_.end(),
        {Number{static_cast<i128>(made.id)}, number(made.mjd ? std::llround(*made.mjd * kMicrosecondsPerDay) : -1),
         Number{number_of(made.observation->pointing.name)}, number(position.ra), number(position.dec)});
  }
  batch.fields.assign(fields_.begin(), fields_.end());
}

}  // namespace sluice
