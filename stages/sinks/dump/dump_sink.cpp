#include <fmt/format.h>

#include <utility>

#include "sluice/pipeline/planning/plan.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/pipeline/system/machine.hpp"
#include "sluice/stages/sinks/byte_size.hpp"
#include "sluice/stages/sinks/dump/dumper.hpp"

namespace sluice::dumps {
namespace {

constexpr u64 kMebibyte = u64{1} << 20U;

class DumpSink final : public Sink, public FrameTap {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("folder", setup_.folder, "Where the files go. It is created if need be.").required();
    parameters.add("on", on_,
                   "The stages whose candidates trigger a dump. By default all that publish; `none` leaves only "
                   "requests.");
    parameters.add("before", before_,
                   "Source frames, or time, to keep before a candidate's own. With neither this nor `after`, a dump "
                   "has all that the stages looked at.");
    parameters.add("after", after_, "The same after them.");
    parameters.add("longest", longest_,
                   "Dumps that overlap merge up to this length. By default four of the longest single dump, or 65,536 "
                   "frames or 16 MiB, whichever of those two is less, if that is more.");
    parameters.add("history", history_,
                   "How far back frames are held. By default what merging and spans need, or 64 MiB if that is more.");
    parameters.add("buffer", buffer_,
                   "Memory beyond the history, where frames wait for the disk. By default a second of a live stream, "
                   "from 64 MiB to 1 GiB. It is never less than four blocks.");
    parameters.add("format", setup_.format,
                   "`auto` is `fil` for filterbanks, the instrument's own format for voltages, and otherwise `npy`.");
    parameters.add("cap", cap_, "The most that the folder's files may take, those of earlier runs included.");
    parameters.add("at_cap", setup_.at_cap, "Whether a dump that does not fit is refused, or older dumps make room.");
  }

  void plan(Checker& check) override {
    std::error_code ignored;
    if (std::filesystem::exists(setup_.folder, ignored) && !std::filesystem::is_directory(setup_.folder, ignored))
      check.refuse("folder", fmt::format("'{}' is not a folder", setup_.folder.string()));
    check.attempt("cap", [&] { setup_.cap = bytes_in(cap_); });
    if (buffer_) check.attempt("buffer", [&] { buffer_bytes_ = bytes_in(*buffer_); });
  }

  [[nodiscard]] FrameTap* frame_tap() override { return this; }

  u64 plan_frames(const Plan& plan, Checker& check) override {
    const SourceInfo& source = plan.source_info;
    if (source.lends_on_device)
      check.refuse("type", "a dump needs frames in host memory, and this source's are on the GPU");
    if (source.stream.table) {
      check.refuse("type", "a dump holds frames, and this source gives hits; the `record` sink keeps those");
      return 0;
    }
    setup_.stream = source.stream;
    if (std::exchange(setup_.stream.scaled_row_frames, std::nullopt))
      setup_.scaled_from = std::exchange(setup_.stream.packing, std::nullopt);
    setup_.live = source.live;
    setup_.observations = source.observations;
    check.attempt("on", [&] { choose_triggers(plan.catalog); });
    u64 stored_frame_bytes = 0;
    check.attempt("format", [&] {
      const Contents contents(setup_.stream, setup_.format);
      const u64 unit = setup_.coverage.unit = contents.data().unit_frames();
      stored_frame_bytes = ceil_div(contents.data().bytes_of(unit), unit);
    });
    plan_coverage(plan, check);
    if (!check.clean()) return 0;

    const Coverage& coverage = setup_.coverage;
    const u64 least_frames = std::min(coverage.before + coverage.after + 1, source.stream.frames());
    const u64 least_bytes =
        saturating_add(Folder::share_of_cap(saturating_mul(least_frames, stored_frame_bytes)), Folder::share_of_cap(1));
    if (least_bytes > setup_.cap) check.refuse("cap", "one dump takes at least " + format_bytes(least_bytes));
    return plan_memory(source, plan.block_frames, stored_frame_bytes, check);
  }

  void open(const Catalog& catalog, Control& control) override { dumper_.emplace(setup_, catalog, control); }
  void begin() override { dumper_->begin(); }
  void tap(const TappedBlock& tapped) override { dumper_->tap(tapped); }
  void write(const CandidateBatch& batch) override { dumper_->write(batch); }
  void idle(u64 /*decided_before*/) override { dumper_->idle(); }
  void finish(u64 /*decided_before*/) override { dumper_->finish(); }
  std::optional<std::string> dump(const DumpRequest& request) override { return dumper_->dump(request); }

  [[nodiscard]] SinkReport report() const override {
    return dumper_ ? dumper_->report() : SinkReport{"dump", setup_.folder};
  }

 private:
  [[nodiscard]] u64 frames_in(u64 bytes) const { return bytes / setup_.stream.frame_bytes(); }

  void choose_triggers(const Catalog& catalog) {
    std::vector<std::string> names;
    for (const Schema& schema : catalog) {
      setup_.triggers.push_back(schema.published && (on_.empty() || std::ranges::count(on_, schema.stage) != 0));
      if (schema.published) names.push_back(schema.stage);
    }
    if (on_.size() == 1 && on_[0] == "none") return;
    for (const std::string& name : on_) {
      if (std::ranges::count(names, name) == 0) throw InputError(unknown_name("publishing stage", name, names));
    }
  }

