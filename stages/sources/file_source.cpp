#include <fmt/format.h>

#include <thread>
#include <utility>

#include "sluice/pipeline/registry.hpp"
#include "sluice/pipeline/runtime/thread_pool.hpp"
#include "sluice/stages/formats/format.hpp"
#include "sluice/stages/formats/succession.hpp"
#include "sluice/stages/sources/pacer.hpp"
#include "sluice/stages/sources/stream_labels.hpp"

namespace sluice {
namespace {

using Path = std::filesystem::path;

// The keys that only some formats take.
constexpr std::array kFormatKeys{"dtype",    "shape",  "complex", "columns",     "dataset", "signed",
                                 "pol_type", "scaled", "order",   "sample_rate", "threads"};

std::string about(const Path& path, std::string_view message) {
  return fmt::format("{}: {}", path == "-" ? "standard input" : path.string(), message);
}

template <class Step>
void naming(const Path& path, const Step& step) {
  try {
    step();
  } catch (const InputError& error) {
    throw InputError(about(path, error.what()));
  }
}

class FileSource final : public Source {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("path", paths_, "The file, or files that follow one another in time. `-` is standard input.")
        .required();
    parameters.add("format", format_,
                   "`npy`, `npz`, `raw`, `text` (or `csv`), `wavedump`, `sigproc`, `psrfits`, `hdf5`, `dada`, `guppi`, "
                   "`vdif` or `sigmf`. By default the content decides.");
    parameters.add("dtype", options_.dtype, "The sample type of a raw file; optional for text and WaveDump.");
    parameters.add("shape", options_.shape, "The shape of one frame of a raw file.");
    parameters.add("complex", options_.complex, "Whether a raw sample is two values of `dtype`, the real part first.");
    parameters.add("columns", columns_, "The columns of a text table, by name or number. By default all.");
    parameters.add("dataset", options_.dataset, "The array to read from a `.npz` or an HDF5 file.");
    parameters.add("signed", options_.is_signed,
                   "Whether SIGPROC or DADA integers are signed, where the header misleads.");
    parameters.add("pol_type", options_.pol_type,
                   "What a filterbank's planes hold, such as `AABB` or `IQUV`, where the file does not say.");
    parameters.add("scaled", options_.scaled, "Whether a PSRFITS file's scales, offsets and weights are applied.");
    parameters.add("order", options_.order, "The order of a DADA file's axes, slowest first, such as `TFP`.");
    parameters.add("sample_rate", sample_rate_,
                   "Samples a second in each channel, for VDIF and SigMF files that do not say.");
    parameters.add("threads", options_.threads, "The VDIF threads to read. By default all.");
    parameters.add("ignore_times", ignore_times_, "Joins files end to end, whatever their start times.");
    parameters.add("follow", follow_, "Goes on reading the last file as it grows.");
    parameters.add("follow_timeout", follow_timeout_,
                   "Ends the stream when a followed file has not grown for this long. By default only a signal does.");
    parameters.add("rate", rate_, "Plays the frames at this rate, as a live stream.");
    labels_.declare(parameters);
  }

  std::optional<SourceInfo> plan(Checker& check) override {
    options_.columns = columns_;
    if (!format_.empty()) check.attempt("format", [&] { find_format(format_); });
    if (sample_rate_) options_.sample_hertz = sample_rate_->hertz;
    if (!follow_) check.refuse_if_typed("follow_timeout", "it needs 'follow: true'");
    const auto faulty = [&](const char* key) { return check.faulty(key); };
    if (faulty("path") || faulty("format") || std::ranges::any_of(kFormatKeys, faulty)) return std::nullopt;
    for (const Path& path : paths_) {
      check.reads("path", path);
      check.attempt("path", [&] { naming(path, [&] { survey(path, check); }); });
    }
    if (check.faulty("path")) return std::nullopt;
    for (const std::string key : kFormatKeys) {
      if (std::ranges::none_of(parts_, [&](const Part& part) { return part.takes(key); })) {
        check.refuse_if_typed(key, fmt::format("it does not apply to {} files", parts_[0].format->name));
      }
    }
    if (follow_ && !parts_.back().takes("follow"))
      check.refuse("follow", fmt::format("{} files cannot be read while they grow", parts_.back().format->name));
    SourceInfo info{.format = parts_[0].format->name, .live = rate_.has_value()};
    if (rate_) info.frames_per_second = rate_->hertz;
    if (!check.attempt("path", [&] { info.stream = join_parts(check); }) || !labels_.apply(info.stream, check))
      return std::nullopt;
    return info;
  }

