#include "sluice/stages/sinks/dump/dumper.hpp"

#include <fmt/format.h>
#include <utility>

#include "sluice/stages/sinks/dump/sweep_request.hpp"

namespace sluice::dumps {
namespace {

constexpr std::chrono::milliseconds kLookPeriod(5);
constexpr size_t kMostQueuedDumps = 16384;
constexpr u64 kMostQueuedTriggers = u64{1} << 18U;
constexpr std::string_view kTooSlow = "dumps come faster than they can be written";

void copy_shared(Crew& crew, std::byte* to, const std::byte* from, u64 bytes) {
  constexpr u64 kLeastShare = u64{256} << 10U;
  const u64 share = std::max(padded(ceil_div(bytes, crew.threads())), kLeastShare);
  crew.for_each(ceil_div(bytes, share), [&](u64 part) {
    std::memcpy(to + (part * share), from + (part * share), std::min(share, bytes - (part * share)));
  });
}

std::string safe_name(std::string_view name) {
  constexpr size_t kLongest = 64;
  std::string safe(name.substr(0, kLongest));
  const auto is_unsafe = [](char letter) {
    return (letter < 'a' || letter > 'z') && (letter < 'A' || letter > 'Z') && (letter < '0' || letter > '9');
  };
  std::ranges::replace_if(safe, is_unsafe, '-');
  return safe;
}

// The part that holds the frame. For one that never came, as in a masked gap, the next that did or else the last.
std::optional<Loss> loss_at(u64 frame, const std::vector<const Part*>& came) {
  if (came.empty()) return Loss::gap;
  const auto part = std::ranges::upper_bound(came, frame, {}, &Part::end);
  return (part == came.end() ? came.back() : *part)->loss;
}

}  // namespace

Dumper::Dumper(Setup setup, const Catalog& catalog, Control& control)
    : setup_(std::move(setup)),
      catalog_(catalog),
      lines_(catalog),
      control_(control),
      history_(setup_.stream.frame_bytes(), setup_.capacity, setup_.headroom),
      contents_(setup_.stream, setup_.format, /*keeps_numbers=*/!setup_.coverage.contexts.empty(), setup_.observations),
      folder_(setup_.folder, setup_.cap, setup_.at_cap),
      chunk_(ceil_to(kChunkBytes, setup_.coverage.unit * setup_.stream.frame_bytes())),
      merger_(setup_.coverage),
      report_{.type = "dump", .destination = setup_.folder.string()} {
  for (const char* name : {"dumps", "bytes", "merged", "incomplete", "frames_lost", "deleted", "requests"})
    report_.counts[name] = 0;
}

Dumper::~Dumper() {
  {
    const std::scoped_lock lock(mutex_);
    quitting_ = true;
  }
  work_to_do_.notify_one();
  if (writer_.joinable()) writer_.join();
}

void Dumper::begin() {
  folder_.begin();
  writer_ = std::thread([this] { work(); });
}

void Dumper::tap(const TappedBlock& tapped) {
  if (!setup_.live) {
    std::unique_lock lock(mutex_);
    for (advance(); must_wait(tapped); advance()) progress_.wait_for(lock, kLookPeriod);
  }
  const Block& block = tapped.block;
  const u64 frame_bytes = setup_.stream.frame_bytes();
  handed_over_.store(tapped.candidates, std::memory_order_relaxed);
  history_.append({tapped.restarts, block.first}, block.frames, [&](std::byte* to, u64 skip, u64 frames) {
    if (!setup_.scaled_from)
      return copy_shared(tapped.crew, to, block.samples + (skip * frame_bytes), frames * frame_bytes);
    const u64 cells = setup_.stream.cells();
    scale_frames(*setup_.scaled_from,
                 {block.samples + (skip * cells * setup_.scaled_from->bits / 8), block.first + skip, frames, cells,
                  block.scales},
                 reinterpret_cast<float*>(to));
  });
}

// The executor waits only for a thread that has work to do, and so cannot deadlock.
bool Dumper::must_wait(const TappedBlock& tapped) const {
  const bool writer_is_busy = writing_ || next_job_is_ready();
  if (control_.aborted() || (!writer_is_busy && received_ >= tapped.candidates)) return false;
  if (writer_is_busy && is_swamped()) return true;
  Position kept = std::min(merger_.oldest_needed(), writing_.value_or(merger_.oldest_needed()));
  for (const Job& job : jobs_) kept = std::min(kept, {job.dump.restarts, job.dump.extent.first});
  return !history_.has_room(tapped.block.frames, kept);
}

bool Dumper::is_swamped() const {
  return jobs_.size() >= kMostQueuedDumps || queued_triggers_ >= kMostQueuedTriggers;
}

bool Dumper::next_job_is_ready() const {
  return !jobs_.empty() && history_.has_passed({jobs_.front().dump.restarts, jobs_.front().dump.extent.end});
}

void Dumper::advance() {
  history_.refresh();
  // Read after the history's end, so it is at least the count that goes with that.
  if (received_ >= handed_over_.load(std::memory_order_relaxed)) advance_to(history_.end());
  if (next_job_is_ready()) work_to_do_.notify_one();
}

void Dumper::advance_to(Position decided) {
  merger_.advance(decided, [&](Dump dump) {
    if (setup_.live && is_swamped())
      return account_for(dump, {{dump.extent.first, dump.extent.end, Loss::too_slow, std::string(kTooSlow)}});
    queued_triggers_ += dump.triggers.size();
    jobs_.push_back({std::move(dump)});
  });
}

void Dumper::trigger(const Candidate& candidate, const CandidateBatch& batch) {
  const Schema& schema = catalog_[candidate.stage];
  const std::optional<Extent> extent =
      setup_.coverage.of(schema, candidate, std::span(batch.fields).subspan(candidate.first_field), batch.restarts);
  const bool is_cut = !extent || extent->cut_before == Loss::no_longer_held || extent->cut_after == Loss::too_long;
  if (is_cut && !warned_of_.contains(Loss::no_longer_held)) {
    report_loss(Loss::no_longer_held,
                fmt::format("stage '{}' decided a candidate whose frames were not all held; raise the dump "
                            "sink's 'history' from {} frames",
                            schema.stage, setup_.coverage.history));
  }
  if (!extent) {
    ++report_.undelivered[enum_name(Loss::no_longer_held)];
    return;
  }
  Dump& dump = merger_.add(*extent);
  if (dump.triggers.size() == Dump::kMostListed) {
    ++dump.unlisted;
    return;
  }
  std::string json;
  lines_.append(json, candidate, batch.fields);
  json.pop_back();
  dump.triggers.push_back({received_, candidate.stage, saturating_mul(candidate.frame, schema.stride), extent->first,
                           extent->end, std::move(json)});
}

void Dumper::write(const CandidateBatch& batch) {
  const std::scoped_lock lock(mutex_);
  for (const Candidate& candidate : batch.candidates) {
    advance_to({batch.restarts, candidate.decision_frame});
    if (setup_.triggers[candidate.stage]) trigger(candidate, batch);
    ++received_;
  }
  advance();
  progress_.notify_all();
  if (setup_.live && (!merger_.empty() || !jobs_.empty())) work_to_do_.notify_one();
}

void Dumper::idle() {
  std::unique_lock lock(mutex_);
  advance();
  const std::vector<std::string> warnings = std::exchange(warnings_, {});
  lock.unlock();
  for (const std::string& warning : warnings) control_.warn(warning);
}

void Dumper::finish() {
  {
    std::unique_lock lock(mutex_);
    history_.close();
    advance_to({kUnbounded, kUnbounded});
    advance();
    progress_.wait(lock, [&] { return jobs_.empty() && !writing_; });
    if (!failure_.empty()) control_.fail_at_end(failure_);
  }
  idle();
}

// An alert can come before its burst has swept through this band. It waits for as long as that should take.
void Dumper::wait_for_frames(std::unique_lock<std::mutex>& lock, Position end) {
  constexpr std::chrono::seconds kSlack(2);
  constexpr double kLongestSeconds = 300;
  const double seconds =
      static_cast<double>(saturating_sub(end.frame, history_.end().frame)) * *setup_.stream.frame_seconds();
  if (seconds > kLongestSeconds) return;
  const auto deadline = Clock::now() + std::chrono::duration<double>(seconds) + kSlack;
  for (; !history_.has_passed(end) && !control_.stopping() && Clock::now() < deadline; advance())
    progress_.wait_for(lock, kLookPeriod);
}

std::string Dumper::dump(DumpRequest request) {
  if (request.frames == 0) throw InputError("a dump needs at least 1 frame");
  std::unique_lock lock(mutex_);
  advance();
  ++report_.counts["requests"];
  const u64 restarts = history_.end().restarts;
  if (request.sweep) {
    const Extent swept = frames_of(*request.sweep, setup_.observations->describe(setup_.stream, history_.end()));
    request = {swept.first, swept.frames()};
    wait_for_frames(lock, {restarts, setup_.coverage.in_whole_units(swept).end});
    if (history_.end().restarts != restarts) throw InputError("nothing was dumped, since the sender has restarted");
  }
  const Extent held = history_.latest(setup_.coverage.history);
  if (held.frames() == 0) return answer_request({}, held, restarts);
  const u64 first = request.first.value_or(request.frames ? saturating_sub(held.end, *request.frames) : held.first);
  u64 end = request.first && request.frames ? saturating_add(first, *request.frames) : held.end;
  if (end <= first) end = kUnbounded;

  const Extent wanted = setup_.coverage.in_whole_units({first, std::min(end, held.end)});
  Extent extent{std::clamp(wanted.first, held.first, held.end), std::clamp(wanted.end, held.first, held.end)};
  if (first >= held.end || end <= held.first) extent.first = extent.end;
  if (first < held.first) {
    const History::Stretch older = history_.find({restarts, first});
    const bool never_came = older.loss && !is_of_sink(*older.loss) && older.end >= std::min(end, held.first);
    extent.cut_before = never_came ? older.loss : Loss::no_longer_held;
  }
  if (end > held.end || first >= held.end) extent.cut_after = history_.find(history_.end()).loss;

  std::vector<Part> parts;
  if (extent.frames() > 0) {
    std::promise<std::vector<Part>> answer;
    std::future<std::vector<Part>> written = answer.get_future();
    jobs_.push_front({{restarts, extent}, std::move(answer)});
    work_to_do_.notify_one();
    lock.unlock();
    parts = written.get();
  }
  if (extent.cut_before) parts.insert(parts.begin(), {first, std::min(end, held.first), extent.cut_before});
  if (extent.cut_after) parts.push_back({std::max(first, held.end), end, extent.cut_after});
  return answer_request(parts, held, restarts);
}

SinkReport Dumper::report() const {
  const std::scoped_lock lock(mutex_);
  return report_;
}

// A live trigger may outrun its disk, its cap or its history, and goes on. A write that fails is always a failure.
void Dumper::report_loss(Loss loss, const std::string& cause) {
  if (!warned_of_.insert(loss).second) return;
  warnings_.push_back(cause + ". The trigger goes on, and lost dumps are counted");
  if (failure_.empty() && (!setup_.live || is_failed_write(loss))) failure_ = "dumps were lost: " + cause;
}

void Dumper::account_for(const Dump& dump, const std::vector<Part>& parts) {
  std::vector<const Part*> came;
  for (const Part& part : parts) {
    if (part.loss && !is_of_sink(*part.loss)) continue;
    came.push_back(&part);
    if (part.loss) {
      report_.counts["frames_lost"] += part.end - part.first;
      report_loss(*part.loss, part.detail);
    } else {
      ++report_.counts["dumps"];
      report_.counts["bytes"] += part.bytes;
      report_.counts["incomplete"] += part.complete ? 0 : 1;
    }
  }
  const auto count = [&](std::optional<Loss> loss, u64 candidates) {
    if (candidates > 0) (loss ? report_.undelivered[enum_name(*loss)] : report_.delivered) += candidates;
  };
  for (const Trigger& trigger : dump.triggers) count(loss_at(trigger.frame, came), 1);
  count(loss_at(kUnbounded, came), dump.unlisted);
  report_.counts["merged"] += saturating_sub(dump.triggers.size() + dump.unlisted, 1);
}

void Dumper::work() {
  for (std::unique_lock lock(mutex_); !quitting_;) {
    advance();
    if (!next_job_is_ready()) {
      // A live source's tap wakes no one.
      if (setup_.live && (!merger_.empty() || !jobs_.empty())) {
        work_to_do_.wait_for(lock, kLookPeriod);
      } else {
        work_to_do_.wait(lock);
      }
      continue;
    }
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    queued_triggers_ -= job.dump.triggers.size();
    writing_ = {job.dump.restarts, job.dump.extent.first};
    lock.unlock();
    std::ranges::sort(job.dump.triggers, {}, &Trigger::number);
    std::vector<Part> parts = write_dump(job.dump);
    lock.lock();
    writing_.reset();
    account_for(job.dump, parts);
    report_.counts["deleted"] = folder_.deleted();
    if (job.answer) job.answer->set_value(std::move(parts));
    progress_.notify_all();
  }
}

std::vector<Part> Dumper::write_dump(const Dump& dump) {
  std::vector<Part> parts;
  Extent extent{.end = dump.extent.first, .cut_after = dump.extent.cut_before};
  while (extent.end < dump.extent.end) {
    std::unique_lock lock(mutex_);
    history_.refresh();
    const History::Stretch stretch = history_.find({dump.restarts, extent.end});
    lock.unlock();
    extent = {extent.end, std::min(stretch.end, dump.extent.end), extent.cut_after,
              stretch.end < dump.extent.end ? stretch.next : dump.extent.cut_after};
    Part part{extent.first, extent.end, stretch.loss, std::string(kTooSlow)};
    try {
      if (!stretch.loss) part = write_file(dump, extent, stretch.offset);
    } catch (const WriteFailure& failure) {
      part = {extent.first, extent.end, failure.loss, failure.what()};
    } catch (const std::exception& failure) {
      part = {extent.first, extent.end, Loss::write_failed, fmt::format("cannot write a dump: {}", failure.what())};
    }
    if (part.loss) extent.cut_after = part.loss;
    if (extent.end - part.end >= setup_.coverage.unit)
      extent = {part.first, part.end, extent.cut_before, Loss::too_slow};
    if (part.end > part.first) parts.push_back(std::move(part));
  }
  return parts;
}

// The file ends early, or even holds nothing, if the history overtakes it.
Part Dumper::write_file(const Dump& dump, Extent extent, u64 offset) {
  DataFormat& format = contents_.data();
  const u64 unit = setup_.coverage.unit;
  // Where a cut falls inside a packet or a block, the rest of that cannot be stored.
  const Extent whole{ceil_to(extent.first, unit), extent.end / unit * unit, extent.cut_before, extent.cut_after};
  if (whole.first >= whole.end) return {extent.first, extent.end, Loss::gap};
  offset += whole.first - extent.first;
  extent = whole;
  const StreamInfo stream = contents_.stream_of(dump);
  const u64 header_bytes = format.header(stream, extent).size();
  std::string description = contents_.description(dump, extent);
  constexpr u64 kRoomForCut = 16;
  folder_.make_room(header_bytes + format.bytes_of(extent.frames()), description.size() + kRoomForCut);

  Draft data(folder_.path());
  const u64 chunk_frames = chunk_.size() / setup_.stream.frame_bytes();
  for (u64 done = 0; done < extent.frames(); done += chunk_frames) {
    const u64 frames = std::min(chunk_frames, extent.frames() - done);
    if (!history_.read(offset + done, frames, chunk_.data())) {
      if (done == 0) return {extent.first, extent.first, Loss::too_slow};
      extent = {extent.first, extent.first + done, extent.cut_before, Loss::too_slow};
      description = contents_.description(dump, extent);
      break;
    }
    data.write_at(header_bytes + format.bytes_of(done),
                  format.encode(stream, {chunk_.data(), extent.first, done, frames}));
  }
  data.write_at(0, format.header(stream, extent));
  const std::filesystem::path path =
      folder_.publish(stem_of(dump, extent.first), contents_.extension(), data, description);
  return {.first = extent.first,
          .end = extent.end,
          .detail = std::filesystem::absolute(path).string(),
          .bytes = data.bytes() + description.size(),
          .complete = !extent.cut_before && !extent.cut_after};
}

std::string Dumper::stem_of(const Dump& dump, u64 first) const {
  return fmt::format("{}{:012}_{}", dump.restarts == 0 ? "" : fmt::format("r{}_", dump.restarts), first,
                     dump.triggers.empty() ? "request" : safe_name(catalog_[dump.triggers[0].stage].stage));
}

}  // namespace sluice::dumps
