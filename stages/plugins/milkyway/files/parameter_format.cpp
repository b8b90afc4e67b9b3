// Lets the file source read a parameter file as one frame.
#include <fmt/format.h>

#include <sluice/pipeline/text/text_file.hpp>
#include <sluice/stages/formats/format.hpp>

#include "files/parameter_file.hpp"

namespace sluice::milkyway {
namespace {

class TrialReader final : public FrameReader {
 public:
  explicit TrialReader(const ParameterFile& file) : frame_(file.trial.frame()) {
    stream = StreamInfo::of_shape(SampleType::float64, {frame_.size()}, 1);
    stream.axes[1].name = "parameter";
    stream.metadata = {{kSurveyKey, describe_survey(file.survey)}, {kBackgroundKey, describe_background(file.trial)}};
    if (!file.stars.empty()) stream.metadata[kStarsKey] = std::filesystem::absolute(file.stars).lexically_normal();
    seam.same_metadata = {kSurveyKey, kStarsKey};
  }

  u64 read(std::span<std::byte> into, std::vector<FrameLabel>& /*labels*/) override {
    const auto bytes = std::as_bytes(std::span(frame_));
    if (finished || into.size() < bytes.size()) return 0;
    std::ranges::copy(bytes, into.begin());
    finished = true;
    return 1;
  }

 private:
  std::vector<double> frame_;
};

// It must come before the text format, which would take it for a table.
Evidence recognise_parameters(const InputFile& file) {
  const std::string head = decode_start(file.head(65536));
  const bool is_text = head.find('\0') == std::string::npos;
  return file.extension() == ".lua" || (is_text && opens_parameter_file(head)) ? Evidence::signature : Evidence::none;
}

std::unique_ptr<FrameReader> open_parameters(std::unique_ptr<InputFile> file, const FormatOptions& /*options*/) {
  std::error_code unknown;
  if (!std::filesystem::is_regular_file(file->path(), unknown)) throw InputError("it must be a regular file");
  try {
    return std::make_unique<TrialReader>(read_parameter_file(file->path()));
  } catch (const InputError& error) {
    std::string causes;  // the source names the file
    for (const auto& [origin, cause] : error.mistakes())
      causes += (causes.empty() ? "" : "; ") + (origin.is_file() ? fmt::format("line {}: ", origin.line) : "") + cause;
    throw InputError(causes);
  }
}

const FormatRegistration kFormatRegistration({"milkyway", {}, recognise_parameters, open_parameters});

}  // namespace
}  // namespace sluice::milkyway