  u64 preview(std::span<std::byte> frames) override {
    const Part& part = parts_[0];
    if (part.is_pipe) return 0;
    std::vector<FrameLabel> unused;
    try {
      const std::unique_ptr<FrameReader> reader =
          part.format->open(std::make_unique<InputFile>(part.path), part.options);
      const u64 frame_bytes = part.stream.frame_bytes();
      u64 count = 0;
      while (!reader->finished && (count + 1) * frame_bytes <= frames.size()) {
        count += reader->read(frames.subspan(count * frame_bytes), unused);
        reader->incidents.clear();
      }
      return count;
    } catch (const InputError&) {  // the run itself will meet it, and say so
      return 0;
    }
  }

  void produce(BlockWriter& writer) override {
    // One thread copies a few GB/s out of the page cache. A dozen fill the link.
    constexpr u64 kMostReaders = 12;
    const u64 block_bytes = writer.block_frames() * writer.limits().frame_bytes;
    ThreadPool readers(std::clamp<u64>(std::min(writer.limits().threads - 1, block_bytes / InputFile::kBytesPerThread),
                                       1, kMostReaders),
                       writer.limits().wait == Wait::sleep ? Wait::sleep : Wait::adaptive);
    Pacer pacer(rate_, writer);
    for (Part& part : parts_) {
      if (writer.stopping()) return;
      naming(part.path, [&] { play(part, pacer, readers, writer); });
    }
  }

 private:
  struct Part {
    Path path;
    const FileFormat* format;
    FormatOptions options;
    bool is_pipe;
    StreamInfo stream;
    std::unique_ptr<FrameReader> reader;
    Seam seam;
    i64 step = 0;  // the frames lost before it, or if negative, those that it repeats

    [[nodiscard]] bool takes(std::string_view key) const {
      return std::ranges::find(format->option_keys, key) != format->option_keys.end();
    }
  };

  void survey(const Path& path, Checker& check) {
    auto file = std::make_unique<InputFile>(path);
    const bool is_pipe = file->is_pipe();
    RawLayout layout = RawLayout::absent;
    if (options_.dtype && options_.shape) layout = check.inherited("shape") ? RawLayout::inherited : RawLayout::typed;
    Part part{path, format_.empty() ? &recognise_format(*file, layout) : &find_format(format_), options_, is_pipe};
    if (is_pipe && part.format->name != "raw") throw InputError("only raw samples can be read from a pipe");
    // With a shape, an inherited dtype described raw samples and says nothing of this file.
    if (check.inherited("dtype") && options_.shape && !part.takes("shape")) part.options.dtype.reset();
    part.options.growing = follow_ && !is_pipe && &path == &paths_.back();

    part.reader = part.format->open(std::move(file), part.options);
    part.stream = part.reader->stream;
    part.seam = part.reader->seam;
    if (!part.reader->companion.empty()) check.reads("path", part.reader->companion);
    if (parts_.empty()) {
      for (const std::string& doubt : part.reader->doubts) check.warn("path", about(path, doubt));
    }
    if (!part.reader->damage.empty()) check.warn("path", about(path, part.reader->damage));
    // A long list of files would run out of descriptors, but a pipe cannot be opened again.
    if (!is_pipe && !parts_.empty()) part.reader.reset();
    parts_.push_back(std::move(part));
  }

