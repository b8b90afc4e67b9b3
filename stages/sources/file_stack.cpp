#include "sluice/stages/sources/file_stack.hpp"

#include <cstring>
#include <utility>

#include "sluice/stages/formats/succession.hpp"

namespace sluice {
namespace {

bool all_have_events(std::span<const FilePart> parts) {
  return std::ranges::all_of(parts, [](const FilePart& part) { return part.stream.has_labels; });
}

u64 end_of(const FilePart& part) {
  return saturating_add(part.step, part.stream.frames());
}

// The names of its metadata, and of the axes that have coordinates.
std::vector<std::string> what_is_stated_of(const StreamInfo& stream) {
  std::vector<std::string> names;
  for (const Axis& axis : stream.axes) names.push_back(axis.coordinate ? axis.name : "");
  for (const auto& [name, value] : stream.metadata) names.push_back(name);
  return names;
}

// One file's frame as all of them describe it: with any one's coordinates, and the metadata that none contradicts.
StreamInfo describe_one(std::span<const FilePart> parts) {
  StreamInfo one = parts[0].stream;
  // A file can be compared only in what both state, so it meets the first of each kind.
  std::map<std::vector<std::string>, const FilePart*> firsts;
  for (const FilePart& part : parts) {
    const StreamInfo& next = part.stream;
    for (const auto& [stated, earlier] : firsts)
      naming(part.path,
             [&, first = earlier] { refuse_unless_alike(next, first->stream, first->path, Joining::stacked); });
    firsts.try_emplace(what_is_stated_of(next), &part);
    for (size_t axis = 0; axis < one.axes.size(); ++axis) {
      if (!one.axes[axis].coordinate && next.axes[axis].coordinate) one.axes[axis] = next.axes[axis];
    }
    std::erase_if(one.metadata, [&](const auto& entry) {
      return next.metadata.contains(entry.first) && next.metadata.at(entry.first) != entry.second;
    });
    one.has_labels = one.has_labels || next.has_labels;
  }
  return one;
}

void add_channel_axis(StreamInfo& stream, u64 files) {
  std::vector<u64> shape = stream.frame_shape();
  shape.insert(shape.begin(), files);
  Axis axis = StreamInfo::of_shape(stream.type, shape).axes[1];  // which refuses a frame that is too large
  axis.name = "channel";
  if (stream.has_axis("channel")) {
    // Stages know the frequency channels of voltages by that name.
    const bool keeps_name = stream.metadata.contains("samples") && stream.metadata.at("samples") == "voltage";
    keeps_name ? axis.name = "file" : stream.axes[stream.find_axis("channel")].name = "subchannel";
  }
  stream.axes.insert(stream.axes.begin() + 1, std::move(axis));
}

void align_starts(std::span<FilePart> parts, StreamInfo& whole, Checker& check) {
  const std::optional<double> period = whole.frame_seconds();
  const auto start_of = [](const FilePart& part) { return part.stream.start_mjd.value_or(HUGE_VALL); };
  const FilePart& earliest = *std::ranges::min_element(parts, {}, start_of);
  whole.start_mjd = earliest.stream.start_mjd;
  for (FilePart& part : parts) {
    if (!period || !part.stream.start_mjd) continue;
    const long double seconds = (*part.stream.start_mjd - *whole.start_mjd) * kSecondsPerDay;
    if (seconds <= std::max(part.seam.slack_seconds, earliest.seam.slack_seconds)) continue;
    const long double frames = seconds / *period;
    if (frames >= std::min<long double>(earliest.stream.frames(), 0x1p60L) - 0.5L) {
      throw InputError(about(part.path, fmt::format("it begins {:.6g} s after '{}', which has ended by then. Stack "
                                                    "files of the same time, or set 'ignore_times: true'",
                                                    static_cast<double>(seconds), earliest.path.string())));
    }
    part.step = std::llround(frames);
    check.warn("path", about(part.path, fmt::format("it begins {:.2f} frames after '{}', and is stacked from frame {}",
                                                    static_cast<double>(frames), earliest.path.string(), part.step)));
  }
}

// A file, and those of its frames that have been read and not yet used.
class Channel {
 public:
  // An event counter that wraps or is reset begins a new lap, which comes after every event of the last.
  struct Place {
    u64 lap;
    u64 event;
    auto operator<=>(const Place&) const = default;
  };

