// The parameters that the UDP and ZeroMQ sources share.
#pragma once

#include "sluice/stages/sources/stream_labels.hpp"

namespace sluice {

// The keys with which a network source describes the frames that it will get.
class FrameKeys {
 public:
  void declare(Parameters& parameters) {
    parameters.add("dtype", dtype_, "The sample type.").required();
    parameters.add("shape", shape_, "The shape of one frame; `[]` for a single series.").required();
    parameters.add("complex", complex_, "Whether a sample is two values of `dtype`, the real part first.");
    labels_.declare(parameters);
  }

  // Gives nothing after a mistake.
  std::optional<StreamInfo> describe(Checker& check) {
    StreamInfo stream;
    if (check.faulty("dtype") || check.faulty("shape") ||
        !check.attempt("shape", [&] { stream = StreamInfo::of_shape(dtype_, shape_); }))
      return std::nullopt;
    labels_.keep_what_suits(stream, shape_, check);
    if (!labels_.apply(stream, check)) return std::nullopt;
    stream.complex = complex_;
    return stream;
  }

 private:
  SampleType dtype_{};
  std::vector<u64> shape_;
  bool complex_ = false;
  StreamLabels labels_;
};

}  // namespace sluice
