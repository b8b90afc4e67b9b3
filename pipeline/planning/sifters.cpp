// Plans the stages that read candidates.
#include <fmt/format.h>

#include "sluice/pipeline/grouping.hpp"
#include "sluice/pipeline/planning/steps.hpp"

namespace sluice {
namespace {

// A pulse's start counts only if the stage holds the frames from there on, or they might be decided without it.
void find_extent(const PlannedStage& feeder, Feed& feed) {
  const Schema& schema = feed.schema;
  const auto find = [&](std::string_view name) -> std::optional<size_t> {
    const auto found = std::ranges::find(schema.fields, name, &Field::name);
    if (found == schema.fields.end() || found->is_real || found->as_json) return std::nullopt;
    return found - schema.fields.begin();
  };
  feed.pulses_field = Pulses::first_field_of(schema);
  if (feeder.combiner != nullptr) feed.start_field = feed.pulses_field;
  if (!feeder.traits.holds_candidates || feeder.combiner != nullptr) return;
  if (feeder.finder != nullptr || feeder.traits.span_frames == 1) feed.start_field = find("start");
  feed.last_field = find("end");
  if (feed.start_field && !feed.last_field) {
    feed.length_field = find("width");
  } else if (schema.widest == 1) {
    feed.length_field = schema.width_field;
  }
}

Feed describe_feed(const Plan& plan, u32 number) {
  const PlannedStage& feeder = plan.maker_of(plan.numbered(number));
  Feed feed{number, plan.catalog[number]};
  feed.is_relayed = feeder.is_relayed;
  find_extent(feeder, feed);
  const auto note_omission = [&](const PlannedStage& stage) {
    Omission omission = stage.emitting->omission();
    if (omission.kind == Omission::Kind::announced && &stage != &feeder) omission.kind = Omission::Kind::any;
    if (omission.kind > feed.omission.kind) feed.omission = omission;
  };
  // A sifter with one input passes on that input's values.
  const PlannedStage* origin = &feeder;
  for (; origin->sifter != nullptr && origin->combiner == nullptr; origin = &plan.numbered(origin->clock)) {
    if (origin->traits.span_frames == kUnbounded) feed.span_frames = kUnbounded;
    note_omission(*origin);
  }
  note_omission(*origin);
  feed.start_axis = feed.last_field ? 0 : origin->traits.series_axis;
  if (feed.pulses_field && feed.start_axis == origin->traits.series_axis) feed.high_end_field = *feed.pulses_field + 1;
  if (origin->finder == nullptr) return feed;
  feed.schema.scale = plan.edges[origin->input].stream.scale;
  if (origin == &feeder && !feeder.is_relayed) feed.announcer = feeder.emitting;
  if (feed.announcer != nullptr && feed.omission.kind == Omission::Kind::announced) feed.omission = {};
  feed.schema.width_axis = origin->traits.series_axis;
  feed.span_frames = std::max(feed.span_frames, origin->traits.span_frames);
  return feed;
}

// The schema that a combiner plans from: its clock's, on its own axes, with the look-ahead of its slowest input.
Schema connect_feeds(const Plan& plan, PlannedStage& stage, std::span<const NamedInput> named, Checker& check) {
  std::vector<Feed> feeds;
  for (const u32 number : stage.feeders) {
    const NamedInput& input = named[feeds.size()];
    if (feeds.emplace_back(describe_feed(plan, number)).span_frames != kUnbounded) continue;
    check.refuse(input.key, InputError(input.origin, fmt::format("'{}' gives its candidates only when the stream ends; "
                                                                 "give it a 'span' of some frames",
                                                                 input.name)));
  }
  const auto [clock, frame_axes] = stage.combiner->connect(feeds, check);
  stage.clock = stage.feeders[clock];
  const Schema& timing = feeds[clock].schema;
  Schema schema{.axes = {timing.axes[0]},
                .start_mjd = timing.start_mjd,
                .metadata = timing.metadata,
                .stride = timing.stride,
                .lookahead = timing.stride - 1,
                .observations = timing.observations};
  schema.axes.insert(schema.axes.end(), frame_axes.begin(), frame_axes.end());
  for (const Feed& feed : feeds) {
    const Schema& input = feed.schema;
    schema.behind = std::max(schema.behind, input.behind + ((input.widest - 1) * input.stride));
    schema.ahead = std::max(schema.ahead, input.ahead + ((input.widest + input.longest_sweep()) * input.stride) - 1);
    const u64 later_frames = saturating_add((schema.stride - 1) / feed.schema.stride, feed.span_frames - 1);
    schema.lookahead = std::max(
        schema.lookahead, saturating_add(feed.schema.lookahead, saturating_mul(later_frames, feed.schema.stride)));
  }
  return schema;
}

Grouper::Input describe_hits(const Plan& plan, u32 number) {
  Grouper::Input input{describe_feed(plan, number)};
  const PlannedStage* origin = &plan.numbered(number);
  while (origin->sifter != nullptr && origin->combiner == nullptr) origin = &plan.numbered(origin->clock);
  input.delay = saturating_add(input.feed.span_frames - 1, origin->combiner != nullptr ? origin->reach.lookahead : 0);
  input.has_runs = origin->traits.reports_runs && origin->traits.series_axis == 0;
  input.polarity = origin->traits.polarity;
  return input;
}

}  // namespace

Schema plan_sifter(const Plan& plan, PlannedStage& stage, std::span<const NamedInput> named, Checker& check) {
  stage.clock = stage.feeders[0];
  Schema schema =
      stage.combiner != nullptr ? connect_feeds(plan, stage, named, check) : describe_feed(plan, stage.clock).schema;
  if (Grouper* grouper = stage.grouper()) grouper->connect(describe_hits(plan, stage.clock));
  auto [fields, width_field, lookahead, is_subset] = stage.sifter->plan(schema, check);
  schema.fields = std::move(fields);
  schema.width_field = width_field;
  schema.lookahead = saturating_add(schema.lookahead, saturating_mul(lookahead, schema.stride));
  stage.reach.lookahead = lookahead;
  stage.traits = stage.stage->traits();
  stage.is_subset = is_subset;
  if (stage.combiner != nullptr) {
    for (u64* frames : {&schema.behind, &schema.ahead})
      *frames = saturating_add(*frames, saturating_mul(lookahead, schema.stride));
  }

  for (const u32 feeder : stage.feeders)
    stage.longest_wait = std::max(stage.longest_wait, plan.numbered(feeder).longest_wait);
  const u64 own_wait = stage.combiner != nullptr ? stage.combiner->patience() : lookahead;
  stage.longest_wait = saturating_add(stage.longest_wait, saturating_mul(own_wait, schema.stride));
  return schema;
}

}  // namespace sluice
