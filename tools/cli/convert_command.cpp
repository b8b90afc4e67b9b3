#include <fmt/format.h>

#include "sluice/pipeline/plugins/plugins.hpp"
#include "sluice/stages/formats/npy_header.hpp"
#include "sluice/stages/formats/numpy_samples.hpp"
#include "sluice/stages/io/output_file.hpp"
#include "sluice/tools/cli/common_options.hpp"
#include "sluice/tools/cli/console.hpp"
#include "sluice/tools/cli/reading.hpp"

namespace sluice {
namespace {

class ConvertCommand final : public Command {
 public:
  std::vector<Option> options() override {
    return file_.options_with({{"OUT.npy", &output_, "The NumPy file to write", "", /*required=*/true}});
  }

  int run() override {
    load_plugins(file_.plugins);
    Plan plan = plan_reading({file_.path}, file_.settings, {{output_, {}, /*written=*/true}});
    NumpySamples samples(plan.source_info.stream);
    const StreamInfo& stream = samples.stream;
    OutputFile npy(output_);
    if (stream.frames() == kUnbounded && !npy.can_rewrite())
      throw InputError("a .npy file begins with its length, so one made from a pipe must go to a file");
    npy.begin();
    npy.write(make_npy_header(stream, stream.frames()));
    const auto [frames, missing] = read_blocks(plan, [&](const Block& block) {
      npy.write(samples.of(block.samples, block.frames, block.first, block.scales));
      return true;
    });
    warn_of_closed_gaps({frames, missing});
    if (frames != stream.frames()) npy.rewrite_start(make_npy_header(stream, frames));
    print_note(fmt::format("wrote {} of {} to {}\n", counted(frames, "frame"), stream.describe(), output_));
    return kExitDone;
  }

 private:
  FileArguments file_;
  std::string output_;
};

const CommandRegistration<ConvertCommand> kRegistration("convert",
                                                        "Write a file's samples as the pipeline would see them");

}  // namespace
}  // namespace sluice