  // A table that happens to hold only integers still belongs with tables of reals.
  void widen_integer_tables() {
    if (std::ranges::none_of(parts_, [](const Part& part) { return part.stream.type == SampleType::float64; })) return;
    for (Part& part : parts_) {
      if (!part.takes("columns") || part.options.dtype || part.stream.type == SampleType::float64) continue;
      part.options.real_numbers = true;
      part.stream.type = SampleType::float64;
      part.reader.reset();
    }
  }

  StreamInfo join_parts(Checker& check) {
    widen_integer_tables();
    StreamInfo whole = parts_[0].stream;
    for (size_t index = 1; index < parts_.size(); ++index) {
      Part& part = parts_[index];
      const Part& before = parts_[index - 1];
      naming(part.path, [&] {
        refuse_unless_alike(part.stream, whole, parts_[0].path.string());
        if (!ignore_times_) part.step = frames_between(before.stream, part.stream, before.seam, before.path.string());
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

  // Returns false if the file has stopped growing, or the run is stopping.
  bool await_growth(FrameReader& reader, BlockWriter& writer) const {
    constexpr Duration kLookPeriod = std::chrono::milliseconds(2);
    reader.finished = false;
    const Clock::time_point since = Clock::now();
    while (!reader.grow()) {
      if (writer.stopping() || (follow_timeout_ && Clock::now() - since >= *follow_timeout_)) {
        reader.stop_growing();
        return false;
      }
      std::this_thread::sleep_for(std::min(writer.idle(), kLookPeriod));
    }
    reader.damage.clear();
    return true;
  }

  void play(Part& part, Pacer& pacer, ThreadPool& readers, BlockWriter& writer) const {
    const std::unique_ptr<FrameReader> reader =
        part.reader ? std::move(part.reader) : part.format->open(std::make_unique<InputFile>(part.path), part.options);
    if (reader->stream.describe() != part.stream.describe()) throw InputError("it changed after the run began");
    reader->helpers = &readers;
    const bool warned = !reader->damage.empty();
    if (part.step > 0) writer.lose(part.step);
    u64 repeated = part.step < 0 ? -part.step : 0;
    std::vector<FrameLabel> labels;
    bool growing = part.options.growing;
    while (!writer.stopping() && (growing || !reader->finished)) {
      if (reader->finished) {
        growing = await_growth(*reader, writer);
        continue;
      }
      const u64 due = repeated > 0 ? repeated : pacer.frames_due();
      if (due == 0 || (!reader->wait({}) && !reader->wait(writer.idle()))) continue;
      const std::span<std::byte> room = writer.room();
      labels.clear();
      const u64 frames =
          reader->read(room.first(std::min<u64>(room.size(), saturating_mul(due, part.stream.frame_bytes()))), labels);
      if (repeated == 0) writer.wrote(frames, pacer.arrival(), labels);
      repeated -= std::min(repeated, frames);
      writer.lose(std::exchange(reader->gap, 0));
      for (const auto& [cause, warning] : std::exchange(reader->incidents, {}))
        writer.incident(cause, about(part.path, warning));
    }
    if (!reader->damage.empty()) writer.incident("damaged_files", warned ? "" : about(part.path, reader->damage));
  }

  OneOrMore<Path> paths_;
  std::string format_;
  FormatOptions options_;
  OneOrMore<std::string> columns_;
  std::optional<Rate> sample_rate_;
  bool ignore_times_ = false;
  bool follow_ = false;
  std::optional<Duration> follow_timeout_;
  std::optional<Rate> rate_;
  StreamLabels labels_;
  std::vector<Part> parts_;
};

const Registration<FileSource> kRegistration(
    "file", "Reads NumPy, HDF5, raw, text, digitizer and telescope files, or raw samples from a pipe.");

}  // namespace
}  // namespace sluice
