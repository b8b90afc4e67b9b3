#include "sluice/stages/sources/hits/hit_reception.hpp"

#include <fmt/format.h>

#include <bit>
#include <cstring>

namespace sluice {

void HitWire::declare(Parameters& parameters) {
  parameters
      .add("row", row_,
           "The columns of one row and their types, in order, as in `{t: uint64, ch: uint16}`. They are little-endian, "
           "with no padding.")
      .required();
  keys_.declare(parameters);
  parameters.add("senders", senders_, "The number of senders, whose hits are merged by time.").between(1, 4096);
  parameters.add("wait", wait_, "How long a silent sender may hold the others back.");
}

std::optional<SourceInfo> HitWire::plan(const std::string& format, Checker& check) {
  if (!check.given("disorder"))
    check.refuse("disorder", "live hits need this bound on how far one may lie behind another; give 0 for sorted hits");
  std::optional<StreamInfo> described = keys_.describe(senders_, check);
  if (!described) return std::nullopt;
  stream_ = std::move(*described);
  for (const Keyed<SampleType>& column : row_)
    layout_.members.push_back(
        {column.key, column.value, std::exchange(layout_.bytes, layout_.bytes + size_of(column.value))});
  for (u64 sender = 0; sender < senders_ && check.clean(); ++sender) {
    check.attempt("hits", [&] { columns_.push_back(keys_.choose(layout_.stored_columns(), sender)); });
    clocks_.push_back(keys_.clock_of(sender, stream_.axes[0], check));
  }
  if (!check.clean()) return std::nullopt;
  const std::vector<std::byte> row(layout_.bytes);
  keys_.add_fields(columns_[0], layout_.view(columns_[0].to_read, row.data()), stream_, check);
  return SourceInfo{.stream = stream_, .format = format, .live = true};
}

MessageTally::Verdict MessageTally::judge(u32 number) {
  constexpr u32 kWindow = 64;
  const u32 latest = latest_.value_or(number - 1);
  if (const u32 ahead = number - latest; ahead != 0 && ahead < u32{1} << 31U) {
    const u64 awaited = static_cast<u64>(std::popcount(missing_)) + ahead - 1;
    seen_ = (ahead < kWindow ? seen_ << ahead : 0) | 1U;
    missing_ = (ahead < kWindow ? (missing_ << ahead) | ((u64{1} << ahead) - 1) : ~u64{0}) & ~u64{1};
    lost_ += awaited - static_cast<u64>(std::popcount(missing_));
    latest_ = number;
    return Verdict::fresh;
  }
  const u32 behind = latest - number;
  const u64 bit = behind < kWindow ? u64{1} << behind : 0;
  if (number == 0 && behind != 0 && (bit & ~seen_) == 0) {
    lost_ += static_cast<u64>(std::popcount(std::exchange(missing_, 0)));
    latest_ = 0;
    seen_ = 1;
    return Verdict::restarted;
  }
  missing_ &= ~bit;
  return (std::exchange(seen_, seen_ | bit) & bit) != 0 ? Verdict::repeated : Verdict::fresh;
}

u64 MessageTally::take_lost(bool at_end) {
  if (at_end) lost_ += static_cast<u64>(std::popcount(std::exchange(missing_, 0)));
  return std::exchange(lost_, 0);
}

HitReception::HitReception(const HitWire& wire, std::string unit, BlockWriter& writer)
    : wire_(wire), unit_(std::move(unit)), writer_(writer), merger_(*wire.stream_.table, writer) {
  for (const HitClock& clock : wire.clocks_) senders_.push_back({{wire.stream_, clock, /*doubts_leaps=*/true}});
}

void HitReception::refuse(const std::string& cause) {
  writer_.incident("malformed_" + unit_ + "s",
                   fmt::format("skipping a malformed {}: {}. Any more are only counted", unit_, cause));
}

void HitReception::count_lost(Sender& sender, bool at_end) {
  if (const u64 lost = sender.tally.take_lost(at_end)) {
    writer_.incident("missing_" + unit_ + "s",
                     fmt::format("a {} never came, and its hits are lost. Any more are only counted", unit_), lost);
  }
}

bool HitReception::check_number(const HitHeader& header, std::span<const std::byte> rows, Clock::time_point arrival) {
  Sender& sender = senders_[header.sender];
  const MessageTally::Verdict verdict = sender.tally.judge(header.number);
  count_lost(sender, /*at_end=*/false);
  if (verdict == MessageTally::Verdict::repeated) {
    writer_.incident("repeated_" + unit_ + "s",
                     fmt::format("skipping a {} whose number has come before. Any more are only counted", unit_));
    return false;
  }
  // Several senders share a clock, which cannot begin again for one of them.
  if (verdict == MessageTally::Verdict::restarted && senders_.size() == 1) {
    const HitColumns& columns = wire_.columns_[0];
    HitDecoder trial = sender.decoder;
    const std::vector<ColumnView> views = columns.views(wire_.layout_.view(columns.to_read, rows.data()));
    if (trial.place(columns, views, 1, writer_.next_frame()).late == 0) return true;
    merger_.release_before(kUnbounded, arrival);
    merger_.restart();
    sender.decoder.progress = {};
    writer_.incident("restarts", "the sender has restarted, and its ticks begin again");
  }
  return true;
}

void HitReception::add_rows(u32 sender, std::span<const std::byte> rows) {
  const HitColumns& columns = wire_.columns_[sender];
  HitDecoder& decoder = senders_[sender].decoder;
  while (!rows.empty()) {
    const u64 count = std::min(rows.size() / wire_.layout_.bytes, ColumnReader::kMostRows);
    const std::vector<ColumnView> views = columns.views(wire_.layout_.view(columns.to_read, rows.data()));
    const HitBatch batch = decoder.place(columns, views, count, writer_.next_frame());
    batch.report_to(writer_);
    std::vector<Number> hits = merger_.take_spare();
    decoder.make_rows(batch, views, *wire_.stream_.table, hits);
    merger_.add(std::move(hits));
    rows = rows.subspan(count * wire_.layout_.bytes);
  }
}

void HitReception::release(Clock::time_point now) {
  constexpr u64 kMostHeld = u64{1} << 24U;
  u64 complete = kUnbounded;
  for (const Sender& sender : senders_) {
    if (!sender.has_ended && now - sender.heard_at.value_or(*first_heard_at_) <= wire_.wait_)
      complete = std::min(complete, sender.decoder.complete_before());
  }
  if (merger_.held() > kMostHeld) {
    writer_.incident("early_releases",
                     fmt::format("over {} hits were waiting for earlier ones, and went on without them; lower "
                                 "'disorder' or 'wait'",
                                 kMostHeld));
  } else if (complete == kUnbounded) {
    return;  // those that are silent may yet go on
  }
  merger_.release_before(merger_.held() > kMostHeld ? kUnbounded : complete, now);
}

void HitReception::take(std::span<const std::byte> header, std::span<const std::byte> rows, Clock::time_point arrival) {
  HitHeader own;
  if (header.size() != sizeof own && (!header.empty() || senders_.size() > 1))
    return refuse(fmt::format("its header has {} bytes, and not {}", header.size(), sizeof own));
  if (!header.empty()) std::memcpy(&own, header.data(), sizeof own);
  if (own.sender >= senders_.size())
    return refuse(fmt::format("it is from sender {}, and 'senders' is {}", own.sender, senders_.size()));
  if (rows.size() % wire_.layout_.bytes != 0)
    return refuse(fmt::format("its {} bytes are not whole rows of {}", rows.size(), wire_.layout_.bytes));
  Sender& sender = senders_[own.sender];
  // An end is numbered too, so that the loss of the last rows shows. It may be sent many times.
  if (rows.empty() && !header.empty() && !sender.has_ended) sender.tally.judge(own.number);
  if (!rows.empty() && !header.empty() && !check_number(own, rows, arrival)) return;
  first_heard_at_ = first_heard_at_.value_or(arrival);
  sender.heard_at = arrival;
  sender.has_ended = sender.has_ended || rows.empty();
  add_rows(own.sender, rows);
  release(arrival);
}

void HitReception::finish() {
  for (Sender& sender : senders_) count_lost(sender, /*at_end=*/true);
  merger_.release_before(kUnbounded, Clock::now());
}

}  // namespace sluice