  Channel(FilePart& file, u64 buffer_frames, const FeedContext& context)
      : part(file),
        feed(open_part(file, context)),
        frame_bytes_(file.stream.frame_bytes()),
        buffer_(buffer_frames * frame_bytes_) {}

  [[nodiscard]] u64 held() const { return delivery_.frames - used_; }
  [[nodiscard]] bool ended() const { return held() == 0 && feed->finished(); }
  [[nodiscard]] bool needs_reading() const { return held() == 0 && !feed->finished(); }
  [[nodiscard]] u64 next_frame() const { return next_frame_; }

  // The samples, scales and labels of the frames that are held.
  [[nodiscard]] const std::byte* samples() const { return buffer_.data() + (used_ * frame_bytes_); }
  [[nodiscard]] const RowScales* scales() const { return delivery_.scales; }
  [[nodiscard]] const FrameLabel& label(u64 ahead) const { return delivery_.labels[used_ + ahead]; }
  [[nodiscard]] Place place() const {
    const u64 event = label(0).event;
    return {latest_ ? latest_->lap + (event < latest_->event ? 1 : 0) : 0, event};
  }

  void read() {
    feed->read(buffer_, delivery_);
    if (delivery_.gap_detail.restarts != 0)
      throw InputError(about(part.path, "its sender restarted, so its frames cannot be lined up with others"));
    used_ = 0;
    pass(0);
  }

  void pass(u64 frames) {
    const u64 end = used_ + frames;
    for (; !delivery_.labels.empty() && used_ < end; ++used_) latest_ = place();
    used_ = end;
    next_frame_ += frames + (held() == 0 ? std::exchange(delivery_.gap, 0) : 0);
  }

  const FilePart& part;
  std::unique_ptr<FileFeed> feed;
  u64 left_out_in_a_row = 0;
  bool shares_clock = false;  // with the first file that has labels

 private:
  u64 frame_bytes_;
  std::vector<std::byte> buffer_;
  Delivery delivery_;
  u64 used_ = 0;
  u64 next_frame_ = 0;
  std::optional<Place> latest_;
};

class StackFeed final : public FileFeed {
 public:
  StackFeed(std::span<FilePart> parts, bool ignore_times, const FeedContext& context)
      : context_(context),
        by_event_(all_have_events(parts)),
        checks_time_tags_(!ignore_times),
        file_frame_bytes_(parts[0].stream.frame_bytes()) {
    constexpr u64 kBufferBytes = u64{4} << 20U;
    for (FilePart& part : parts)
      channels_.emplace_back(part, ceil_div(kBufferBytes, parts.size() * file_frame_bytes_), context);
    for (Channel& channel : channels_) {
      if (channel.part.stream.has_labels) labelled_.push_back(&channel);
    }
  }

  [[nodiscard]] bool finished() const override { return finished_; }

  bool wait(Duration timeout) override {
    bool ready = true;
    for (const Channel& channel : channels_)
      ready = (!channel.needs_reading() || channel.feed->wait(ready ? timeout : Duration{})) && ready;
    return ready;
  }

  void read(std::span<std::byte> into, Delivery& delivery) override {
    delivery.clear();
    for (Channel& channel : channels_) {
      if (channel.needs_reading()) channel.read();
    }
    if (std::ranges::any_of(channels_, &Channel::needs_reading)) return;
    if (const auto ended = std::ranges::find_if(channels_, &Channel::ended); ended != channels_.end())
      return by_event_ ? pass_last_records(*ended) : pass_last_frames(*ended, delivery);
    if (by_event_ ? align_events() : align_frames(delivery)) stack(into, delivery);
  }

  void close() override {
    for (const Channel& channel : channels_) channel.feed->close();
  }

 private:
  // Returns whether the files are level, and otherwise brings them closer.
  bool align_frames(Delivery& delivery) {
    const u64 lead = std::ranges::max_element(channels_, {}, &Channel::next_frame)->next_frame();
    delivery.gap = lead - std::exchange(next_frame_, lead);
    bool level = delivery.gap == 0;
    for (Channel& channel : channels_) {
      level = level && channel.next_frame() == lead;
      channel.pass(std::min(channel.held(), lead - channel.next_frame()));
    }
    return level;
  }

