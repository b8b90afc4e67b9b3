// The `file` source, where it has `hits`.
#include "sluice/pipeline/source_variant.hpp"
#include "sluice/stages/io/unpacked_stream.hpp"
#include "sluice/stages/recording/recorded_hits.hpp"
#include "sluice/stages/sources/file_feed.hpp"
#include "sluice/stages/sources/hits/hit_tables.hpp"

namespace sluice {
namespace {

class HitFileSource final : public HitTables {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("path", paths_, "The file, or files whose hits are merged by time. `-` is standard input.")
        .required();
    parameters.add(
        "format", format_,
        "`text` (or `csv`), `npy`, `npz`, `hdf5`, `compass` or `recording`. By default the content decides.");
    keys().declare(parameters);
    parameters.add("stack", stack_,
                   "Whether files were taken side by side, and not one after another. It matters only with `wrap`.");
    parameters.add("dataset", options_.dataset, "The table in a `.npz` or an HDF5 file, or the group of its columns.");
    parameters.add("decimal", options_.decimal, "A text table's decimal mark. By default the numbers decide.");
    parameters.add("opening_word", options_.opening_word,
                   "The first two bytes of a CoMPASS run, for a later part that is read without the first.");
  }

  std::optional<SourceInfo> plan(Checker& check) override {
    if (!format_.empty()) check.attempt("format", [&] { find_format(format_); });
    if (keys().wraps() && paths_.size() > 1 && !stack_) {
      check.refuse("wrap",
                   "with several files it needs 'stack': true if each has a counter of its own, or false if one "
                   "counter goes on from file to file");
    }
    for (const std::filesystem::path& path : paths_) check.reads("path", path);
    if (!check.clean() || !check.attempt("path", [&] { naming(paths_[0], [&] { look_at_first(); }); }))
      return std::nullopt;
    std::optional<SourceInfo> info =
        recording_ ? plan_recording(check) : survey(paths_.size(), !stack_.value_or(false), "path", check);
    if (!info) return std::nullopt;
    info->format = first_format_->name;
    info->is_pipe = has_pipe_;
    info->can_be_read_again = !has_pipe_;
    return info;
  }

  void produce(BlockWriter& writer) override {
    recording_ ? recording::play_hits(*recording_, writer) : HitTables::produce(writer);
  }

 private:
  // A pipe is copied, since it is read twice. Other copies are not kept, as a long list of them would fill the disk.
  std::unique_ptr<InputFile> open_file(u64 input) {
    if (kept_.contains(input)) return kept_[input]->reopened();
    std::unique_ptr<InputFile> file = InputFile::unpacked(paths_[input]);
    const bool is_pipe = file->is_pipe();
    if (is_pipe) {
      UnpackedStream contents(std::move(file));
      file = InputFile::spool(contents, paths_[input]);
      has_pipe_ = true;
    }
    if (is_pipe || (input == 0 && file->is_copy())) kept_[input] = file->reopened();
    return file;
  }

  [[nodiscard]] const FileFormat& format_of(const InputFile& file) const {
    if (!format_.empty()) return find_format(format_);
    // Later parts of a split run have nothing to be known by.
    if (!options_.opening_word.empty() || options_.metadata_before.contains("opening_word"))
      return find_format("compass");
    return recognise_format(file, RawLayout::absent);
  }

  void look_at_first() {
    std::unique_ptr<InputFile> file = open_file(0);
    first_format_ = &format_of(*file);
    if (first_format_->name == "recording") recording_.emplace(std::move(file));
  }

  // Its hits are merged and named already.
  std::optional<SourceInfo> plan_recording(Checker& check) {
    SourceInfo info{.stream = recording::stream_as_input(*recording_)};
    if (!info.stream.table) check.refuse("path", about(paths_[0], "it is a recording of frames, and not of hits"));
    if (paths_.size() > 1) check.refuse("path", "recordings of hits are read one at a time");
    return check.clean() && keys().apply_labels(info.stream, check) ? std::optional(info) : std::nullopt;
  }

  std::unique_ptr<ColumnReader> open_input(u64 input, const ChooseColumns& choose) override {
    std::unique_ptr<InputFile> file = open_file(input);
    const FileFormat& format = format_of(*file);
    options_.columns = keys().named_columns();
    std::unique_ptr<ColumnReader> reader = open_columns(format, std::move(file), options_, choose);
    if (input == 0) options_.metadata_before = reader->metadata;
    return reader;
  }

  [[nodiscard]] std::string about_input(u64 input, const std::string& message) const override {
    return about(paths_[input], message);
  }

  OneOrMore<std::filesystem::path> paths_;
  std::string format_;
  std::optional<bool> stack_;
  FormatOptions options_;
  const FileFormat* first_format_ = nullptr;
  std::map<u64, std::unique_ptr<InputFile>> kept_;
  bool has_pipe_ = false;
  std::optional<recording::RecordFile> recording_;
};

const VariantRegistration<HitFileSource> kHitFiles("file", "hits",
                                                   "Reads lists of hits from text, NumPy, HDF5 and CoMPASS files.");

}  // namespace
}  // namespace sluice
