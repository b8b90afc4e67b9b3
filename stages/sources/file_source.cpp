#include <fmt/format.h>
#include <unistd.h>

#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/common/streams.hpp"
#include "sluice/stages/formats/band_reader.hpp"
#include "sluice/stages/formats/npy_header.hpp"
#include "sluice/stages/formats/side_file.hpp"
#include "sluice/stages/io/unpacked_stream.hpp"
#include "sluice/stages/recording/recorded_hits.hpp"
#include "sluice/stages/sources/file_feed.hpp"
#include "sluice/stages/sources/file_stack.hpp"
#include "sluice/stages/sources/pacer.hpp"
#include "sluice/stages/sources/reading_threads.hpp"
#include "sluice/stages/sources/stream_labels.hpp"

namespace sluice {
namespace {

using Path = std::filesystem::path;

// The keys that only some formats take.
constexpr std::array kFormatKeys{"dtype",         "shape",   "complex", "columns",      "dataset", "signed",
                                 "pol_type",      "scaled",  "order",   "sample_rate",  "threads", "decimal",
                                 "record_length", "channel", "board",   "opening_word", "tuning"};

// A link or a gzipped copy has the description of its original.
std::optional<SideFile> side_file_of(const FilePart& part) {
  const std::string ending = part.format->name == "sigproc" ? "fil" : std::string(part.format->name);
  for (Path data : {part.path, std::filesystem::weakly_canonical(part.path)}) {
    if (data.extension() == ".gz") data.replace_extension();
    if (data.extension() != "." + ending) continue;
    if (std::optional<SideFile> side = SideFile::beside(data); side && side->format == ending) return side;
  }
  return std::nullopt;
}

// A dump of voltages has a start of its own, which is more precise than the description's.
void take_axes(const SideFile& side, StreamInfo& stream) {
  const std::optional<long double> own_start = stream.start_mjd;
  const std::optional<Coordinate> seconds = side.stream.axes[0].coordinate_in("s");
  stream.axes = side.stream.axes;
  stream.start_mjd = side.stream.start_mjd;
  if (stream.start_mjd && own_start && seconds) stream.start_mjd = *own_start - (seconds->start / kSecondsPerDay);
}

// A filterbank has its own axes and start. Returns whether the frames are still those that were described.
bool add_description(const SideFile& side, bool was_saved_again, FrameReader& reader, Checker& check) {
  StreamInfo& stream = reader.stream;
  check.reads("path", side.path);
  const bool fits = side.describes(stream);
  if (side.format == "npy" && (was_saved_again || !fits)) {
    reader.doubts.push_back("'" + side.path.string() + "' describes another array, and is not used");
    return false;
  }
  if (side.format != "fil" && fits) take_axes(side, stream);
  stream.metadata.insert(side.stream.metadata.begin(), side.stream.metadata.end());
  stream.scale = side.stream.scale;
  if (fits) stream.noise = side.stream.noise;
  return fits;
}

class FileSource final : public Source, public BandSource {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("path", paths_, "The file, or files that follow one another in time. `-` is standard input.")
        .required();
    parameters.add("stack", stack_, "Reads the files side by side, as a new `channel` axis after `time`.");
    parameters.add(
        "format", format_,
        "`npy`, `npz`, `raw`, `text` (or `csv`), `wavedump`, `compass`, `sigproc`, `psrfits`, `hdf5`, `dada`, `guppi`, "
        "`vdif`, `sigmf`, `setiathome`, `satscan` or `recording`. By default the content decides.");
    parameters.add("dtype", options_.dtype, "The sample type of a raw file; optional for text and WaveDump.");
    parameters.add("shape", options_.shape, "The shape of one frame of a raw file.");
    parameters.add("complex", options_.complex, "Whether a raw sample is two values of `dtype`, the real part first.");
    parameters.add("columns", columns_,
                   "The columns of a text table, by name or number; by default all. For CoMPASS, the values to read in "
                   "place of waveforms.");
    parameters.add("decimal", options_.decimal,
                   "A text table's decimal mark; the other may then part thousands. By default the numbers decide.");
    parameters
        .add("record_length", options_.record_length, "The samples in a record of WaveDump text that has no headers.")
        .at_least(1);
    parameters.add("channel", channels_,
                   "The CoMPASS channels whose records are read. A file that has several needs it.");
    parameters.add("board", options_.board, "The CoMPASS board whose records are read.");
    parameters.add(
        "opening_word", options_.opening_word,
        "The first two bytes of a CoMPASS run, such as `0xCAED`, for a later part that is read without the first.");
    parameters.add("dataset", options_.dataset, "The array to read from a `.npz` or an HDF5 file.");
    parameters.add("signed", options_.is_signed,
                   "Whether SIGPROC or DADA integers are signed. By default the header decides, or else the samples.");
    parameters.add("pol_type", options_.pol_type,
                   "What a filterbank's planes hold, such as `AABB` or `IQUV`, where the file does not say.");
    parameters.add("scaled", options_.scaled, "Whether a PSRFITS file's scales, offsets and weights are applied.");
    parameters.add("order", options_.order, "The order of a DADA file's axes, slowest first, such as `TFP`.");
    parameters.add("sample_rate", sample_rate_,
                   "Samples a second in each channel, for VDIF and SigMF files that do not say.");
    parameters.add("tuning", tuning_,
                   "The centre frequency whose captures are read, of a SigMF recording that was retuned.");
    parameters.add("threads", options_.threads, "The VDIF threads to read. By default all.");
    parameters.add("ignore_times", ignore_times_, "Joins or stacks files whatever their start times and time tags.");
    parameters.add("renumber", renumber_, "Numbers a dump's frames from 0, even if it keeps those of its run.");
    parameters.add("follow", follow_, "Goes on reading the last file, or all stacked files, as they grow.");
    parameters.add("follow_timeout", follow_timeout_,
                   "Ends the stream when a followed file has not grown for this long. By default only a signal does.");
    parameters.add("rate", rate_, "Plays the frames at this rate, as a live stream.");
    labels_.declare(parameters);
  }