  bool align_events() {
    const Channel& lead = *std::ranges::max_element(channels_, {}, &Channel::place);
    bool level = true;
    for (Channel& channel : channels_) {
      for (; channel.held() != 0 && channel.place() < lead.place(); level = false) leave_out_record(channel, lead);
    }
    if (!level) return false;
    for (Channel& channel : channels_) channel.left_out_in_a_row = 0;
    return true;
  }

  void leave_out_record(Channel& channel, const Channel& lacking) {
    std::string warning;
    if (unpaired_++ == 0) {
      warning = about(channel.part.path,
                      fmt::format("its event {} is not in '{}'. Records that any file lacks are left out, and counted",
                                  channel.label(0).event, lacking.part.path.string()));
    }
    context_.incident("unpaired_records", warning);
    channel.pass(1);
    // One file may lack a long stretch. If each lacks the other's, their numbers have come apart.
    constexpr u64 kMostInARow = 64;
    if (++channel.left_out_in_a_row > kMostInARow && lacking.left_out_in_a_row > kMostInARow) {
      throw InputError(about(channel.part.path, fmt::format("from frame {} on, its event numbers do not pair with "
                                                            "those of '{}'. One of the two may go back or leap there",
                                                            next_frame_, lacking.part.path.string())));
    }
  }

  void pass_last_records(const Channel& ended) {
    for (Channel& channel : channels_) {
      while (channel.held() != 0) leave_out_record(channel, ended);
    }
    finished_ = std::ranges::all_of(channels_, &Channel::ended);
    if (finished_ && next_frame_ == 0 && unpaired_ != 0)
      throw InputError(about(ended.part.path, "no event number is in it and in all the files stacked with it"));
  }

  // A file of unknown length is read to its end, to count what is left over.
  void pass_last_frames(const Channel& ended, Delivery& delivery) {
    u64 end = next_frame_;
    bool foreseen = ended.part.stream.frames() != kUnbounded;
    finished_ = true;
    for (Channel& channel : channels_) {
      channel.pass(channel.held());
      const bool known = channel.part.stream.frames() != kUnbounded;
      end = std::max(end, known && !channel.ended() ? end_of(channel.part) : channel.next_frame());
      finished_ = finished_ && (known || channel.ended());
      foreseen = foreseen && known;
    }
    delivery.gap = end - std::exchange(next_frame_, end);
    if (end == ended.next_frame() || std::exchange(counted_short_file_, true)) return;
    context_.incident("unequal_files",
                      foreseen
                          ? ""
                          : about(ended.part.path, fmt::format("it ends at frame {}, before the files stacked with "
                                                               "it. Their later frames count as missing",
                                                               ended.next_frame())));
  }

  // Whether they are close enough to be of one trigger on one clock. Some boards' tags wrap at 30 bits.
  static bool same_time(const FrameLabel& one, const FrameLabel& other) {
    constexpr u64 kJitterTicks = 16;
    return (one.timestamp - other.timestamp + kJitterTicks) % (u64{1} << 30U) <= 2 * kJitterTicks;
  }

  // Why the labels show that these frames do not belong together, if they do. A board that misses a trigger may not
  // count it, so time tags that agree at first must go on agreeing.
  [[nodiscard]] std::optional<std::string> mismatch(const Channel& channel, u64 ahead) const {
    const FrameLabel& ours = channel.label(ahead);
    const FrameLabel& theirs = labelled_[0]->label(ahead);
    if (const u64 due = first_event_ + next_frame_ + ahead; !by_event_ && ours.event != due) {
      return fmt::format("it has event {} where {} is due, and is stacked with a file that has no event numbers",
                         ours.event, due);
    }
    if (!channel.shares_clock || same_time(ours, theirs)) return std::nullopt;
    return fmt::format(
        "its event {} has time tag {}, and that of '{}' has {}, though their first records agree. A board may have "
        "missed a trigger; 'ignore_times: true' goes by event numbers alone",
        ours.event, ours.timestamp, labelled_[0]->part.path.string(), theirs.timestamp);
  }

