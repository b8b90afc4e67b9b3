// One target for each registered format, and one for the file source as a whole.
// An input's parts are the file, the choices of options, and then the files that go with it.
#include <cstring>

#include "sluice/config/yaml.hpp"
#include "sluice/pipeline/planning/spec.hpp"
#include "sluice/stages/formats/numpy_samples.hpp"
#include "sluice/stages/formats/satscan/parameter_file.hpp"
#include "sluice/stages/formats/scaled_reader.hpp"
#include "sluice/stages/recording/record_file.hpp"
#include "tests/fuzz/target.hpp"

namespace sluice::fuzz {
namespace {

// A file may rightly stand for more than can be read here: a sparse one, or one that is compressed.
constexpr u64 kLargestFrameRead = u64{1} << 20U;
constexpr u64 kMostBytesRead = u64{4} << 20U;
constexpr u64 kMostReads = 2000;

// The file's own name, and those of its companions.
std::vector<std::string> file_names(const std::string& format) {
  if (format == "sigmf") return {"input.sigmf-meta", "input.sigmf-data"};
  if (format == "satscan") return {"study.prm", "study.geo", "study.cas", "study.pop", "study.ctl", "study.grd"};
  return {"input"};
}

FormatOptions chosen_options(const FileFormat& format, Choices& choose) {
  FormatOptions options;
  const auto is_set = [&](const char* key) { return std::ranges::count(format.option_keys, key) > 0 && choose.flag(); };
  if (is_set("dtype")) options.dtype = static_cast<SampleType>(choose.below(kSampleTypeNames.size()));
  if (is_set("shape")) {
    for (u64& length : options.shape.emplace(choose.below(4))) length = choose.below(9);
  }
  if (is_set("columns"))
    options.columns = {choose.among({"0", "1", "a", "time", "energy"}), choose.among({"2", "b", "0", "timetag"})};
  if (is_set("dataset")) options.dataset = choose.among({"a", "b", "data"});
  if (is_set("signed")) options.is_signed = choose.flag();
  if (is_set("pol_type")) options.pol_type = "AABB";
  if (is_set("order")) options.order = choose.among({"TFP", "TPF", "FTP", "PFT", "FPT", "T", "X"});
  if (is_set("sample_rate")) options.sample_hertz = choose.among({1.0, 1e3, 32e6});
  if (is_set("threads")) options.threads = {choose.below(4), choose.below(4)};
  if (is_set("decimal")) options.decimal = static_cast<DecimalMark>(choose.below(2));
  if (is_set("record_length")) options.record_length = 1 + choose.below(8);
  if (is_set("channel")) options.channels = {choose.below(4), choose.below(4)};
  if (is_set("board")) options.board = choose.below(2);
  if (is_set("opening_word")) options.opening_word = choose.among({"0xCAED", "cae7", "0x"});
  options.complex = is_set("complex");
  options.scaled = !is_set("scaled");
  options.growing = is_set("follow");
  return options;
}

// Otherwise nearly every change would only be found out by a checksum.
std::string with_records_sealed(std::string_view file) {
  using recording::Header;
  std::string bytes(file);
  for (u64 at = recording::kOpeningBytes; at + sizeof(Header) <= bytes.size();) {
    Header header;
    std::memcpy(&header, &bytes[at], sizeof header);
    const std::span rest = std::as_bytes(std::span(bytes)).subspan(at + sizeof header);
    if (header.marker != recording::kMarker || header.payload_bytes > rest.size()) {
      at += recording::kAlignment;
      continue;
    }
    const std::span payload = rest.first(header.payload_bytes);
    const u64 content_bytes = saturating_sub(payload.size(), header.label_bytes());
    // A checksum of 1 stays wrong.
    if (header.payload_checksum != 1)
      header.payload_checksum = Header::checksum_of(payload.first(content_bytes), payload.subspan(content_bytes));
    header.own_checksum = header.checksum_at(at);
    std::memcpy(&bytes[at], &header, sizeof header);
    at += header.record_bytes();
  }
  return bytes;
}

// A study names its own files, which might be anywhere.
void refuse_files_elsewhere(const std::filesystem::path& study) {
  InputFile file(study);
  const ParameterFile parameters(file);
  for (const char* key : {"CaseFile", "ControlFile", "PopulationFile", "CoordinatesFile", "GridFile"}) {
    if (parameters.has(key) && parameters.path(key).parent_path() != scratch_folder())
      throw InputError("it names a file outside the scratch folder");
  }
}

// As `sluice replay` does.
void read_changes(const std::filesystem::path& path) {
  const recording::RecordFile file(std::make_unique<InputFile>(path));
  const u64 middle = file.last().end().frame / 2;
  std::ignore = file.find([&](const recording::Record& record) { return record.first.frame >= middle; });
  for (auto record = file.first_from(0); record; record = file.first_from(record->next_offset())) {
    const auto text = record->kind == recording::Kind::change ? file.checked_text(*record) : std::nullopt;
    if (text) recording::StoredChange::from_json(*text);
  }
}

void read_through(FrameReader& reader, Choices& choose) {
  const StreamInfo stream = reader.stream;
  require(stream.frame_bytes() > 0, "a frame has bytes");
  for (const Axis& axis : std::span(stream.axes).subspan(1)) {
    const size_t listed = axis.coordinate ? axis.coordinate->table.size() : 0;
    require(listed == 0 || listed == axis.length, "an axis lists as many positions as it has");
  }
  if (stream.frame_bytes() > kLargestFrameRead) return;
  NumpySamples unpacked(stream);
  // No larger than it must be, so that the sanitizer sees a write past it.
  std::vector<std::byte> block(std::min<u64>(choose.among({64, 1, 3}), kLargestFrameRead / stream.frame_bytes()) *
                               stream.frame_bytes());
  const u64 skipped_each_time = choose.among({0, 0, 1, 5, 1000});
  u64 frames_read = 0;
  for (u64 reads = 0; !reader.finished; ++reads) {
    if (reads == kMostReads || frames_read * stream.frame_bytes() > kMostBytesRead) return;
    if (skipped_each_time != 0)
      require(reader.skip(skipped_each_time) <= skipped_each_time, "no more is skipped than asked");
    if (reader.finished) break;
    std::vector<FrameLabel> labels;
    const u64 frames = reader.read(block, labels);
    require(frames <= block.size() / stream.frame_bytes(), "the frames fit their block");
    require(labels.empty() || labels.size() == frames, "each frame has a label, or none has");
    std::vector<std::byte> scales;
    if (frames != 0 && stream.scaled_row_frames) dynamic_cast<ScaledReader&>(reader).latest_scales().add_to(scales, 0);
    if (frames != 0) unpacked.of(block.data(), 1, 0, scales);
    frames_read += frames;
    reader.gap = 0;
    reader.incidents.clear();
  }
  require(frames_read <= stream.frames(), "a file gives no more frames than it declares");
}

void read_format(const FileFormat& format, std::string_view input) {
  const std::vector<std::string> names = file_names(format.name);
  const std::vector<std::string_view> parts = parts_of(input, names.size() + 1);
  const bool is_recording = format.name == "recording";
  const auto path = scratch_file(names[0], is_recording ? with_records_sealed(parts[0]) : std::string(parts[0]));
  for (size_t index = 1; index < names.size(); ++index) scratch_file(names[index], parts[index + 1]);
  if (format.name == "satscan") refuse_files_elsewhere(path);

  Choices choose(parts[1]);
  auto file = std::make_unique<InputFile>(path);
  format.recognise(*file);
  const std::unique_ptr<FrameReader> reader = format.open(std::move(file), chosen_options(format, choose));
  read_through(*reader, choose);
  if (is_recording) read_changes(path);
}

// Each part is a file. The content decides the format, and several must suit one another.
void read_as_source(std::string_view input, const std::string& more_keys) {
  constexpr size_t kMostFiles = 3;
  std::vector<std::string_view> parts = parts_of(input);
  parts.resize(std::min(parts.size(), kMostFiles));
  Value paths{.kind = Value::Kind::list, .key = "path"};
  for (const std::string_view part : parts) {
    const auto path = scratch_file("input" + std::to_string(paths.items.size()), part);
    const std::unique_ptr<InputFile> contents = InputFile::unpacked(path);
    if (find_format("satscan").recognise(*contents) != Evidence::none) throw InputError("a study could name any file");
    paths.items.push_back(Value::of_text("", path, {}));
  }
  Mistakes none;
  Value source = parse_yaml("{" + more_keys + "}", {}, none);
  source.key = "source";
  source.set(Value::of_text("type", "file", {}));
  source.set(Value::of_text("stack", parts.size() == kMostFiles ? "true" : "false", {}));
  source.set(std::move(paths));
  Value document;
  document.set(std::move(source));

  PipelineSpec spec = read_spec(document);
  Checker check(spec.source.typed, spec.findings);
  const std::optional<SourceInfo> info = spec.source.component->plan(check);
  spec.findings.mistakes.throw_if_any();
  require(info.has_value(), "a source that fails says why");
  std::vector<std::byte> frames(u64{64} << 10U);
  spec.source.component->preview(frames);
}

const TargetRegistration kRegistration([](std::map<std::string, Target>& all) {
  for (const std::string& name : format_names())
    all[name] = {[&format = find_format(name)](std::string_view input) { read_format(format, input); }};
  all["file_source"] = {[](std::string_view input) { read_as_source(input, ""); }};
  all["hit_file"] = {
      [](std::string_view input) { read_as_source(input, "hits: {time: timetag, channel: channel}, shape: [16]"); }};
});

}  // namespace
}  // namespace sluice::fuzz
