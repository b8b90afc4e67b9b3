#include "sluice/pipeline/planning/replacements.hpp"

#include <fmt/format.h>

#include <set>

#include "sluice/pipeline/observations.hpp"
#include "sluice/pipeline/planning/document.hpp"
#include "sluice/pipeline/planning/steps.hpp"
#include "sluice/pipeline/source_preview.hpp"

namespace sluice {
namespace {

// A key that is typed again differs too: a file that it names may have changed.
bool same(const Value& a, const Value& b) {
  return a.origin.name == b.origin.name && a.key == b.key && a.text == b.text && a.kind == b.kind &&
         std::ranges::equal(a.items, b.items, same);
}

std::set<std::string> keys_that_differ(const Value& a, const Value& b) {
  std::set<std::string> keys;
  for (const Value* map : {&a, &b}) {
    for (const Value& member : map->items) {
      if (!same(member_of(a, member.key), member_of(b, member.key))) keys.insert(member.key);
    }
  }
  return keys;
}

// Refuses a difference in any of the stage's keys that cannot change. Returns whether any key differs.
bool check_changeable(const Value& present, const std::string& name, const StageSpec& wanted) {
  const Parameters parameters = declared_by(*wanted.component);
  std::vector<std::string> changeable;
  for (const Parameter& parameter : parameters.list()) {
    if (parameter.is_changeable) changeable.push_back(parameter.name);
  }
  const std::set<std::string> keys = keys_that_differ(present, wanted.typed.map);
  for (const std::string& key : keys) {
    if (std::ranges::count(changeable, key) != 0) continue;
    throw InputError(fmt::format(
        "{}.{} cannot be changed while running; {}", name, key,
        changeable.empty() ? "no key of that stage can" : fmt::format("these can: {}", fmt::join(changeable, ", "))));
  }
  return !keys.empty();
}

// Only the keys that were typed anew, since a header may have replaced the others.
std::shared_ptr<const Pointing> change_of_pointing(const Value& present, const Value& wanted) {
  const Value& before = member_of(member_of(present, "source"), "pointing");
  Value changed = member_of(member_of(wanted, "source"), "pointing");
  if (same(before, changed)) return nullptr;
  std::erase_if(changed.items, [&](const Value& member) { return same(member, member_of(before, member.key)); });
  return std::make_shared<Pointing>(Reader<Pointing>::read(changed));
}

void copy_forms(const std::vector<PlannedStage>& from, Plan& to) {
  for (const PlannedStage& stage : from) {
    const auto replacement = std::ranges::find(to.stages, stage.number, &PlannedStage::number);
    if (replacement != to.stages.end()) replacement->form = stage.form;
    copy_forms(stage.absorbed, to);
  }
}

bool fits_in_place(const Plan& running, const Plan& replacements, size_t index, u32 number) {
  const auto shape_of = [&](const Plan& plan) {
    const PlannedStage& stage = plan.stages[index].part(number);
    const Needs& needs = stage.needs;
    return std::tuple(stage.reach.history, stage.reach.stride, stage.reach.batch,
                      stage.sifter == nullptr ? stage.reach.lookahead : 0, stage.reach.delay, needs.scratch_bytes,
                      needs.scratch_bytes_per_thread, needs.piece_bytes, needs.least_pieces,
                      stage.transform != nullptr ? plan.edges[stage.output].stream.describe() : "");
  };
  return shape_of(running) == shape_of(replacements) &&
         std::ranges::equal(running.catalog[number].fields, replacements.catalog[number].fields, {}, &Field::name,
                            &Field::name);
}

}  // namespace

Replacements plan_replacements(const Plan& running, const Value& present, const Value& wanted) {
  for (const std::string& section : keys_that_differ(present, wanted)) {
    if (section == "stages") continue;
    std::set<std::string> keys = keys_that_differ(member_of(present, section), member_of(wanted, section));
    if (section == "source" && keys.erase("pointing") != 0 && keys.empty()) continue;
    throw InputError(fmt::format("{}{} cannot be changed while running; only stages' keys can, and source.pointing",
                                 section, keys.empty() ? "" : "." + *keys.begin()));
  }
  const std::vector<Value>& before = member_of(present, "stages").items;
  const std::vector<Value>& after = member_of(wanted, "stages").items;
  if (before.size() != after.size()) throw InputError("stages cannot be added or removed while running");

  PipelineSpec spec{.run = running.run};
  for (const Value& stage : after) spec.stages.push_back(read_stage(stage, spec.findings.mistakes));
  spec.findings.mistakes.throw_if_any();
  std::set<u32> changed;
  for (u32 number = 0; number < after.size(); ++number) {
    if (check_changeable(before[number], stage_name(before[number]), spec.stages[number])) changed.insert(number);
  }

  Replacements replacements{.plan = std::make_unique<Plan>(), .pointing = change_of_pointing(present, wanted)};
  if (replacements.pointing && running.source_info.observations->is_reported_elsewhere)
    throw InputError("source.pointing cannot be changed here, since another process reports these candidates");
  Plan& plan = *replacements.plan;
  plan.source_info = running.source_info;
  plan.edges.push_back({.stream = running.source_info.stream});
  plan.edges[0].stream.noise.preview =
      std::make_shared<SourcePreview>(SourcePreview{running.edges[0].stream.noise.preview->frames});
  plan_graph(spec, plan);
  spec.findings.mistakes.throw_if_any();
  plan.run = running.run;
  copy_forms(running.stages, plan);
  fuse_stages(plan);
  if (!std::ranges::equal(running.stages, plan.stages, {}, &PlannedStage::label, &PlannedStage::label))
    throw InputError("that would alter which stages run, which takes a restart");

  for (size_t index = 0; index < plan.stages.size(); ++index) {
    const PlannedStage& whole = running.stages[index];
    const auto replace = [&](PlannedStage& replacement) {
      if (!changed.contains(replacement.number)) return;
      const PlannedStage& stage = whole.part(replacement.number);
      replacement.needs = replacement.stage->prepare(running.kernel_form_of(whole), whole.most_frames);
      stage.stage->vet(*replacement.stage);
      const bool alters_kept_frames = &stage != &whole && whole.reach.overlap() != 0;
      if (alters_kept_frames || !fits_in_place(running, plan, index, stage.number))
        throw InputError(
            fmt::format("that would alter what '{}' puts out or looks at, which takes a restart", stage.name));
      replacements.changed.emplace_back(index, &replacement);
    };
    std::ranges::for_each(plan.stages[index].absorbed, replace);
    replace(plan.stages[index]);
  }
  return replacements;
}

}  // namespace sluice
