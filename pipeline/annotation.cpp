#include "sluice/pipeline/annotation.hpp"

#include <fmt/format.h>

#include <boost/uuid/name_generator_sha1.hpp>
#include <random>

namespace sluice {
namespace {

std::optional<u64> beam_of(const Schema& schema, u64 cell) {
  for (size_t axis = schema.axes.size() - 1; axis > 0; cell /= schema.axes[axis--].length) {
    if (schema.axes[axis].name == "beam") return schema.axes[axis].first_index + (cell % schema.axes[axis].length);
  }
  return std::nullopt;
}

u128 id_of_text(const std::string& text) {
  u128 id = 0;
  for (const std::uint8_t byte : boost::uuids::name_generator_sha1(boost::uuids::ns::oid())(text))
    id = (id << 8U) | byte;
  return id;
}

}  // namespace

Annotator::Annotator(Schema schema) : schema_(std::move(schema)), calendar_(Calendar::of(schema_)) {
  origin_ = fmt::format("{} {}", schema_.stage, schema_.metadata[kRunToken]);
}

Annotation Annotator::of(const Candidate& candidate, std::span<const Number> fields) const {
  Annotation made{
      .mjd = calendar_ ? calendar_->date_of({candidate.restarts, candidate.frame}) : std::nullopt,
      .beam = beam_of(schema_, candidate.cell),
      .observation = schema_.observations->at({candidate.restarts, saturating_mul(candidate.frame, schema_.stride)})};
  made.position = made.observation->pointing.position_of(made.beam);
  // The position and the first field tell apart what two processes find at the same time in different beams.
  const SkyPosition position = made.position.value_or(SkyPosition{});
  const long double value = schema_.fields.empty() ? 0 : schema_.fields[0].value_of(fields[0]);
  made.id = id_of_text(fmt::format("{} {} {} {} {} {} {} {} {}", origin_, format_utc(made.mjd.value_or(0)),
                                   candidate.restarts, candidate.frame, candidate.cell, candidate.rank, position.ra,
                                   position.dec, value));
  return made;
}

std::string format_id(u128 id) {
  std::string text = fmt::format("{:016x}{:016x}", static_cast<u64>(id >> 64U), static_cast<u64>(id));
  for (const size_t dash : {8, 13, 18, 23}) text.insert(dash, "-");
  return text;
}

std::string make_run_token() {
  std::random_device entropy;
  return fmt::format("{:08x}{:08x}", entropy(), entropy());
}

}  // namespace sluice
