#include "sluice/stages/detectors/scan/scanner.hpp"

#include <utility>

namespace sluice {
namespace {

constexpr u64 kReplicateGroup = ReplicateCounts::kGroup;
constexpr u64 kGpuBatchBytes = u64{1} << 30U;
constexpr u64 kCpuBatchBytes = u64{16} << 20U;
constexpr u64 kMostGpuBatch = 16384;
constexpr u64 kMostCpuBatch = 2048;
constexpr u64 kBestsInStep = u64{1} << 18U;

// Work is counted in windows of one replicate.
constexpr u64 kGpuStepWork = u64{1} << 36U;
constexpr u64 kThreadStepWork = u64{1} << 28U;
constexpr u64 kWorkOfObserving = 64;
constexpr u64 kWorkOfOneCase = 128;

constexpr u64 kCasesOfGpuThread = 16;
// Above this mean count, halving is quicker than dropping cases. It decides the replicates, so it holds on every
// device.
constexpr u64 kMostDroppedInCell = 16;

template <class T>
void copy_items(const Work& work, T* to, const T* from, u64 count) {
  work.queue.copy(reinterpret_cast<std::byte*>(to), reinterpret_cast<const std::byte*>(from), count * sizeof(T));
}

}  // namespace

// At the start of both the page and the scratch memory. The samples follow in one, and the replicates in the other.
struct Scanner::Parts {
  Parts(const Scanner& scanner, Carver&& memory)
      : tables(memory, scanner.cells_, scanner.settings_.bins),
        table_bytes(memory.used()),
        bests(memory.take<BestZone>(scanner.most_bests_)),
        maxima(memory.take<double>(scanner.batch_)),
        bytes(memory.used()) {}