  std::optional<SourceInfo> plan(Checker& check) override {
    if (check.simulated_shape("dtype")) options_.dtype.reset();
    if (check.simulated_shape("shape")) options_.shape.reset();
    if (check.simulated_shape("complex")) options_.complex = false;
    options_.columns = columns_;
    options_.channels = channels_;
    if (!format_.empty()) check.attempt("format", [&] { find_format(format_); });
    if (sample_rate_) options_.sample_hertz = sample_rate_->hertz;
    if (tuning_) options_.tuning_hertz = tuning_->hertz;
    if (!follow_) check.refuse_if_typed("follow_timeout", "it needs 'follow: true'");
    const auto faulty = [&](const char* key) { return check.faulty(key); };
    if (faulty("path") || faulty("stack") || faulty("format") || std::ranges::any_of(kFormatKeys, faulty))
      return std::nullopt;
    for (const Path& path : paths_) {
      check.reads("path", path);
      check.attempt("path", [&] { naming(path, [&] { survey(path, check); }); });
    }
    if (check.faulty("path")) return std::nullopt;
    refuse_keys_that_do_not_suit(check);
    SourceInfo info{.format = parts_[0].format->name, .live = rate_.has_value(), .most_frames = most_frames_};
    if (rate_) info.frames_per_second = rate_->hertz;
    if (parts_.size() == 1) info.observations = parts_[0].reader->observations;
    const auto combine = [&] {
      reconcile(parts_);
      info.stream = (stack_ ? plan_stack : plan_series)(parts_, ignore_times_, check);
    };
    if (!check.attempt("path", combine)) return std::nullopt;
    if (stack_ && check.inherited("axes")) labels_.make_room_for_stack(info.stream);
    labels_.keep_what_suits(info.stream, options_.shape, check);
    if (!labels_.apply(info.stream, check)) return std::nullopt;
    number_from_first(info.stream);
    frame_bytes_ = info.stream.frame_bytes();
    info.is_pipe = std::ranges::any_of(parts_, &FilePart::is_pipe);
    info.can_be_read_again = !rate_ && !follow_ && !info.is_pipe;
    // A recording's length counts from frame 0, wherever it begins.
    if (!stack_ && info.format != "recording") info.seams = seams_of(parts_);
    return info;
  }

