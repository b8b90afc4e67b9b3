#include "sluice/stages/sources/file_feed.hpp"

#include <thread>
#include <utility>

#include "sluice/stages/formats/scaled_reader.hpp"
#include "sluice/stages/formats/succession.hpp"

namespace sluice {
namespace {

void mark_scaled(StreamInfo& stream) {
  stream.packing.reset();
  stream.scaled_row_frames.reset();
}

// A table that happens to hold only integers still belongs with tables of reals.
void widen_integer_tables(std::span<FilePart> parts) {
  if (std::ranges::none_of(parts, [](const FilePart& part) { return part.stream.type == SampleType::float64; })) return;
  for (FilePart& part : parts) {
    if (!part.takes("columns") || part.options.dtype || part.stream.type == SampleType::float64) continue;
    part.options.real_numbers = true;
    part.stream.type = SampleType::float64;
    part.reader.reset();
  }
}

// A stream has one packing, so scaled files that differ in theirs can only meet as floats.
void scale_on_host_if_mixed(std::span<FilePart> parts) {
  const StreamInfo& first = parts[0].stream;
  const bool alike = std::ranges::all_of(parts, [&](const FilePart& part) {
    return part.stream.scaled_row_frames && part.stream.packing == first.packing;
  });
  for (FilePart& part : parts) {
    part.scaled_on_host = !alike && part.stream.scaled_row_frames;
    if (part.scaled_on_host) mark_scaled(part.stream);
  }
}

void refuse_other_metadata(const FilePart& part, const FilePart& first) {
  for (const std::string& key : first.seam.same_metadata) {
    const auto text_in = [&](const FilePart& file) {
      const auto found = file.stream.metadata.find(key);
      return found != file.stream.metadata.end() ? found->second : "absent";
    };
    if (text_in(part) != text_in(first)) {
      throw InputError(
          fmt::format("its {} is {}, and that of '{}' is {}", key, text_in(part), first.path.string(), text_in(first)));
    }
  }
}

class PartFeed final : public FileFeed {
 public:
  PartFeed(FilePart& part, const FeedContext& context)
      : part_(part),
        context_(context),
        reader_(part.reader
                    ? std::move(part.reader)
                    : part.format->open(part.unpacked ? part.unpacked->reopened() : InputFile::unpacked(part.path),
                                        part.options)),
        scaled_(reader_->stream.scaled_row_frames ? dynamic_cast<const ScaledReader*>(reader_.get()) : nullptr),
        warned_(!reader_->damage.empty()),
        growing_(part.options.growing),
        lost_(std::max<i64>(part.step, 0)),
        repeated_(std::max<i64>(-part.step, 0)) {
    StreamInfo now = reader_->stream;
    if (part.scaled_on_host) mark_scaled(now);
    if (now.type != part.stream.type || now.complex != part.stream.complex || now.packing != part.stream.packing ||
        now.frame_shape() != part.stream.frame_shape())
      throw InputError("it changed after the run began");
    reader_->helpers = &context.helpers;
    reader_->others_read_skipped = context.others_read_skipped;
  }

  [[nodiscard]] bool finished() const override { return reader_->finished && !growing_ && lost_ == 0; }

  bool wait(Duration timeout) override {
    if (lost_ != 0) return true;
    return naming(part_.path, [&] { return reader_->finished ? await_growth(timeout) : reader_->wait(timeout); });
  }

  void read(std::span<std::byte> into, Delivery& delivery) override {
    delivery.clear();
    delivery.gap = std::exchange(lost_, 0);
    if (delivery.gap != 0) return;
    if (repeated_ != 0) into = into.first(std::min<u64>(into.size(), repeated_ * part_.stream.frame_bytes()));
    delivery.frames = naming(part_.path, [&] {
      return part_.scaled_on_host ? read_as_floats(into, delivery.labels) : reader_->read(into, delivery.labels);
    });
    if (scaled_ != nullptr && !part_.scaled_on_host) delivery.scales = &scaled_->latest_scales();
    if (repeated_ != 0) {
      repeated_ -= delivery.frames;
      delivery.clear();
    }
    delivery.gap = std::exchange(reader_->gap, 0);
    delivery.gap_detail = std::exchange(reader_->gap_detail, {});
    for (const auto& [cause, warning] : std::exchange(reader_->incidents, {}))
      context_.incident(cause, warning.empty() ? "" : about(part_.path, warning));
  }

  u64 skip(u64 frames) override {
    if (lost_ != 0 || repeated_ != 0 || reader_->finished) return 0;
    return naming(part_.path, [&] { return reader_->skip(frames); });
  }

  void close() override {
    if (!reader_->damage.empty()) context_.incident("damaged_files", warned_ ? "" : about(part_.path, reader_->damage));
    try {
      if (reader_->finished) reader_->unusable.fail_if_most();
    } catch (const InputError& error) {
      context_.fail_at_end(InputError(about(part_.path, error.what())));
    }
  }

