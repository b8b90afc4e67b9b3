#include <fmt/format.h>

#include "sluice/pipeline/registry.hpp"
#include "sluice/pipeline/runtime/thread_pool.hpp"
#include "sluice/stages/formats/format.hpp"
#include "sluice/stages/sources/pacer.hpp"
#include "sluice/stages/sources/stream_labels.hpp"

namespace sluice {
namespace {

using Path = std::filesystem::path;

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
                   "`npy`, `npz`, `raw`, `text` (or `csv`) or `wavedump`. By default the content decides.");
    parameters.add("dtype", options_.dtype, "The sample type of a raw file; optional for text and WaveDump.");
    parameters.add("shape", options_.shape, "The shape of one frame of a raw file.");
    parameters.add("columns", columns_, "The columns of a text table, by name or number. By default all.");
    parameters.add("dataset", options_.dataset, "The array to read from a `.npz`.");
    parameters.add("rate", rate_, "Plays the frames at this rate, as a live stream.");
    labels_.declare(parameters);
  }

  std::optional<SourceInfo> plan(Checker& check) override {
    options_.columns = columns_;
    if (!format_.empty()) check.attempt("format", [&] { find_format(format_); });
    for (const char* key : {"path", "format", "dtype", "shape", "columns", "dataset"}) {
      if (check.faulty(key)) return std::nullopt;
    }
    for (const Path& path : paths_) {
      check.reads("path", path);
      check.attempt("path", [&] { naming(path, [&] { survey(path, check); }); });
    }
    if (check.faulty("path")) return std::nullopt;
    for (const std::string key : {"dtype", "shape", "columns", "dataset"}) {
      if (std::ranges::none_of(parts_, [&](const Part& part) { return part.takes(key); })) {
        check.refuse_if_typed(key, fmt::format("it does not apply to {} files", parts_[0].format->name));
      }
    }
    SourceInfo info{.format = parts_[0].format->name, .live = rate_.has_value()};
    if (rate_) info.frames_per_second = rate_->hertz;
    if (!check.attempt("path", [&] { info.stream = join_parts(); }) || !labels_.apply(info.stream, check))
      return std::nullopt;
    return info;
  }

  u64 preview(std::span<std::byte> frames) override {
    const Part& part = parts_[0];
    if (part.is_pipe) return 0;
    std::vector<FrameLabel> unused;
    try {
      return part.format->open(std::make_unique<InputFile>(part.path), part.options)->read(frames, unused);
    } catch (const InputError&) {  // the run itself will meet it, and say so
      return 0;
    }
  }

  void produce(BlockWriter& writer) override {
    // One thread copies a few GB/s out of the page cache. A dozen fill the link.
    constexpr u64 kMostReaders = 12;
    const u64 block_bytes = writer.block_frames() * writer.limits().frame_bytes;
    ThreadPool readers(
        std::clamp<u64>(std::min(writer.limits().threads - 1, block_bytes / FrameReader::kBytesPerThread), 1,
                        kMostReaders),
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

    part.reader = part.format->open(std::move(file), part.options);
    part.stream = part.reader->stream;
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

  StreamInfo join_parts() {
    widen_integer_tables();
    StreamInfo whole = parts_[0].stream;
    for (const Part& part : std::span(parts_).subspan(1)) {
      if (part.stream.type != whole.type || part.stream.frame_shape() != whole.frame_shape()) {
        throw InputError(
            about(part.path, fmt::format("it holds {}, and cannot follow {} in '{}'", part.stream.describe(),
                                         whole.describe(), parts_[0].path.string())));
      }
      whole.axes[0].length = saturating_add(whole.frames(), part.stream.frames());
    }
    return whole;
  }

  static void play(Part& part, Pacer& pacer, ThreadPool& readers, BlockWriter& writer) {
    const std::unique_ptr<FrameReader> reader =
        part.reader ? std::move(part.reader) : part.format->open(std::make_unique<InputFile>(part.path), part.options);
    if (reader->stream.describe() != part.stream.describe()) throw InputError("it changed after the run began");
    reader->helpers = &readers;
    const bool warned = !reader->damage.empty();
    std::vector<FrameLabel> labels;
    while (!reader->finished && !writer.stopping()) {
      const u64 due = pacer.frames_due();
      if (due == 0 || (!reader->wait({}) && !reader->wait(writer.idle()))) continue;
      const std::span<std::byte> room = writer.room();
      labels.clear();
      const u64 frames =
          reader->read(room.first(std::min<u64>(room.size(), saturating_mul(due, part.stream.frame_bytes()))), labels);
      writer.wrote(frames, pacer.arrival(), labels);
    }
    if (!reader->damage.empty()) writer.incident("damaged_files", warned ? "" : about(part.path, reader->damage));
  }

  OneOrMore<Path> paths_;
  std::string format_;
  FormatOptions options_;
  OneOrMore<std::string> columns_;
  std::optional<Rate> rate_;
  StreamLabels labels_;
  std::vector<Part> parts_;
};

const Registration<FileSource> kRegistration(
    "file", "Reads NumPy, raw, text or CAEN WaveDump files, or raw samples from a pipe.");

}  // namespace
}  // namespace sluice