  u64 preview(std::span<std::byte> frames) override {
    if (std::ranges::any_of(parts_, &FilePart::is_pipe)) return 0;
    try {
      const FeedContext context{lone_thread(), std::nullopt, [](const std::string&, const std::string&) {}};
      const std::unique_ptr<FileFeed> feed = open_feed(context);
      Delivery delivery;
      u64 count = 0;
      for (; !feed->finished() && (count + 1) * frame_bytes_ <= frames.size() && feed->wait({});
           count += delivery.frames)
        feed->read(frames.subspan(count * frame_bytes_), delivery);
      return count;
    } catch (const InputError&) {  // the run itself will meet it, and say so
      return 0;
    }
  }

  bool keep_samples(u64 threads) override {
    const FilePart& part = parts_[0];
    auto* reader = dynamic_cast<BandReader*>(part.reader.get());
    if (parts_.size() != 1 || stack_ || follow_ || rate_ || first_frame_ != 0) return false;
    if (reader == nullptr || !reader->can_read_bands() || !part.reader->damage.empty()) return false;
    bands_ = reader;
    band_threads_ = std::min(threads, kMostReaders);
    return true;
  }

  void open(Device& /*consumer*/) override {
    if (bands_ != nullptr) band_readers_.emplace(band_threads_, Wait::sleep);
  }

  void read_band(const Band& band, std::span<std::byte> into) override {
    naming(parts_[0].path, [&] { bands_->read_band(band, into, *band_readers_); });
  }

  void produce(BlockWriter& writer) override {
    if (parts_[0].stream.table)
      return recording::play_hits(recording::RecordFile(InputFile::unpacked(paths_[0])), writer);
    if (bands_ != nullptr) return announce_frames(writer);
    ThreadPool readers = reading_threads(writer);
    const auto count = [&](const std::string& cause, const std::string& warning) {
      writer.incident({cause, warning, 1, /*warns_each_time=*/cause == "damaged_records"});
    };
    std::optional<InputError> failure;
    const FeedContext context{readers, follow_timeout_, count, writer.limits().schedule != nullptr,
                              [&](const InputError& cause) { failure = failure.value_or(cause); }};
    const std::unique_ptr<FileFeed> feed = open_feed(context);
    play(*feed, writer);
    feed->close();
    if (failure) throw InputError(*failure);
  }

 private:
  void refuse_keys_that_do_not_suit(Checker& check) const {
    for (const std::string key : kFormatKeys) {
      if (std::ranges::none_of(parts_, [&](const FilePart& part) { return part.takes(key); })) {
        check.refuse_if_typed(key, fmt::format("it does not apply to {} files", parts_[0].format->name));
      }
    }
    const auto cannot_grow = [](const FilePart& part) { return part.options.growing && !part.takes("follow"); };
    if (const auto part = std::ranges::find_if(parts_, cannot_grow); part != parts_.end())
      check.refuse("follow", fmt::format("{} files cannot be read while they grow", part->format->name));
    if (stack_ && std::ranges::any_of(parts_, [](const FilePart& part) { return part.takes("board"); }))
      check.refuse("stack", "CoMPASS channels trigger on their own, so their records cannot be paired");
    if (parts_[0].stream.table && (parts_.size() > 1 || stack_ || rate_ || parts_[0].is_pipe))
      check.refuse("path", "a recording of hits is read by itself, from its file; `sluice replay` can pace it");
  }