  StudyTables tables;
  u64 table_bytes;
  BestZone* bests;
  double* maxima;
  u64 bytes;
};

Scanner::Scanner(const ScanSettings& settings, const Geography& geography, bool on_gpu)
    : settings_(settings),
      geography_(geography),
      on_gpu_(on_gpu),
      cells_(u64{geography.sites} * settings.bins),
      most_bests_(std::max(std::min(kBestsInStep, rows()), settings.runs.size())),
      constants_(geography.tables),
      runs_(settings.runs, constants_) {
  const u64 fitting = std::bit_floor((on_gpu ? kGpuBatchBytes : kCpuBatchBytes) / (cells_ * sizeof(u32)));
  batch_ = std::min(std::clamp(fitting, kReplicateGroup, on_gpu ? kMostGpuBatch : kMostCpuBatch),
                    ceil_to(settings.replicates, kReplicateGroup));
}

u64 Scanner::sample_bytes() const {
  return settings_.periods * settings_.places * settings_.planes * size_of(settings_.type);
}

Needs Scanner::needs() const {
  const u64 shared = Parts(*this, Carver()).bytes;
  return {.scratch_bytes = shared + (batch_ * cells_ * sizeof(u32)),
          .constants = constants_,
          .state_bytes = (2 * sizeof(Offer) * geography_.centres) + (2 * sizeof(double) * settings_.replicates),
          .piece_bytes = shared + padded(sample_bytes())};
}

void Scanner::open(u64 first_frame) {
  first_frame_ = first_frame;
  centres_done_ = replicates_done_ = rows_done_ = drawn_ = 0;
  has_tables_ = has_uploaded_ = has_batch_ = false;
  top_score_ = 0;
  offers_.clear();
  maxima_.assign(settings_.replicates, 0);
}

// Maxima only rise, so once enough have reached the best cluster, none can be reported.
bool Scanner::is_hopeless() const {
  if (offers_.empty()) return true;
  if (!settings_.p_below) return false;
  const auto reaching =
      std::ranges::count_if(maxima_, [&](double maximum) { return maximum >= top_score_ - kScoreTolerance; });
  return static_cast<double>(reaching + 1) / static_cast<double>(maxima_.size() + 1) >= *settings_.p_below;
}

bool Scanner::finished() const {
  return has_tables_ && centres_done_ == geography_.centres &&
         (replicates_done_ == settings_.replicates || is_hopeless());
}

double Scanner::share_done() const {
  const double observed = static_cast<double>(centres_done_ * kWorkOfObserving) / geography_.centres;
  const double of_batch = static_cast<double>(batch_size() * rows_done_) / static_cast<double>(rows());
  return (observed + static_cast<double>(replicates_done_) + of_batch) /
         static_cast<double>(kWorkOfObserving + settings_.replicates);
}

void Scanner::keep(Archive& state) {
  state(centres_done_, offers_, top_score_, replicates_done_, rows_done_, maxima_);
}

// Under `p_below`, the first few replicates end most studies.
u64 Scanner::batch_size() const {
  const bool starts_small = !on_gpu_ && settings_.p_below && replicates_done_ == 0;
  return std::min(starts_small ? kReplicateGroup : batch_, settings_.replicates - replicates_done_);
}

u64 Scanner::batch_columns() const {
  return ceil_to(batch_size(), kReplicateGroup);
}

u64 Scanner::step_work(const Work& work) const {
  return on_gpu_ ? kGpuStepWork : kThreadStepWork * work.queue.crew().threads();
}

Cylinders Scanner::cylinders(const Work& work, const StudyTables& tables) const {
  const double most = static_cast<double>(study_.scorer.all_baseline) * settings_.max_share * Geography::kLeeway;
  return {.zones = geography_.zones_in(work.constants),
          .centres = geography_.centres,
          .bins = settings_.bins,
          .runs = runs_.in(work.constants),
          .run_count = static_cast<u32>(settings_.runs.size()),
          .baselines = tables.baselines,
          .most_baseline = static_cast<u64>(most),
          .scorer = study_.scorer};
}

void Scanner::start_step(const Work& work, std::span<std::byte> page) {
  const Parts host(*this, Carver(page.data()));
  const Parts device(*this, Carver(work.scratch));
  if (!has_tables_) {
    step_ = Step::fetch;
    return work.queue.copy(page.data() + host.bytes, work.window.samples, sample_bytes());
  }
  if (!std::exchange(has_uploaded_, true)) work.queue.copy(work.scratch, page.data(), host.table_bytes);
  if (centres_done_ < geography_.centres) return observe(work, host, device);
  const ReplicateCounts counts{reinterpret_cast<u32*>(work.scratch + device.bytes), cells_};
  has_batch_ ? raise(work, host, device, counts) : draw(work, device, counts);
}

void Scanner::observe(const Work& work, const Parts& host, const Parts& device) {
  const u64 runs = settings_.runs.size();
  const u64 cost = geography_.longest_zone * kWorkOfObserving;
  step_ = Step::observe;
  step_size_ = std::min(std::clamp<u64>(step_work(work) / (cost * runs), 1, most_bests_ / runs),
                        geography_.centres - centres_done_);
  run_grid(work.queue, {1, step_size_ * runs, cost},
           FindBestZones{cylinders(work, device.tables), device.tables.counts, static_cast<u32>(centres_done_),
                         device.bests});
  copy_items(work, host.bests, device.bests, step_size_ * runs);
}

void Scanner::draw(const Work& work, const Parts& device, const ReplicateCounts& counts) {
  NullModel null = study_.null_model(settings_, device.tables);
  null.first_replicate = replicates_done_;
  const u64 columns = batch_columns();
  step_ = Step::draw;
  if (null.model == ScanModel::poisson && null.cases > kMostDroppedInCell * cells_ && cells_ > 1) {
    const u64 half = std::bit_ceil(cells_) >> ++drawn_;
    run_grid(work.queue, {ceil_div(cells_ - half, 2 * half), columns, kWorkOfOneCase}, HalveCases{null, counts, half});
    has_batch_ = half == 1;
  } else {
    if (drawn_ == 0) run_grid(work.queue, {1, cells_ * columns}, ClearCounts{counts.counts});
    drawn_ = std::max(drawn_, study_.unseen_cases);
    const u64 cases = std::min(step_work(work) / (kWorkOfOneCase * columns), null.cases - drawn_);
    const u64 per_row = on_gpu_ ? kCasesOfGpuThread : cases;
    run_grid(work.queue, {ceil_div(cases, per_row), columns, per_row * kWorkOfOneCase},
             DropCases{null, counts, drawn_, drawn_ + cases, per_row});
    drawn_ += cases;
    has_batch_ = drawn_ == null.cases;
  }
  if (has_batch_ && settings_.bins > 1)
    run_grid(work.queue, {geography_.sites, columns, settings_.bins}, SumLaterBins{counts, settings_.bins});
}

void Scanner::raise(const Work& work, const Parts& host, const Parts& device, const ReplicateCounts& counts) {
  const u64 columns = batch_columns();
  step_ = Step::raise;
  step_size_ = std::clamp<u64>(step_work(work) / (geography_.longest_zone * columns), 1, rows() - rows_done_);
  // The replicates that only fill a group are never scored.
  std::fill(std::copy_n(maxima_.data() + replicates_done_, batch_size(), host.maxima), host.maxima + columns, HUGE_VAL);
  copy_items(work, device.maxima, host.maxima, columns);
  raise_maxima(work.queue, step_size_, columns,
               {cylinders(work, device.tables), counts, rows_done_, reinterpret_cast<u64*>(device.maxima)});
  copy_items(work, host.maxima, device.maxima, columns);
}

void Scanner::end_step(std::span<const std::byte> page) {
  const Parts host(*this, Carver(const_cast<std::byte*>(page.data())));
  if (step_ == Step::fetch) {
    study_ = Study(settings_, geography_, page.data() + host.bytes, first_frame_, host.tables);
    has_tables_ = true;
  } else if (step_ == Step::observe) {
    const size_t known = offers_.size();
    for (u64 centre = 0; centre < step_size_; ++centre)
      add_offers(settings_, static_cast<u32>(centres_done_++), host.bests + (centre * settings_.runs.size()), offers_);
    for (const Offer& offer : std::span(offers_).subspan(known)) top_score_ = std::max(top_score_, offer.zone.score);
  } else if (step_ == Step::raise) {
    std::copy_n(host.maxima, batch_size(), maxima_.data() + replicates_done_);
    rows_done_ += step_size_;
    if (rows_done_ < rows()) return;
    replicates_done_ += batch_size();
    rows_done_ = drawn_ = 0;
    has_batch_ = false;
  }
}

}  // namespace sluice
