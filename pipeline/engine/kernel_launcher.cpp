#include "sluice/pipeline/engine/kernel_launcher.hpp"

#include <utility>

#include "sluice/kernels/marks/marks.hpp"
#include "sluice/pipeline/archive.hpp"

namespace sluice {

Receipt KernelLauncher::Share::receipt() const {
  return {std::atomic_ref(status().receipt.bits).load(std::memory_order_acquire)};
}

KernelLauncher::KernelLauncher(const Plan& plan, const PlannedStage& stage, Queue& queue, ThreadPool& pool, u64* nans)
    : stage_(stage),
      device_(*plan.devices.on(stage.side())),
      queue_(queue),
      pool_(pool),
      nans_(nans),
      input_(plan.edges[stage.input].stream),
      input_frame_bytes_(input_.frame_bytes()),
      output_frame_bytes_(stage.transform != nullptr ? plan.edges[stage.output].stream.frame_bytes() : 0),
      timing_(plan.run.timing),
      timed_by_events_(plan.run.timing && !stage.needs.signs_receipt),
      lanes_(plan.lanes) {
  replace_constants(stage);
  for (const PlannedStage& part : stage.absorbed) replace_constants(part);
  gather_steps();
  if (plan.run.wait == Wait::resident && stage.needs.mailbox_bytes != 0)
    mailbox_ = device_.allocate_shared(stage.needs.mailbox_bytes);
  for (u64 share = 0; share < stage.shares; ++share) scratch_.push_back(device_.allocate(stage.scratch_bytes()));
  if (stage.needs.tallies != 0) tallies_ = device_.allocate(stage.needs.tallies * sizeof(u64));
  const u64 result_bytes = padded(sizeof(Status)) + (stage.page_pieces * stage.needs.piece_bytes);
  if (stage.veto_cells && stage.needs.counts_nans) nans_met_ = device_.allocate(sizeof(u64));
  if (stage.veto_cells && !stage.veto_cells->empty()) {
    veto_cells_ = device_.allocate(stage.veto_cells->size());
    queue_.copy(veto_cells_.get(), std::as_bytes(std::span(*stage.veto_cells)).data(), stage.veto_cells->size());
    queue_.finish();
  }
  for (LaneWork& lane : lanes_) {
    lane.ports = {std::vector<Window>(stage.sides.size()), std::vector<std::byte*>(stage.outputs.size())};
    for (const Memory& scratch : scratch_) {
      Share& share = lane.shares.emplace_back(
          Share{.scratch = scratch.get(), .ports = &lane.ports, .results = device_.allocate_shared(result_bytes)});
      if (stage.locator) share.column_entries = device_.allocate_shared(stage.page_pieces * sizeof(ColumnEntry));
      if (stage.veto_cells) share.nan_marks = device_.allocate_shared(1 + stage.most_frames);
    }
    lane.started = device_.make_event();
    lane.ended = device_.make_event();
  }
}

void KernelLauncher::replace_constants(const PlannedStage& part) {
  dismiss();
  queue_.finish();
  const std::span<const std::byte> bytes = part.needs.constants;
  Constants& constants = constants_[part.number];
  if (bytes.empty()) return;
  if (bytes.size() > constants.capacity) constants = {device_.allocate(bytes.size()), bytes.size()};
  queue_.copy(constants.memory.get(), bytes.data(), bytes.size());
  queue_.finish();
}

void KernelLauncher::gather_steps() {
  steps_ = SampleSteps{input_.type};
  for (const PlannedStage& part : stage_.absorbed)
    part.transform->add_step(steps_, constants_[part.number].memory.get());
}

void KernelLauncher::keep(Archive& state) {
  // A checkpoint may be older than a stage's last tallies, which then start from 0.
  const u64 tally_bytes = stage_.needs.tallies * sizeof(u64);
  u64 kept_bytes = tally_bytes;
  if (state.loading()) Archive{state}(kept_bytes);
  state.keep_memory(tallies_.get(), std::min(kept_bytes, tally_bytes), queue_);
  if (stage_.reach.accumulates) state.keep_memory(scratch_[0].get(), stage_.needs.scratch_bytes, queue_);
}

// A share is just what a smaller block would have been, which no stage's result depends on.
void KernelLauncher::divide(LaneWork& lane, const Window& window) const {
  std::byte* output = lane.ports.outputs.empty() ? nullptr : lane.ports.outputs[0];
  if (lane.shares.size() == 1) {
    lane.used = window.empty() ? 0 : 1;
    lane.shares[0].window = window;
    lane.shares[0].output = output;
    lane.shares[0].column = lane.ports.column;
    return;
  }
  const Reach& reach = stage_.reach;
  const u64 frames = std::max(ceil_div(window.end - window.begin, lane.shares.size()), stage_.least_share);
  lane.used = 0;
  for (u64 begin = window.begin; begin < window.end; begin += frames) {
    const u64 end = std::min(begin + frames, window.end);
    const u64 first = std::max(window.first, saturating_sub(begin * reach.stride, reach.history));
    const u64 input_end = std::min(((end - 1) * reach.stride) + reach.lookahead + 1, window.first + window.frames);
    Share& share = lane.shares[lane.used++];
    share.window = window;
    share.window.samples += (first - window.first) * input_frame_bytes_;
    share.window.first = first;
    share.window.frames = input_end - first;
    share.window.begin = begin;
    share.window.end = end;
    if (lane.ports.column != nullptr) share.column = lane.ports.column + ((first - window.first) * input_.cells());
    share.output = output + ((begin - window.begin) * output_frame_bytes_);
  }
}

Work KernelLauncher::work_on(const Window& window, std::byte* scratch, u64* nans) const {
  const std::byte* constants = constants_.at(stage_.number).memory.get();
  Work work{queue_, window, scratch, constants, nans, mailbox_.get(), reinterpret_cast<u64*>(tallies_.get())};
  work.steps = &steps_;
  return work;
}

void KernelLauncher::run(const Share& share, u64 resume_at, bool signs, u64* nans) const {
  Work work = work_on(share.window, share.scratch, nans);
  work.sides = share.ports->sides;
  if (stage_.transform != nullptr) work.more_outputs = std::span(share.ports->outputs).subspan(1);
  Status& status = share.status();
  if (stage_.transform != nullptr) return stage_.transform->transform(work, share.output, &status.fault);
  const bool marks_nans = share.nan_marks && resume_at == 0;
  if (marks_nans && !nans_met_) mark_nan_frames(share, nullptr);
  if (stage_.detector == nullptr) return;  // a span search takes its steps from the ordered half
  if (signs) std::atomic_ref(status.receipt.bits).store(0, std::memory_order_relaxed);
  if (nans == nullptr) work.nans = reinterpret_cast<u64*>(nans_met_.get());
  stage_.detector->search(
      work, {share.pieces(), stage_.page_pieces, &status.page, resume_at, signs ? &status.receipt : nullptr});
  // A CPU's search stops counting where its page overflows. Only a GPU can read its own count.
  if (marks_nans && nans_met_ && (queue_.on_gpu() || status.page.more || peek(work.nans) != 0))
    mark_nan_frames(share, queue_.on_gpu() ? work.nans : nullptr);
  if (share.column == nullptr) return;
  run_grid(queue_, {1, GatherColumn::kThreads},
           GatherColumn{share.pieces(), stage_.needs.piece_bytes, &status.page.pieces, *stage_.locator,
                        reinterpret_cast<const std::uint8_t*>(share.column),
                        reinterpret_cast<ColumnEntry*>(share.column_entries.get())});
}

void KernelLauncher::mark_nan_frames(const Share& share, const u64* nans_met) const {
  const Window& window = share.window;
  run_grid(queue_, {1, (window.end - window.begin) * input_.values()},
           MarkNanFrames{{input_.type, window.samples + ((window.begin - window.first) * input_frame_bytes_)},
                         input_.values(),
                         input_.complex ? 2U : 1U,
                         reinterpret_cast<const std::uint8_t*>(veto_cells_.get()),
                         reinterpret_cast<std::uint8_t*>(share.nan_marks.get()),
                         nans_met});
}

void KernelLauncher::warm_up(const Window& window) {
  divide(lanes_[0], window);
  const Share& share = lanes_[0].shares[0];
  run(share, 0, stage_.needs.signs_receipt, nullptr);
  while (stage_.needs.signs_receipt && !has_signed(0)) restart_if_lost(0);
  dismiss();
  queue_.finish();
  share.status() = {};
  if (!tallies_) return;
  const std::vector<std::byte> zeros(stage_.needs.tallies * sizeof(u64));
  queue_.copy(tallies_.get(), zeros.data(), zeros.size());
  queue_.finish();
}

void KernelLauncher::start(u64 lane_number, const Window& window) {
  LaneWork& lane = lanes_[lane_number];
  divide(lane, window);
  if (lane.used == 0) return;
  if (timed_by_events_) queue_.record(*lane.started);
  pool_.for_each(lane.used, [&](u64 share) { run(lane.shares[share], 0, stage_.needs.signs_receipt, nans_); });
  if (timed_by_events_) queue_.record(*lane.ended);
}

bool KernelLauncher::has_signed(u64 lane_number) const {
  const LaneWork& lane = lanes_[lane_number];
  return !stage_.needs.signs_receipt || lane.used == 0 || lane.shares[0].receipt().is_signed();
}

void KernelLauncher::restart_if_lost(u64 lane_number) {
  // In this order: a receipt may come just before the queue falls idle.
  if (stage_.needs.signs_receipt && queue_.idle() && !has_signed(lane_number))
    run(lanes_[lane_number].shares[0], 0, /*signs=*/true, nullptr);
}

void KernelLauncher::dismiss() const {
  if (mailbox_) stage_.detector->dismiss(mailbox_.get());
}

void KernelLauncher::collect(u64 lane_number, KernelResults& results) {
  const LaneWork& lane = lanes_[lane_number];
  results.windows.clear();
  results.nan_frames.clear();
  results.time.reset();
  if (lane.used == 0) return;
  const Clock::time_point start = timing_ ? Clock::now() : Clock::time_point{};
  for (const Share& share : std::span(lane.shares).first(lane.used)) {
    if (share.status().fault != 0) throw std::runtime_error(stage_.transform->fault_message());
    if (stage_.transform != nullptr) continue;
    results.windows.push_back({share.window, stage_.detector != nullptr ? first_page(share) : PiecePage{}});
    if (share.nan_marks) collect_nan_frames(share, results.nan_frames);
  }
  if (!timing_) return;
  const Duration collecting = Clock::now() - start;
  results.time = collecting + (timed_by_events_ ? lane.ended->since(*lane.started)
                                                : Duration(lane.shares[0].receipt().nanoseconds()));
}

// It leaves the marks clear for the share's next window.
void KernelLauncher::collect_nan_frames(const Share& share, std::vector<FrameRange>& frames) {
  std::byte* marks = share.nan_marks.get();
  if (std::exchange(marks[0], {}) == std::byte{}) return;
  for (u64 frame = share.window.begin; frame < share.window.end; ++frame) {
    if (std::exchange(marks[1 + frame - share.window.begin], {}) == std::byte{}) continue;
    if (frames.empty() || frames.back().end != frame) frames.push_back({frame, frame});
    ++frames.back().end;
  }
}

PiecePage KernelLauncher::first_page(const Share& share) {
  if (!stage_.needs.signs_receipt) return page_of(share, share.status().page);
  const u64 pieces = share.receipt().pieces();
  return pieces <= stage_.page_pieces ? page_of(share, {.pieces = pieces}) : next_page(share, 0);
}

PiecePage KernelLauncher::next_page(const Share& share, u64 resume_at) {
  run(share, resume_at, /*signs=*/false, nans_);
  queue_.finish();
  return page_of(share, share.status().page);
}

PiecePage KernelLauncher::page_of(const Share& share, const PageEnd& end) {
  PiecePage page{{share.pieces(), end.pieces * stage_.needs.piece_bytes}};
  stage_.detector->arrange(page.pieces);
  if (share.column != nullptr) {
    const std::span entries(reinterpret_cast<ColumnEntry*>(share.column_entries.get()), end.pieces);
    std::ranges::sort(entries, {}, &ColumnEntry::element);
    page.column = entries;
  }
  if (end.more) page.next = [this, &share] { return next_page(share, share.status().page.resume_at); };
  return page;
}

std::vector<u64> KernelLauncher::read_tallies() const {
  std::vector<u64> tallies(stage_.needs.tallies);
  queue_.copy(reinterpret_cast<std::byte*>(tallies.data()), tallies_.get(), tallies.size() * sizeof(u64));
  queue_.finish();
  return tallies;
}

}  // namespace sluice