  // Raw samples are read from a pipe as they come. Other formats need all of it first.
  [[nodiscard]] std::unique_ptr<InputFile> readable(std::unique_ptr<InputFile> pipe) const {
    if (format_.empty() ? options_.dtype && options_.shape : find_format(format_).name == "raw") return pipe;
    const Path path = pipe->path();
    UnpackedStream contents(std::move(pipe));
    // A live stream whose layout was forgotten would never end.
    if (format_.empty() && ((path == "-" && isatty(STDIN_FILENO) != 0) || !contents.is_gzip())) {
      throw InputError(
          "a pipe is read as raw samples, which need 'dtype' and 'shape' (of one frame; [] for a single series), "
          "unless "
          "it is gzipped or 'format' is set");
    }
    return InputFile::spool(contents, path);
  }

  [[nodiscard]] const FileFormat& format_of(const InputFile& file, const Checker& check) const {
    if (!format_.empty()) return find_format(format_);
    // Later parts of a split run have nothing to be known by.
    if (!stack_ && !parts_.empty() && parts_.back().takes("opening_word") && !file.is_pipe())
      return *parts_.back().format;
    RawLayout layout = RawLayout::absent;
    if (options_.dtype && options_.shape) layout = check.inherited("shape") ? RawLayout::inherited : RawLayout::typed;
    const FileFormat& format = recognise_format(file, layout);
    const bool is_cut_into_records = format.name == "text" && options_.record_length && options_.columns.empty();
    return is_cut_into_records ? find_format("wavedump") : format;
  }

  void survey(const Path& path, Checker& check) {
    std::unique_ptr<InputFile> file = InputFile::unpacked(path);
    const bool is_pipe = file->is_pipe();
    if (is_pipe) file = readable(std::move(file));
    FilePart part{path, &format_of(*file, check), options_, is_pipe};
    // With a shape, an inherited dtype described raw samples and says nothing of this file.
    if (check.inherited("dtype") && options_.shape && !part.takes("shape")) part.options.dtype.reset();
    part.options.growing = follow_ && !is_pipe && (stack_ || &path == &paths_.back());
    if (part.options.growing && file->is_copy()) throw InputError("a gzipped file cannot be read while it grows");
    if (!stack_ && !parts_.empty() && parts_.back().format == part.format)
      part.options.metadata_before = parts_.back().stream.metadata;
    // The copies of a long list of files would fill the disk.
    if (file->is_copy() && (is_pipe || stack_ || parts_.empty())) part.unpacked = file->reopened();

    const std::optional<SideFile> side = is_pipe ? std::nullopt : side_file_of(part);
    if (side && part.options.pol_type.empty()) part.options.pol_type = metadata_of(side->stream, "pol_type");
    if (side && side->format == "vdif" && !part.options.sample_hertz && side->stream.frame_seconds())
      part.options.sample_hertz = std::round(1 / *side->stream.frame_seconds());  // a header holds only whole kHz

    const bool was_saved_again = side && !has_own_npy_header(*file);
    part.reader = part.format->open(std::move(file), part.options);
    if (side && add_description(*side, was_saved_again, *part.reader, check)) take_numbers(*side);
    part.stream = part.reader->stream;
    part.seam = part.reader->seam;
    most_frames_ = saturating_add(most_frames_, std::min(part.stream.frames(), part.reader->most_frames));
    for (const Path& companion : part.reader->companions) check.reads("path", companion);
    if (parts_.empty()) {
      for (const std::string& doubt : part.reader->doubts) check.warn("path", about(path, doubt));
    }
    if (!part.reader->damage.empty()) check.warn("path", about(path, part.reader->damage));
    // A long list of files would run out of descriptors, but a pipe cannot be opened again.
    if (!is_pipe && !stack_ && !parts_.empty()) part.reader.reset();
    parts_.push_back(std::move(part));
  }