 private:
  // Once the file has stopped growing, the reader has what it held back to give.
  bool await_growth(Duration timeout) {
    constexpr Duration kLookPeriod = std::chrono::milliseconds(2);
    if (!stalled_since_) stalled_since_ = Clock::now();
    if (reader_->grow()) {
      reader_->damage.clear();
    } else if (context_.follow_timeout && Clock::now() - *stalled_since_ >= *context_.follow_timeout) {
      reader_->stop_growing();
      growing_ = false;
    } else {
      std::this_thread::sleep_for(std::min(timeout, kLookPeriod));
      return false;
    }
    stalled_since_.reset();
    reader_->finished = false;
    return true;
  }

  u64 read_as_floats(std::span<std::byte> into, std::vector<FrameLabel>& labels) {
    const StreamInfo& packed = reader_->stream;
    stored_.resize(into.size() / part_.stream.frame_bytes() * packed.frame_bytes());
    const u64 frames = reader_->read(stored_, labels);
    if (frames == 0) return 0;
    std::vector<std::byte> table;
    scaled_->latest_scales().add_to(table, 0);
    scale_frames(*packed.packing, {stored_.data(), 0, frames, packed.cells(), table},
                 reinterpret_cast<float*>(into.data()));
    return frames;
  }

  const FilePart& part_;
  const FeedContext& context_;
  std::unique_ptr<FrameReader> reader_;
  const ScaledReader* scaled_;
  bool warned_;  // of its damage, before the run
  bool growing_;
  u64 lost_;
  u64 repeated_;
  std::optional<Clock::time_point> stalled_since_;
  std::vector<std::byte> stored_;
};

// Only one file is open at a time.
class SeriesFeed final : public FileFeed {
 public:
  SeriesFeed(std::span<FilePart> parts, const FeedContext& context)
      : later_(parts.subspan(1)), context_(context), current_(open_part(parts[0], context)) {}

  [[nodiscard]] bool finished() const override { return later_.empty() && current_->finished(); }

  bool wait(Duration timeout) override { return current_->finished() || current_->wait(timeout); }

  void read(std::span<std::byte> into, Delivery& delivery) override {
    if (!current_->finished()) return current_->read(into, delivery);
    delivery.clear();
    current_->close();
    current_ = open_part(later_[0], context_);
    later_ = later_.subspan(1);
  }

  u64 skip(u64 frames) override { return current_->skip(frames); }

  void close() override { current_->close(); }

 private:
  std::span<FilePart> later_;
  const FeedContext& context_;
  std::unique_ptr<FileFeed> current_;
};

}  // namespace

std::string about(const std::filesystem::path& path, std::string_view message) {
  return fmt::format("{}: {}", path == "-" ? "standard input" : path.string(), message);
}

void reconcile(std::span<FilePart> parts) {
  widen_integer_tables(parts);
  scale_on_host_if_mixed(parts);
  // The stream takes this from the first.
  std::optional<u64>& shortest_row = parts[0].stream.scaled_row_frames;
  for (const FilePart& part : parts) shortest_row = std::min(shortest_row, part.stream.scaled_row_frames);
}

StreamInfo plan_series(std::span<FilePart> parts, bool ignore_times, Checker& check) {
  StreamInfo whole = parts[0].stream;
  for (size_t index = 1; index < parts.size(); ++index) {
    FilePart& part = parts[index];
    const FilePart& before = parts[index - 1];
    naming(part.path, [&] {
      refuse_unless_alike(part.stream, whole, parts[0].path.string(), Joining::in_a_row);
      refuse_other_metadata(part, parts[0]);
      if (!ignore_times) part.step = frames_between(before.stream, part.stream, before.seam, before.path.string());
      if (part.step > 0) {
        check.warn("path", about(part.path, fmt::format("it begins {} frames after the end of '{}'; that is a gap",
                                                        part.step, before.path.string())));
      }
    });
    whole.axes[0].length =
        saturating_add(whole.frames(), saturating_add(part.stream.frames(), std::max<i64>(part.step, 0)));
    if (part.step < 0 && whole.frames() != kUnbounded)
      whole.axes[0].length -= std::min<u64>(-part.step, part.stream.frames());
  }
  return whole;
}

std::vector<u64> seams_of(std::span<const FilePart> parts) {
  std::vector<u64> seams;
  u64 end = 0;
  for (const FilePart& part : parts.first(parts.size() - 1)) {
    if (part.stream.frames() == kUnbounded) break;
    end += part.step >= 0 ? part.step + part.stream.frames() : saturating_sub(part.stream.frames(), -part.step);
    if (end != 0 && (seams.empty() || end > seams.back())) seams.push_back(end);
  }
  return seams;
}

std::unique_ptr<FileFeed> open_part(FilePart& part, const FeedContext& context) {
  return naming(part.path, [&] { return std::make_unique<PartFeed>(part, context); });
}

std::unique_ptr<FileFeed> open_series(std::span<FilePart> parts, const FeedContext& context) {
  return std::make_unique<SeriesFeed>(parts, context);
}

}  // namespace sluice