  void plan_coverage(const Plan& plan, Checker& check) {
    const Catalog& catalog = plan.catalog;
    const Axis& time = setup_.stream.axes[0];
    Coverage& coverage = setup_.coverage;
    check.attempt("before", [&] { coverage.before = before_ ? time.samples_reaching(*before_) : 0; });
    check.attempt("after", [&] { coverage.after = after_ ? time.samples_reaching(*after_) : 0; });
    const std::vector<Context> contexts = Context::of_stages(plan);
    const bool has_context = !before_ && !after_;
    if (has_context) coverage.contexts = contexts;
    u64 single = 1;
    u64 longest_span = 0;
    bool has_runs = false;
    for (size_t stage = 0; stage < catalog.size(); ++stage) {
      if (!setup_.triggers[stage]) continue;
      const Schema& schema = catalog[stage];
      has_runs = has_runs || (schema.width_field && schema.widest == 1) || Pulses::first_field_of(schema) ||
                 plan.numbered(static_cast<u32>(stage)).grouper() != nullptr;
      const Context& context = contexts[stage];
      const u64 back =
          saturating_add(coverage.reach_back(schema, schema.widest), has_context ? context.most_before() : 0);
      const u64 on = has_context ? saturating_add(coverage.reach_on(schema, schema.widest, 0), context.most_after())
                                 : coverage.reach_on(schema, schema.widest, schema.longest_sweep());
      single = std::max(single, saturating_add(back, on));
      if (const u64 span = std::min(context.span(), time.length); span != kUnbounded)
        longest_span = std::max(longest_span, span);
      // A run is settled by the frame after its last.
      coverage.delay = std::max(coverage.delay, saturating_add(saturating_add(back, schema.lookahead), schema.stride));
    }

    coverage.delay = saturating_add(coverage.delay, coverage.unit - 1);
    plan_lengths(saturating_add(single, 2 * (coverage.unit - 1)), longest_span, check);
    if (has_runs) coverage.delay = saturating_add(coverage.delay, 2 * usual_run_frames());
  }

  // `single` is the longest dump of one candidate.
  void plan_lengths(u64 single, u64 longest_span, Checker& check) {
    const Axis& time = setup_.stream.axes[0];
    Coverage& coverage = setup_.coverage;
    coverage.longest = std::max(saturating_mul(single, 4), std::min<u64>(frames_in(16 * kMebibyte), 65536));
    check.attempt("longest", [&] {
      if (!longest_) return;
      coverage.longest = time.whole_samples_in(*longest_);
      if (coverage.longest < single)
        throw InputError(fmt::format("one candidate's dump can take {} frames, so it cannot be less", single));
    });
    coverage.history = std::max(saturating_add(saturating_add(coverage.longest, coverage.delay), longest_span),
                                frames_in(64 * kMebibyte));
    check.attempt("history", [&] {
      if (!history_) return;
      coverage.history = time.whole_samples_in(*history_);
      if (coverage.history < std::max(single, coverage.delay)) {
        throw InputError(fmt::format(
            "{} frames are too few: a dump can be {} frames long, and begin {} before its candidate is decided",
            coverage.history, single, coverage.delay));
      }
      if (longest_ && coverage.history < coverage.longest) throw InputError("it cannot be less than 'longest'");
      coverage.longest = std::min(coverage.longest, coverage.history);
    });
  }

  // A run's width has no bound, and waiting for a long one must not keep a slow stream's dumps from the disk.
  [[nodiscard]] u64 usual_run_frames() const {
    constexpr double kMost = 2048;
    return static_cast<u64>(std::min(kMost, 1 / setup_.stream.frame_seconds().value_or(1 / kMost)));
  }

  [[nodiscard]] u64 choose_buffer_bytes(const SourceInfo& source) const {
    if (buffer_bytes_) return *buffer_bytes_;
    const std::optional<double> seconds = source.stream.frame_seconds();
    const double rate = source.live ? source.frames_per_second.value_or(seconds ? 1 / *seconds : 0) : 0;
    const double bytes = rate * static_cast<double>(setup_.stream.frame_bytes());
    return static_cast<u64>(std::clamp<double>(bytes, 64 * kMebibyte, 1024 * kMebibyte));
  }

  u64 plan_memory(const SourceInfo& source, u64 block_frames, u64 stored_frame_bytes, Checker& check) {
    const u64 buffer = std::max(frames_in(choose_buffer_bytes(source)), saturating_mul(block_frames, 4));
    setup_.capacity = saturating_add(setup_.coverage.history, buffer);
    setup_.headroom = source.live ? buffer / 4 : 0;
    if (const u64 all = std::max(source.stream.frames(), block_frames); all <= setup_.capacity) {
      setup_.capacity = all;
      setup_.headroom = 0;
    }
    const u64 frame_bytes = setup_.stream.frame_bytes();
    const u64 chunks =
        std::max(frames_in(Dumper::kChunkBytes), setup_.coverage.unit) * (frame_bytes + stored_frame_bytes);
    const u64 bytes = saturating_add(History::bytes_for(frame_bytes, setup_.capacity), chunks);
    if (const u64 available = available_host_bytes(); bytes > available) {
      check.refuse(buffer > setup_.coverage.history ? "buffer" : "history",
                   fmt::format("the dump sink's history and buffer need {} of memory, and {} is available",
                               format_bytes(bytes), format_bytes(available)));
    }
    return bytes;
  }

  OneOrMore<std::string> on_;
  std::optional<Quantity> before_;
  std::optional<Quantity> after_;
  std::optional<Quantity> longest_;
  std::optional<Quantity> history_;
  std::optional<Quantity> buffer_;
  Quantity cap_{10, "GB"};

  std::optional<u64> buffer_bytes_;
  Setup setup_;
  std::optional<Dumper> dumper_;
};

const Registration<DumpSink> kRegistration("dump", "Writes the source's frames around each candidate to files.");

}  // namespace
}  // namespace sluice::dumps