  void note_first_labels() {
    const FrameLabel& first = labelled_[0]->label(0);
    first_event_ = first.event - next_frame_;
    for (Channel* channel : labelled_) channel->shares_clock = checks_time_tags_ && same_time(channel->label(0), first);
  }

  // Counts the next frames on which the files agree. Those before a mismatch are given first, and the next read stops
  // at it.
  [[nodiscard]] u64 frames_that_agree(u64 most) const {
    for (u64 ahead = 0; ahead < most; ++ahead) {
      for (const Channel* channel : labelled_) {
        if (by_event_ && channel->label(ahead).event != labelled_[0]->label(ahead).event) return ahead;
        const std::optional<std::string> cause = mismatch(*channel, ahead);
        if (cause && ahead == 0) throw InputError(about(channel->part.path, *cause));
        if (cause) return ahead;
      }
    }
    return most;
  }

  void stack(std::span<std::byte> into, Delivery& delivery) {
    u64 frames = into.size() / (file_frame_bytes_ * channels_.size());
    for (const Channel& channel : channels_) frames = std::min(frames, channel.held());
    if (!labelled_.empty()) {
      if (!std::exchange(begun_, true)) note_first_labels();
      frames = frames_that_agree(frames);
      delivery.labels.assign(&labelled_[0]->label(0), &labelled_[0]->label(0) + frames);
    }
    if (channels_[0].scales() != nullptr) {
      scales_ = *channels_[0].scales();
      for (const Channel& channel : std::span(channels_).subspan(1)) scales_.extend(*channel.scales());
      delivery.scales = &scales_;
    }
    interleave(frames, into.data());
    for (Channel& channel : channels_) channel.pass(frames);
    delivery.frames = frames;
    next_frame_ += frames;
  }

  void interleave(u64 frames, std::byte* into) const {
    const auto copy = [&, step = file_frame_bytes_ * channels_.size()](auto bytes) {
      for (const Channel& channel : channels_) {
        const std::byte* from = channel.samples();
        for (u64 frame = 0; frame < frames; ++frame) std::memcpy(into + (frame * step), from + (frame * bytes), bytes);
        into += bytes;
      }
    };
    switch (file_frame_bytes_) {
      case 1: return copy(std::integral_constant<u64, 1>{});
      case 2: return copy(std::integral_constant<u64, 2>{});
      case 4: return copy(std::integral_constant<u64, 4>{});
      case 8: return copy(std::integral_constant<u64, 8>{});
      default: return copy(file_frame_bytes_);
    }
  }

  const FeedContext& context_;
  bool by_event_;
  bool checks_time_tags_;
  u64 file_frame_bytes_;
  std::vector<Channel> channels_;
  std::vector<Channel*> labelled_;
  RowScales scales_;

  u64 next_frame_ = 0;
  u64 first_event_ = 0;
  u64 unpaired_ = 0;
  bool begun_ = false;
  bool counted_short_file_ = false;
  bool finished_ = false;
};

}  // namespace

StreamInfo plan_stack(std::span<FilePart> parts, bool ignore_times, Checker& check) {
  StreamInfo whole = describe_one(parts);
  add_channel_axis(whole, parts.size());
  if (!ignore_times) align_starts(parts, whole, check);
  const auto [shortest, longest] = std::ranges::minmax_element(parts, {}, end_of);
  // Records that a file lacks are left out of the numbering. Frames that it lacks are a gap.
  whole.axes[0].length = end_of(all_have_events(parts) ? *shortest : *longest);
  if (!all_have_events(parts) && end_of(*shortest) != end_of(*longest) && end_of(*longest) != kUnbounded) {
    check.warn("path", about(shortest->path,
                             fmt::format("it ends {} frames before '{}', which are left out and count as missing",
                                         end_of(*longest) - end_of(*shortest), longest->path.string())));
  }
  return whole;
}

std::unique_ptr<FileFeed> open_stack(std::span<FilePart> parts, bool ignore_times, const FeedContext& context) {
  return std::make_unique<StackFeed>(parts, ignore_times, context);
}

}  // namespace sluice