  void take_numbers(const SideFile& dump) {
    if (dump.keeps_numbers && !renumber_ && paths_.size() == 1 && !follow_) first_frame_ = dump.first;
  }

  // A stream's length and its time count from frame 0, wherever it begins.
  void number_from_first(StreamInfo& stream) const {
    stream.metadata.erase("first_frame");
    if (first_frame_ == 0) return;
    stream.metadata["first_frame"] = std::to_string(first_frame_);
    Axis& time = stream.axes[0];
    time.length += first_frame_;
    if (time.coordinate) time.coordinate->start -= time.coordinate->step * static_cast<double>(first_frame_);
  }

  std::unique_ptr<FileFeed> open_feed(const FeedContext& context) {
    return stack_ ? open_stack(parts_, ignore_times_, context) : open_series(parts_, context);
  }

  void play(FileFeed& feed, BlockWriter& writer) const {
    writer.skip_to(first_frame_);
    Pacer pacer(rate_, writer);
    pacer.start_again();
    Delivery delivery;
    while (!writer.stopping() && !feed.finished()) {
      if (const u64 skipped = writer.frames_covered() == 0 ? 0 : feed.skip(writer.frames_covered())) {
        writer.pass_over_covered(skipped);
        continue;
      }
      const u64 due = pacer.frames_due();
      if (due == 0 || (!feed.wait({}) && !feed.wait(writer.idle()))) continue;
      const std::span<std::byte> room = writer.room();
      feed.read(room.first(std::min<u64>(room.size(), saturating_mul(due, frame_bytes_))), delivery);
      if (delivery.frames != 0 && delivery.scales != nullptr)
        delivery.scales->add_to(writer.scales(), writer.next_frame());
      writer.wrote(delivery.frames, pacer.arrival(), delivery.labels);
      pass_gap(delivery, writer, pacer);
    }
  }

  // Sends blocks without samples.
  void announce_frames(BlockWriter& writer) const {
    const u64 frames = parts_[0].stream.frames();
    writer.pass_over_covered(std::min(writer.frames_covered(), frames));
    while (!writer.stopping() && writer.next_frame() < frames)
      writer.lend(nullptr, std::min(writer.block_frames(), frames - writer.next_frame()), Clock::now());
  }

  static void pass_gap(const Delivery& delivery, BlockWriter& writer, Pacer& pacer) {
    const GapDetail& detail = delivery.gap_detail;
    const bool renumbers = detail.precedes_stream || detail.restarts != 0;
    if (!renumbers && !detail.was_dropped) return writer.lose(delivery.gap);
    const auto [restarts, frame] = writer.position();
    writer.jump_to({restarts + detail.restarts, (detail.restarts == 0 ? frame : 0) + delivery.gap}, detail.was_dropped);
    if (renumbers) pacer.start_again();
  }

  OneOrMore<Path> paths_;
  bool stack_ = false;
  std::string format_;
  FormatOptions options_;
  OneOrMore<std::string> columns_;
  OneOrMore<u64> channels_;
  std::optional<Rate> sample_rate_;
  std::optional<Rate> tuning_;
  bool ignore_times_ = false;
  bool renumber_ = false;
  bool follow_ = false;
  std::optional<Duration> follow_timeout_;
  std::optional<Rate> rate_;
  StreamLabels labels_;
  std::vector<FilePart> parts_;
  u64 first_frame_ = 0;
  u64 frame_bytes_ = 0;
  u64 most_frames_ = 0;
  BandReader* bands_ = nullptr;  // set if the samples stay in the file
  u64 band_threads_ = 1;
  std::optional<ThreadPool> band_readers_;
};

const Registration<FileSource> kRegistration(
    "file", "Reads NumPy, HDF5, raw, text, digitizer and telescope files, recordings, or a pipe, gzipped or not.");

}  // namespace
}  // namespace sluice
