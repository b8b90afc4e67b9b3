#include "sluice/config/load.hpp"
#include "sluice/stages/formats/npy_header.hpp"
#include "sluice/stages/formats/numpy_samples.hpp"
#include "sluice/stages/formats/side_file.hpp"
#include "sluice/stages/io/result_file.hpp"
#include "sluice/stages/sinks/dump/contents.hpp"
#include "sluice/stages/sinks/dump/folder.hpp"
#include "sluice/tools/cli/common_options.hpp"
#include "sluice/tools/common/reading.hpp"

namespace sluice {
namespace {

// A conversion is known by its header's text of 246 bytes, where NumPy's own is as short as it can be.
constexpr ResultKind kConversion{"what `sluice convert` wrote", "\x93NUMPY\x01\\x00\xf6\\x00"};
constexpr ResultKind kDescription{"the description of an array", R"(\{\s+"sluice_dump")"};

// A .npy file holds no axes, scale or start time.
void describe_beside(const std::string& output, const StreamInfo& array, bool overwrite) {
  if (output == "-" || !std::filesystem::is_regular_file(output)) return;
  const dumps::Extent whole{0, array.frames()};
  ResultFile(SideFile::path_for_conversion(output), {kDescription, overwrite})
      .write_whole(dumps::Contents(array, dumps::Format::npy).description({.extent = whole}, whole));
}

// A setting with no stage's name before it is the source's, as it is without a pipeline.
Plan plan_stage(const FileOptions& file, const std::string& pipeline, const std::string& stage, const FileUse& output) {
  Overrides overrides{.inputs = {file.path}};
  for (const std::string& setting : file.settings)
    overrides.settings.push_back(setting.find('.') < setting.find('=') ? setting : "source." + setting);
  PipelineSpec spec = load_pipeline(pipeline, overrides);
  spec.findings.files.push_back(output);
  return plan_reading(std::move(spec), stage, {"--stage"});
}

}  // namespace

SLUICE_COMMAND(convert, "Write a file's samples as a pipeline gets them, or as one of its stages gives them") {
  FileOptions file(line);
  std::string output;
  std::string pipeline;
  std::string stage;
  bool overwrite = false;
  line.require("OUT.npy", output, "The NumPy file to write");
  line.add("--pipeline", pipeline, "Run this pipeline on the file", "PIPELINE").suggest = ready_made_names;
  line.add("--stage", stage, "Write the stream that this stage of it gives", "NAME").needs = "--pipeline";
  add_overwrite(line, overwrite);
  line.parse();

  if (!pipeline.empty() && stage.empty()) throw InputError({"--pipeline"}, "name the stage to write, with --stage");
  const FileUse written{output, {}, /*written=*/true};
  Plan plan = pipeline.empty() ? plan_reading({file.path}, file.settings, {written})
                               : plan_stage(file, pipeline, stage, written);
  if (const std::string kind = std::filesystem::path(output).extension(); kind == ".csv" || kind == ".txt")
    throw InputError("convert writes NumPy files, which '" + output + "' would belie; name a .npy file");
  NumpySamples samples(stream_read_by(plan));
  const StreamInfo& stream = samples.stream;
  if (!overwrite && std::filesystem::exists(output) && dumps::is_dump(output))
    throw InputError("'" + output + "' is a dump, and is left as it is; name another file, or give --overwrite");
  ResultFile npy(output, {kConversion, overwrite});
  if ((stream.frames() == kUnbounded || !stage.empty()) && !npy.can_rewrite())
    throw InputError("a .npy file begins with its length, so one made from a pipe or by a stage must go to a file");
  npy.begin();
  const std::string header = make_npy_header(stream, stream.frames());
  npy.write(header);
  Excerpt excerpt;
  try {
    warn_of_closed_gaps(read_blocks(plan, [&](const Block& block) {
      npy.write(samples.of(block.samples, block.frames, block.first, block.scales));
      excerpt.add({block.restarts, block.first}, block.frames);
      return true;
    }));
  } catch (const std::exception&) {
    // What was converted stays readable.
    if (output != "-" && npy.size() != 0) {
      npy.cut_to(header.size() + (excerpt.frames() * stream.frame_bytes()));
      npy.rewrite_start(make_npy_header(stream, excerpt.frames()));
      describe_beside(output, excerpt.describe(stream), overwrite);
    }
    throw;
  }
  const u64 frames = excerpt.frames();
  if (frames != stream.frames()) npy.rewrite_start(make_npy_header(stream, frames));
  npy.close();
  describe_beside(output, excerpt.describe(stream), overwrite);
  print_note(fmt::format("wrote {} of {} to {}\n", counted(frames, "frame"), stream.describe(), output));
}

}  // namespace sluice
