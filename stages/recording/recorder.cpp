#include "sluice/stages/recording/recorder.hpp"

#include <utility>
#include "sluice/kernels/widen/row_scales.hpp"
#include "sluice/stages/recording/description.hpp"

namespace sluice::recording {

using namespace std::chrono_literals;

StreamInfo Recorder::Setup::stored() const {
  StreamInfo stream = source;
  if (std::exchange(stream.scaled_row_frames, std::nullopt)) stream.packing.reset();
  return stream;
}

u64 Recorder::Setup::record_frames() const {
  return std::clamp<u64>(kUsualRecordBytes / stored().frame_bytes(), 1, block_frames);
}

u64 Recorder::Setup::bytes_for(u64 frames) const {
  if (source.table) return sizeof(Header) + (frames * bytes_of_hit(*source.table));
  return (frames * (stored().frame_bytes() + (source.has_labels ? sizeof(StoredLabel) : 0))) +
         (ceil_div(frames, record_frames()) * (sizeof(Header) + kAlignment));
}

Recorder::Recorder(Setup setup, Control& control)
    : setup_(std::move(setup)),
      frame_bytes_(setup_.stored().frame_bytes()),
      record_frames_(setup_.record_frames()),
      block_bytes_(setup_.bytes_for(setup_.block_frames)),
      record_bytes_(setup_.bytes_for(record_frames_)),
      control_(control),
      queue_(setup_.buffer_bytes),
      writer_(setup_.path, setup_.overwrite, control) {
  unfilled_.reserve(ceil_div(setup_.block_frames, record_frames_));
  if (setup_.live) queue_.touch();
}

void Recorder::begin(const std::string& description) {
  writer_.begin(description);
  thread_ = std::thread([this] { work(); });
}

Header Recorder::header_now(Kind kind) const {
  return {.kind = kind, .first = end_, .arrival_ns = latest_ns_, .unkept_frames = too_slow_frames_.get()};
}

bool Recorder::make_room(u64 bytes, u64 largest_record) {
  if (bytes + largest_record > setup_.buffer_bytes) return false;  // one tick can have any number of hits
  const auto has_room = [&] { return queue_.has_room(bytes, largest_record); };
  while (!setup_.live && !has_room() && !control_.aborted()) room_made_.wait(100ms, has_room);
  return has_room();
}

void Recorder::fill(Header& header, const Block& block) const {
  auto* payload = reinterpret_cast<std::byte*>(&header + 1);
  std::memset(payload + aligned(header.payload_bytes) - kAlignment, 0, kAlignment);
  const StreamInfo& source = setup_.source;
  const u64 skipped = header.first.frame - block.first;
  const std::byte* samples = block.samples + (skipped * source.frame_bytes());
  if (source.scaled_row_frames) {
    scale_frames(*source.packing, {samples, header.first.frame, header.frames, source.cells(), block.scales},
                 reinterpret_cast<float*>(payload));
  } else {
    std::memcpy(payload, samples, header.frames * frame_bytes_);
  }
  payload += header.frames * frame_bytes_;
  for (u64 frame = skipped; frame < skipped + (header.label_bytes() / sizeof(StoredLabel)); ++frame) {
    const StoredLabel label = StoredLabel::of(frame < block.labels.size() ? block.labels[frame] : kNoLabel);
    payload = std::ranges::copy(std::as_bytes(std::span(&label, 1)), payload).out;
  }
}

void Recorder::tap(const TappedBlock& tapped) {
  const Block& block = tapped.block;
  if (Position{block.restarts, block.first} < end_) return;  // abandoned after it was tapped
  if (!start_ || block.restarts != end_.restarts) {
    end_ = {block.restarts, block.first};
    if (setup_.observations->brings_dates) note_observation(end_);
  }
  if (!start_) start_ = block.arrival;
  latest_ns_ = std::max<i64>(static_cast<i64>(latest_ns_), (block.arrival - *start_).count());
  end_ = {block.restarts, block.first + block.frames};
  const bool has_hits = setup_.source.table.has_value();
  const u64 hit_bytes = sizeof(Header) + (block.rows.size() * sizeof(u64));
  if (!make_room(has_hits ? hit_bytes : block_bytes_, has_hits ? hit_bytes : record_bytes_)) {
    too_slow_frames_ += block.frames;
    return;
  }
  const u32 flags = std::exchange(next_serial_, block.serial + 1) != block.serial ? Header::kAfterDrop : 0;
  has_hits ? add_hits(block, flags) : add_frames(tapped, flags);
  queue_.publish();
  if (!setup_.live) records_added_.ring();  // a system call, which a live trigger is spared
}

void Recorder::add_hits(const Block& block, u32 flags) {
  Header header = header_now(Kind::frames);
  header.first.frame = block.first;
  header.frames = block.frames;
  header.flags = flags;
  header.payload_bytes = block.rows.size() * sizeof(u64);
  std::ranges::transform(block.rows, reinterpret_cast<u64*>(&queue_.reserve(header) + 1),
                         [](const Number& value) { return static_cast<u64>(value.integer); });
}

void Recorder::add_frames(const TappedBlock& tapped, u32 flags) {
  const Block& block = tapped.block;
  unfilled_.clear();
  for (u64 done = 0; done < block.frames; done += record_frames_) {
    Header header = header_now(Kind::frames);
    header.first.frame = block.first + done;
    header.frames = std::min(record_frames_, block.frames - done);
    header.flags =
        (done == 0 ? flags : 0) | (setup_.source.has_labels && done < block.labels.size() ? Header::kLabelled : 0);
    header.payload_bytes = (header.frames * frame_bytes_) + header.label_bytes();
    unfilled_.push_back(&queue_.reserve(header));
  }
  tapped.crew.share_out(unfilled_.size(), [&](u64 index, u64 /*worker*/) { fill(*unfilled_[index], block); });
}

void Recorder::note(const Change& change) {
  {
    const std::scoped_lock lock(changes_mutex_);
    changes_.push_back({queue_.added(), header_now(Kind::change), change});
  }
  if (change.pointing) note_observation({change.restarts, change.frame});
}

void Recorder::note_observation(Position position) {
  const std::shared_ptr<const Observation> observation = setup_.observations->at(position);
  if (std::exchange(noted_, observation) == observation) return;
  const std::scoped_lock lock(changes_mutex_);
  changes_.push_back({queue_.added(), header_now(Kind::observation), observation});
}

u64 Recorder::write_changes() {
  while (true) {
    const u64 added = queue_.added();  // first, so that every change before it is seen
    std::unique_lock lock(changes_mutex_);
    if (changes_.empty()) return added;
    if (changes_.front().mark > queue_.taken()) return changes_.front().mark;
    const NotedChange next = std::move(changes_.front());
    changes_.pop_front();
    lock.unlock();
    if (const Change* change = std::get_if<Change>(&next.what)) {
      writer_.add(next.header, StoredChange::to_json(*change), change->kind == Change::Kind::set);
    } else {
      writer_.add(next.header, json_of(*std::get<1>(next.what)));
    }
    writer_.flush();
  }
}

void Recorder::work() {
  constexpr u64 kWriteBytes = u64{1} << 20U;
  writer_.flush();
  for (bool warned = false;;) {
    const bool last = stopping_;
    if (const u64 before = write_changes(); before != queue_.taken()) {
      const std::span<std::byte> records = queue_.next_records(before, kWriteBytes);
      writer_.write(records);
      queue_.release(records.size());
      room_made_.ring();
    } else if (last) {
      break;
    } else {
      records_added_.wait(2ms, [&] { return queue_.added() != queue_.taken(); });
    }
    if (too_slow_frames_.get() != 0 && !std::exchange(warned, true))
      control_.warn("the disk is too slow for '" + setup_.path.string() +
                    "'; frames that are not recorded are counted");
  }
  if (finished_) writer_.add(header_now(Kind::end), "");
  writer_.flush();
}

void Recorder::stop() {
  stopping_ = true;
  records_added_.ring();
  if (thread_.joinable()) thread_.join();
}

void Recorder::finish() {
  finished_ = true;
  stop();
  writer_.close();
}

std::map<std::string, u64> Recorder::counts() const {
  return {{"frames_recorded", writer_.recorded_frames.get()},
          {"frames_lost_to_a_slow_disk", too_slow_frames_.get()},
          {"frames_lost_to_failed_writes", writer_.failed_frames.get()},
          {"bytes_written", writer_.bytes.get()}};
}

}  // namespace sluice::recording
